package channelsync_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"testing"

	"github.com/slipway-dev/slipway/shared/config/addon"
	"github.com/slipway-dev/slipway/shared/config/addon/remote"
	"github.com/slipway-dev/slipway/shared/config/addon/remote/remotetest"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/gitsource/gittest"
	"github.com/slipway-dev/slipway/shared/config/registry"
)

// charts is a private registry that the deployment has a secret for.
type charts struct {
	*remotetest.Server
	f *fixture
}

func (f *fixture) charts() charts {
	server := remotetest.New(f.t, remotetest.Options{Private: true, Tokens: true})
	f.secret("charts", remotetest.User+":"+remotetest.Password)
	f.env.Channels.Hosts = []deployment.Host{{Host: server.Host, Secret: "charts"}}
	return charts{server, f}
}

func (c charts) publish(version, text string) []byte {
	archive := remotetest.Archive(c.f.t, "web", version, map[string]string{"README.md": text})
	c.Push("web", version, archive)
	return archive
}

func (c charts) naming(version string) gittest.Files {
	return gittest.Files{"cluster/addons/web/addon.yaml": fmt.Sprintf("chart: {repository: %q, name: web, version: %q}", c.OCI, version)}
}

// open returns a channel's snapshot as a run sees it.
func (f *fixture) open(key string) *channel.Snapshot {
	f.t.Helper()
	head, _, err := channel.Heads.Get(f.t.Context(), f.env.Store, key)
	f.must(nil, err)
	snapshot, err := channel.Open(f.t.Context(), f.env.Blobs, head.Snapshot)
	f.must(nil, err)
	snapshot.Later = channel.Copies{Table: f.env.Store, Blobs: f.env.Blobs}
	return snapshot
}

// want checks the archive that a run on a channel gets. Nil stands for none.
func (c charts) want(key, version string, archive []byte) {
	c.f.t.Helper()
	if got, err := remote.Chart(c.f.t.Context(), c.f.open(key), addon.Chart{Repository: c.OCI, Name: "web", Version: version}); !bytes.Equal(got, archive) {
		c.f.t.Errorf("channel %s has not the expected archive of %s: %v", key, version, err)
	}
}

func TestAStoredChartOutlastsItsHostAndAMoveOfItsTagOnEveryChannel(t *testing.T) {
	f := newFixture(t)
	host := f.charts()
	first := host.publish("1.0.0", "first")
	f.git.Commit("dev", host.naming("1.0.0"))
	f.cluster("one", "dev")
	f.invoke(schedule)
	host.want("dev", "1.0.0", first)

	host.Down.Store(true)
	commit := f.git.Commit("dev", version("2"))
	f.invoke(schedule)
	f.wantVersion("dev", commit)
	f.wantNotice(registry.AboutCopies+"dev", "")

	host.Down.Store(false)
	host.publish("1.0.0", "second")
	f.git.Git("branch", "stable", commit)
	f.cluster("two", "stable")
	f.invoke(schedule)
	host.want("stable", "1.0.0", first)
	f.wantNotice(registry.AboutCopies+"stable", "has moved")
}

func TestACommitWaitsForItsChart(t *testing.T) {
	f := newFixture(t)
	host, first := f.charts(), f.git.Commit("stable", version("1"))
	f.cluster("one", "stable")
	f.invoke(schedule)
	second := f.git.Commit("stable", host.naming("1.0.0"))
	f.invoke(schedule)
	f.wantVersion("stable", first)
	f.wantNotice(registry.AboutChannel+"stable", "no such chart or version")

	archive := host.publish("1.0.0", "")
	f.invoke(schedule)
	f.wantVersion("stable", second)
	f.wantNotice(registry.AboutChannel+"stable", "")
	host.want("stable", "1.0.0", archive)
}

func TestAVersionThatARecordNamesLaterIsFetchedWithoutARollout(t *testing.T) {
	f := newFixture(t)
	host, record := f.charts(), f.cluster("one", "stable")
	ask := func(version string) {
		record.ConfigItems["web"] = version
		f.must(f.registry.Put(t.Context(), record, registry.Options{}))
	}
	host.publish("1.0.0", "")
	ask("1.0.0")
	f.git.Commit("stable", host.naming("{{ .Cluster.ConfigItems.web }}"))
	f.invoke(schedule)

	second, writes := host.publish("2.0.0", ""), f.headWrites.Load()
	ask("2.0.0")
	host.want("stable", "2.0.0", nil)
	f.invoke(schedule)
	host.want("stable", "2.0.0", second)
	if f.headWrites.Load() != writes {
		t.Error("the channel moved")
	}

	// A mistake in one record does not hold up the channel.
	ask("3.0.0")
	commit := f.git.Commit("stable", version("2"))
	f.invoke(schedule)
	f.wantVersion("stable", commit)
	f.wantNotice(registry.AboutCopies+"stable", "needed by one")
	third := host.publish("3.0.0", "")
	f.invoke(schedule)
	host.want("stable", "3.0.0", third)
	f.wantNotice(registry.AboutCopies+"stable", "")
}

func TestFiftyMegabytesOfChartsComeFromGit(t *testing.T) {
	f, archive := newFixture(t), make([]byte, 50<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(archive[1:])
	archive[0] = 1
	f.git.Git("config", "core.compression", "0")
	f.git.Commit("stable", gittest.Files{"cluster/addons/web/addon.yaml": "chart: {path: web.tgz}", "cluster/addons/web/web.tgz": string(archive)})
	f.cluster("one", "stable")
	f.invoke(schedule)
	tree, err := f.open("stable").Addons(t.Context(), 0)
	f.must(nil, err)
	if got, err := fs.ReadFile(tree, "web/web.tgz"); !bytes.Equal(got, archive) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}
