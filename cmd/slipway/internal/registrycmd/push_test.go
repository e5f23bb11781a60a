package registrycmd_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/config/addon"
	"github.com/slipway-dev/slipway/shared/config/addon/remote"
	"github.com/slipway-dev/slipway/shared/config/addon/remote/remotetest"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
)

type countingBlobs struct {
	blob.Memory
	written atomic.Int64
}

func (c *countingBlobs) Put(ctx context.Context, kind string, content []byte) (string, error) {
	c.written.Add(int64(len(content)))
	return c.Memory.Put(ctx, kind, content)
}

func (f *fixture) snapshot(key string) *channel.Snapshot {
	f.t.Helper()
	head, _, err := channel.Heads.Get(f.t.Context(), f.env.Store, key)
	f.must(err)
	snapshot, err := channel.Open(f.t.Context(), f.env.Blobs, head.Snapshot)
	f.must(err)
	return snapshot
}

// newMachine has an empty cache and no logins, as a CI job does.
func (f *fixture) newMachine() {
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "DOCKER_CONFIG"} {
		f.t.Setenv(name, f.t.TempDir())
	}
}

func TestFiftyMegabytesOfChartsPassTheGatewayAndAreSentOnce(t *testing.T) {
	f, blobs, archive := newFixture(t), &countingBlobs{}, make([]byte, 50<<20)
	f.env.Blobs = blobs
	_, _ = rand.NewChaCha8([32]byte{}).Read(archive)
	f.write("channel/cluster/addons/web/addon.yaml", "chart: {path: web.tgz}")
	f.write("channel/cluster/addons/web/web.tgz", string(archive))
	f.run("channel push stable --directory channel", "is now at")
	blobs.written.Store(0)
	f.write("channel/cluster/addons/web/values.yaml", "replicas: 2")
	f.run("channel push stable --directory channel", "is now at")
	if blobs.written.Load() > 10_000 {
		t.Errorf("a change of values sent %d bytes", blobs.written.Load())
	}
	tree, err := f.snapshot("stable").Addons(t.Context(), 0)
	f.must(err)
	if got, err := fs.ReadFile(tree, "web/web.tgz"); !bytes.Equal(got, archive) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestAPushKeepsTheDeploymentsCopyOfAChartWhateverItsHostDoes(t *testing.T) {
	f, host := newFixture(t), remotetest.New(t, remotetest.Options{})
	publish := func(version, text string) []byte {
		archive := remotetest.Archive(t, "web", version, map[string]string{"README.md": text})
		host.Push("web", version, archive)
		return archive
	}
	ask := func(version string) {
		record := clustertest.New("one")
		record.Channel, record.ConfigItems["web"] = "stable", version
		f.writeClusters(record)
		f.run("registry import clusters.yaml")
	}
	push := func(parts ...string) {
		t.Helper()
		f.newMachine()
		f.run("channel push stable --directory channel --ca-file "+host.CAFile, parts...)
	}
	f.write("channel/cluster/addons/web/addon.yaml", fmt.Sprintf(`chart: {repository: %q, name: web, version: "{{ .Cluster.ConfigItems.web }}"}`, host.OCI))
	first := publish("1.0.0", "first")
	ask("1.0.0")
	push("is now at")

	publish("1.0.0", "second")
	push("was already at", "Warning:", "has moved", "1.0.0@sha256:")
	host.Down.Store(true)
	push("was already at", "Warning:", "503")
	ask("2.0.0")
	push("Error:", "web:2.0.0", "needed by one")
	if got, err := remote.Chart(t.Context(), f.snapshot("stable"), addon.Chart{Repository: host.OCI, Name: "web", Version: "1.0.0"}); !bytes.Equal(got, first) {
		t.Errorf("the first archive is gone: %v", err)
	}
	host.Down.Store(false)
	publish("2.0.0", "")
	push("is now at")
}
