package fetch

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/sandbox/cloud/cloudtest"
	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/addon"
	"github.com/slipway-dev/slipway/shared/config/addon/remote"
	"github.com/slipway-dev/slipway/shared/config/addon/remote/remotetest"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestMain(m *testing.M) {
	retries.MinWait, retries.MaxWait = 0, 0
	cloudtest.Main(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type files = map[string]string

// fixture is a user with a cache and no logins, and a host.
type fixture struct {
	*remotetest.Server
	t     *testing.T
	cache *channel.Copies
	// adjust changes each Fetcher.
	adjust func(*Fetcher)
}

func newFixture(t *testing.T, options remotetest.Options) *fixture {
	return &fixture{Server: remotetest.New(t, options), t: t, cache: newCopies(), adjust: func(*Fetcher) {}}
}

func newCopies() *channel.Copies {
	return &channel.Copies{Table: &store.Memory{}, Blobs: &blob.Memory{}}
}

// eachKind runs a test for a registry and for a chart repository.
func eachKind(t *testing.T, options remotetest.Options, test func(f *fixture, chart addon.Chart)) {
	for _, kind := range []string{"registry", "repository"} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t, options)
			test(f, addon.Chart{Repository: files{"registry": f.OCI, "repository": f.Repository}[kind], Name: "web", Version: "1.0.0"})
		})
	}
}

func (f *fixture) publish(version, text string) []byte {
	archive := remotetest.Archive(f.t, "web", version, files{"README.md": text})
	f.Push("web", version, archive)
	return archive
}

func (f *fixture) complete(channelFiles files, records ...*cluster.Cluster) (*channel.Snapshot, Report) {
	f.t.Helper()
	fetcher := &Fetcher{Cache: f.cache, Roots: f.Roots}
	f.adjust(fetcher)
	defer fetcher.Close()
	snapshot := &channel.Snapshot{Sources: []channel.Source{must(channel.NewSource("main", "abc", channelFiles))}}
	report, err := fetcher.Complete(f.t.Context(), snapshot, records)
	if err != nil {
		f.t.Fatal(err)
	}
	return snapshot, report
}

func naming(chart addon.Chart) files {
	return files{"addons/web/addon.yaml": fmt.Sprintf("namespace: web\nchart: {repository: %q, name: %q, version: %q}", chart.Repository, chart.Name, chart.Version)}
}

// gives fails the test unless the snapshot gets the archive.
func (f *fixture) gives(chart addon.Chart, want []byte) Report {
	f.t.Helper()
	snapshot, report := f.complete(naming(chart))
	if got, err := remote.Chart(f.t.Context(), snapshot, chart); err != nil || !bytes.Equal(got, want) {
		f.t.Fatalf("the snapshot has not the archive: %v; %v", err, report.Err(""))
	}
	return report
}

// refuses returns the error, which must hold each of the parts and no password.
func (f *fixture) refuses(channelFiles files, parts ...string) (transient bool) {
	f.t.Helper()
	snapshot, report := f.complete(channelFiles)
	err := report.Err("")
	if err == nil || len(snapshot.Copies) > 0 {
		f.t.Fatalf("it was fetched, and should fail with %q", parts)
	}
	contains(f.t, err.Error(), parts...)
	if strings.Contains(err.Error(), "made-up") {
		f.t.Errorf("the error has a password: %v", err)
	}
	return fault.IsTransient(err)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %q", part, text)
		}
	}
}

// advised is what a report says to write, after the words that lead up to it.
func advised(t *testing.T, report Report, lead string) string {
	t.Helper()
	if len(report.Moved) != 1 {
		t.Fatalf("the move was not noticed: %+v", report)
	}
	_, advice, _ := strings.Cut(report.Moved[0], lead)
	return advice
}
