package channelsync_test

import (
	"context"
	"errors"
	"testing"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
)

type listingCounter struct {
	store.Table
	count int
}

func (l *listingCounter) List(ctx context.Context, kind string) ([]store.Item, error) {
	if kind == registry.Records.Name {
		l.count++
	}
	return l.Table.List(ctx, kind)
}

type forgetfulArchive struct{ audit.Archive }

func (forgetfulArchive) Add(context.Context, string, []byte) error { return nil }

func TestTheRegistryIsListedOnlyWhenARecordOrGitHasChanged(t *testing.T) {
	f := newFixture(t)
	listings := &listingCounter{Table: f.env.Store}
	f.env.Store, f.env.Archive = listings, forgetfulArchive{}
	sync := func(want int) {
		t.Helper()
		listings.count = 0
		if f.invoke(schedule); listings.count != want {
			t.Errorf("the registry was listed %d times, want %d", listings.count, want)
		}
	}
	// Its entry in the audit log is long gone.
	old := clustertest.New("old")
	old.Channel = "stable"
	f.must(nil, registry.Records.Set(t.Context(), f.env.Store, old.ID, registry.Record{Cluster: *old, Generation: 1}))
	f.git.Commit("stable", version("one"))
	beta := f.git.Commit("beta", version("beta"))
	sync(1)
	sync(0)

	next := f.git.Commit("stable", version("two"))
	sync(1)
	f.wantVersion("stable", next)
	sync(0)

	t.Log("runs change no record")
	for range 2 {
		logged, err := audit.Writes(t.Context(), f.env.Store, audit.Entry{Subject: audit.Cluster(old.ID), Action: audit.RunEnded})
		f.must(nil, errors.Join(err, f.env.Store.Commit(t.Context(), logged...)))
		sync(0)
		f.must(nil, f.env.AuditLog().Seal(t.Context()))
	}

	t.Log("a record whose event was lost is found, even if the sweep has archived its entry")
	f.cluster("new", "beta")
	f.must(nil, f.env.AuditLog().Seal(t.Context()))
	sync(1)
	f.wantVersion("beta", beta)
}
