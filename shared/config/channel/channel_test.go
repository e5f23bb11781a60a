package channel

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// folder makes a channel beside a file outside.yaml. A text that starts with "->" is a link.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "channel")
	files["../outside.yaml"] = "private"
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if target, isLink := strings.CutPrefix(text, "->"); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestLinksInsideAChannelAreFollowedAndLitterIsLeftOut(t *testing.T) {
	source, err := ReadDirectory("main", folder(t, map[string]string{
		"cluster/a/files.yaml":   "a",
		"cluster/b/files.yaml":   "->../a/files.yaml",
		"cluster/c":              "->../common",
		"common/x.yml":           "x",
		"cluster/a/._files.yaml": "\x00",
		"cluster/a/.#files.yaml": "->nobody@nowhere",
		"cluster/README.md":      "->missing",
	}))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]string{"a/files.yaml": "a", "b/files.yaml": "a", "c/x.yml": "x"}, source.Files); diff != "" {
		t.Error(diff)
	}
}

func TestAChannelThatCannotBeReadWholeIsRefused(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"cluster/out.yaml cannot be read":  {"cluster/out.yaml": "->../../outside.yaml"},
		"cluster/gone.yaml cannot be read": {"cluster/gone.yaml": "->missing.yaml"},
		"cluster/component cannot be read": {"cluster/component": "->missing"},
		"cluster/loop/loop":                {"cluster/loop": "->."},
		"there is no folder cluster/":      {"cluster.yaml": "a"},
		"larger than 8 MiB":                {"cluster/big.yaml": strings.Repeat("a", MaxFileSize+1)},
	} {
		if _, err := ReadDirectory("main", folder(t, files)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func sample(t *testing.T) *Snapshot {
	t.Helper()
	first, err := Read("base", "abc", fstest.MapFS{"cluster/a.yaml": {Data: []byte("not UTF-8: \xff")}, "cluster/ü/b.yaml": {}})
	if err != nil {
		t.Fatal(err)
	}
	return &Snapshot{Sources: []Source{first, {Name: "extra", Version: DirectoryVersion, Files: map[string]string{}}}}
}

func TestASnapshotComesBackWholeAndPublishingItAgainChangesNothing(t *testing.T) {
	table, blobs := &store.Memory{}, &blob.Memory{}
	for _, wantChanged := range []bool{true, false} {
		head, changed, err := Publish(t.Context(), table, blobs, "stable", sample(t))
		if err != nil || changed != wantChanged || head.Version != "base=abc;extra=<dir>" {
			t.Fatalf("got %+v, %t, %v", head, changed, err)
		}
		opened, err := Open(t.Context(), blobs, head.Snapshot)
		if diff := cmp.Diff(sample(t), opened); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	}
}

func TestACutSnapshotNeverPassesForASmallerChannel(t *testing.T) {
	packed, err := sample(t).Encode()
	if err != nil {
		t.Fatal(err)
	}
	for length := range len(packed) {
		if _, err := Decode(bytes.Clone(packed[:length]), nil); err == nil {
			t.Fatalf("%d of %d bytes were accepted", length, len(packed))
		}
	}
}

func TestOverridesGiveAClusterItsOwnKey(t *testing.T) {
	c := &cluster.Cluster{Channel: "stable", ConfigItems: map[string]string{"override_channel": "z=v2,a=v1"}}
	ref, err := RefOf(c)
	if err != nil || ref.Key() != "stable?a=v1,z=v2" || ref.Revision("z") != "v2" || ref.Revision("other") != "stable" {
		t.Errorf("got %+v, %v", ref, err)
	}
	c.ConfigItems["override_channel"] = "v2"
	if _, err := RefOf(c); err == nil {
		t.Error("an entry without a source was accepted")
	}
}
