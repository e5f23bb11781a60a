package fetch

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/config/addon"
	"github.com/slipway-dev/slipway/shared/config/addon/remote"
	"github.com/slipway-dev/slipway/shared/config/addon/remote/remotetest"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
)

func TestAChartIsDownloadedOnceAndThenNeedsNoHost(t *testing.T) {
	for _, options := range []remotetest.Options{{}, {Tokens: true}, {PlainHTTP: true}} {
		eachKind(t, options, func(f *fixture, chart addon.Chart) {
			chart.Version = "1.0.0-rc.1+build.2"
			archive := f.publish(chart.Version, "first")
			for range 2 {
				if report := f.gives(chart, archive); len(report.Moved)+len(report.Notes) > 0 || f.Downloads.Load() != 1 {
					f.t.Errorf("got %+v after %d downloads", report, f.Downloads.Load())
				}
			}
			f.Down.Store(true)
			contains(f.t, fmt.Sprint(f.gives(chart, archive).Notes), "the stored copy", "503")
			f.cache = newCopies()
			if transient := f.refuses(naming(chart), "cluster/addons/web/addon.yaml:2", "503"); !transient {
				f.t.Error("a host that is down is not transient")
			}
		})
	}
}

func TestAMovedVersionIsKeptUntilTheChannelNamesTheNewDigest(t *testing.T) {
	eachKind(t, remotetest.Options{}, func(f *fixture, chart addon.Chart) {
		first := f.publish("1.0.0", "first")
		f.gives(chart, first)
		second := f.publish("1.0.0", "second")
		pinned := chart
		pinned.Version = advised(f.t, f.gives(chart, first), "write the version as ")
		if report := f.gives(pinned, second); len(report.Moved) > 0 {
			f.t.Errorf("got %v", report.Moved)
		}

		// What clusters run wins over a cache that has only seen the new content.
		deployed := f.cache
		f.cache = newCopies()
		f.gives(chart, second)
		f.adjust = func(fetcher *Fetcher) { fetcher.Stored = deployed }
		advised(f.t, f.gives(chart, first), "")

		deployed.Blobs = &blob.Memory{}
		f.refuses(naming(chart), "it has moved", pinned.Version)
		f.publish("1.0.0", "first")
		f.gives(chart, first)
	})
}

func TestADownloadMustHaveItsDigest(t *testing.T) {
	eachKind(t, remotetest.Options{}, func(f *fixture, chart addon.Chart) {
		archive := f.publish("1.0.0", "first")
		pinned := chart
		pinned.Version += "@" + remotetest.Digest([]byte("other"))
		f.refuses(naming(pinned))

		changed := bytes.Clone(archive)
		changed[len(changed)-1]++
		f.Put("/charts/web-1.0.0.tgz", changed)
		f.Put("/v2/charts/web/blobs/"+remotetest.Digest(archive), changed)
		f.refuses(naming(chart), remotetest.Digest(archive), "find out why")
	})
}

func TestAChartThatIsNamedWronglyIsRefusedWithTheRemedy(t *testing.T) {
	eachKind(t, remotetest.Options{}, func(f *fixture, chart addon.Chart) {
		f.publish("1.0.0", "")
		for _, version := range []string{"^1.0.0", "1.x", "1.0", ">=1.0.0", "latest", "1.0.0 - 2.0.0"} {
			f.refuses(naming(addon.Chart{Repository: chart.Repository, Name: "web", Version: version}), "one exact version")
		}
		f.refuses(naming(addon.Chart{Repository: chart.Repository, Name: "web", Version: "1.0.1"}), "no such", "version")
		f.refuses(naming(addon.Chart{Repository: chart.Repository, Name: "wbe", Version: "1.0.0"}), "has no", "chart")
		f.refuses(naming(addon.Chart{Repository: chart.Repository, Name: "../web", Version: "1.0.0"}), "chart.name")
		f.refuses(naming(addon.Chart{Repository: strings.Replace(chart.Repository, "://", "://me:made-up@", 1), Name: "web", Version: "1.0.0"}), "no credentials")
		f.Roots = nil
		f.refuses(naming(chart), "certificate", "--ca-file")
	})
	if _, err := remote.ParseChart(addon.Chart{Repository: "http://charts.example.org", Name: "web", Version: "1.0.0"}); err == nil {
		t.Error("plain HTTP to another machine was accepted")
	}
}

func TestWhatIsNoChartOrTooLargeIsNotKept(t *testing.T) {
	f := newFixture(t, remotetest.Options{})
	chart := naming(addon.Chart{Repository: f.Repository, Name: "web", Version: "1.0.0"})
	f.Put("/charts/index.yaml", []byte("<html>Sign in</html>"))
	f.refuses(chart, "not the index of a chart repository")
	f.Put("/charts/index.yaml", []byte("entries: {web: [{version: 1.0.0, urls: [web.tgz]}]}"))
	f.Put("/charts/web.tgz", []byte("<html>Sign in</html>"))
	f.refuses(chart, "not a chart's archive")
	f.Handle("/charts/web.tgz", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "1000000000") }))
	f.refuses(chart, "larger than 64 MiB")
}

func TestTheFormsOfAnIndex(t *testing.T) {
	f := newFixture(t, remotetest.Options{})
	archive := f.publish("v1.0.0", "")
	others := strings.Repeat("  - version: 0.0.1\n    description: "+strings.Repeat("x", 1000)+"\n", 9000)
	for name, index := range (files{
		"JSON":         `{"entries": {"web": [{"version": "v1.0.0", "urls": ["` + f.Repository + `/web-v1.0.0.tgz"]}]}}`,
		"large":        "entries:\n  a:\n" + others + "  web:\n  - urls:\n    - /charts/web-v1.0.0.tgz\n    description: |\n      a\n\n      b\n    version: v1.0.0\n  z:\n" + others + "generated: now\n",
		"in registry":  "entries: {web: [{version: v1.0.0, digest: " + blob.Digest(archive) + ", urls: ['" + f.OCI + "/web:v1.0.0']}]}",
		"with sha256:": "entries: {web: [{version: v1.0.0, digest: '" + remotetest.Digest(archive) + "', urls: [web-v1.0.0.tgz]}]}",
	}) {
		f.Put("/charts/index.yaml", []byte(index))
		f.cache = newCopies()
		for range 2 {
			if report := f.gives(addon.Chart{Repository: f.Repository + "/", Name: "web", Version: "1.0.0"}, archive); len(report.Moved)+len(report.Notes) > 0 {
				t.Errorf("%s: got %+v", name, report)
			}
		}
	}
}

func TestEachRecordGetsItsVersionAndOnlyItsOwnFailure(t *testing.T) {
	f := newFixture(t, remotetest.Options{})
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0", "4.0.0"} {
		f.publish(version, version)
	}
	var records []*cluster.Cluster
	for alias, version := range (files{"canary": "2.0.0", "typo": "2.0.9"}) {
		record := clustertest.New(alias)
		record.ConfigItems["web"], records = version, append(records, record)
	}
	chart := func(version string) addon.Chart { return addon.Chart{Repository: f.OCI, Name: "web", Version: version} }
	text := func(version string) string { return naming(chart(version))["addons/web/addon.yaml"] }
	snapshot, report := f.complete(files{
		"config-defaults.yaml":     "web: 1.0.0",
		"addons/web/addon.yaml":    text("{{ .Cluster.ConfigItems.web }}"),
		"addons/off/addon.yaml":    text("3.0.0") + "\nenabled: false",
		"addons/absent/addon.yaml": text("9.0.0") + "\nenabled: false",
	}, records...)
	for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
		if _, err := remote.Chart(t.Context(), snapshot, chart(version)); err != nil {
			t.Error(err)
		}
	}
	if report.Err("canary") != nil || report.Err("typo") == nil {
		t.Errorf("got %+v", report)
	}
	contains(t, fmt.Sprint(report.Err("")), "2.0.9", "needed by typo")
	contains(t, fmt.Sprint(report.Notes), "9.0.0", "no cluster needs it")
	_, err := remote.Chart(t.Context(), snapshot, chart("4.0.0"))
	contains(t, fmt.Sprint(err), "web:4.0.0", "slipway channel push", "next sync")
}

// helm runs the real program with the test's own configuration.
func helm(t *testing.T, arguments ...string) {
	t.Helper()
	if output, err := exec.Command(must(tools.Find(t.Context(), tools.Helm, nil)), arguments...).CombinedOutput(); err != nil {
		t.Fatalf("helm %v: %v\n%s", arguments, err, output)
	}
}

func TestHelmGetsTheSameArchiveAndItsLoginsAreUsed(t *testing.T) {
	eachKind(t, remotetest.Options{Private: true, Tokens: true}, func(f *fixture, chart addon.Chart) {
		home, archive := f.asUser(), f.publish("1.0.0", "first")
		f.refuses(naming(chart), "helm registry login")
		login := []string{"--ca-file", f.CAFile, "--username", remotetest.User, "--password", remotetest.Password}
		source := f.OCI + "/web"
		if chart.Repository == f.OCI {
			// A login that is on file keeps Helm from the system's keychain.
			write(f.t, filepath.Join(home, "registry", "config.json"), `{"auths": {"other.example.org": {"auth": "YTpi"}}}`)
			helm(f.t, append([]string{"registry", "login", f.Host}, login...)...)
		} else {
			helm(f.t, append([]string{"repo", "add", "ours", f.Repository + "/"}, login...)...)
			source = "ours/web"
		}
		helm(f.t, "pull", source, "--version", "1.0.0", "--ca-file", f.CAFile, "--destination", home)
		if pulled := must(os.ReadFile(filepath.Join(home, "web-1.0.0.tgz"))); !bytes.Equal(pulled, archive) {
			f.t.Error("Helm got another archive")
		}
		f.gives(chart, archive)
	})
}

func TestAnIndexThatLeadsToARegistryGetsTheTagOrDigestThatItNames(t *testing.T) {
	f := newFixture(t, remotetest.Options{})
	archive := remotetest.Archive(t, "web", "1.0.0", nil)
	digest := f.Push("web", "v1.0.0+2", archive)
	f.publish("1.0.0", "other")
	for _, end := range []string{":v1.0.0_2", ":1.0.0@" + digest, "@" + digest} {
		f.Put("/charts/index.yaml", []byte("entries: {web: [{version: 1.0.0, urls: ['"+f.OCI+"/web"+end+"']}]}"))
		f.cache = newCopies()
		f.gives(addon.Chart{Repository: f.Repository, Name: "web", Version: "1.0.0"}, archive)
	}
}
