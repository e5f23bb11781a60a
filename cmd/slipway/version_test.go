package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/output"
)

func TestVersionShowsTheStampOfARelease(t *testing.T) {
	releaseVersion, releaseCommit = "v1.2.3", "0123abcd"
	t.Cleanup(func() { releaseVersion, releaseCommit = "", "" })
	platform := runtime.GOOS + "/" + runtime.GOARCH
	for line, want := range map[string]string{
		"version":         fmt.Sprintf("Version: v1.2.3 Commit: 0123abcd Go version: %s Platform: %s", runtime.Version(), platform),
		"version -o json": fmt.Sprintf(`{ "version": "v1.2.3", "commit": "0123abcd", "go_version": %q, "platform": %q }`, runtime.Version(), platform),
		"--version":       "slipway version v1.2.3",
	} {
		var printed strings.Builder
		root := newRoot()
		root.SetArgs(strings.Fields(line))
		root.SetOut(&printed)
		if err := root.ExecuteContext(t.Context()); err != nil || output.Line(printed.String()) != want {
			t.Errorf("%s printed %q, %v; want %q", line, &printed, err, want)
		}
	}
}

func TestAnUnstampedBuildHasWhatGoRecorded(t *testing.T) {
	recorded := &debug.BuildInfo{Main: debug.Module{Version: "v0.4.0"}, Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "feedface"}}}
	if got := buildOf(recorded, "", ""); got.Version != "v0.4.0" || got.Commit != "feedface" {
		t.Errorf("got %+v", got)
	}
	if got := buildOf(new(debug.BuildInfo), "", ""); got.Version != "(devel)" || got.Commit != "unknown" {
		t.Errorf("with nothing recorded, got %+v", got)
	}
}
