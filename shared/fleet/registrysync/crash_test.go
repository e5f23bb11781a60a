package registrysync_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// aroundRecordWrite calls before and after at each commit that has a record in it.
type aroundRecordWrite struct {
	store.Table
	before, after func(context.Context) error
}

func (a aroundRecordWrite) Commit(ctx context.Context, writes ...store.Write) error {
	if !slices.ContainsFunc(writes, func(w store.Write) bool { return w.Item.Kind == registry.Records.Name }) {
		return a.Table.Commit(ctx, writes...)
	}
	return errors.Join(a.before(ctx), a.Table.Commit(ctx, writes...), a.after(ctx))
}

func TestADecommissionCanBeWithdrawnAfterTheSyncThatCopiedItDied(t *testing.T) {
	f := newFixture(t)
	f.two.LifecycleStatus = cluster.DecommissionRequested
	f.env.Store = aroundRecordWrite{f.local.Table,
		func(context.Context) error { return nil },
		func(context.Context) error { return errors.New("killed") }}
	f.want(f.trySync(), "killed")
	f.wantLifecycles(f.two, cluster.DecommissionRequested, cluster.DecommissionRequested)

	f.env.Store, f.two.LifecycleStatus = f.local.Table, cluster.Ready
	f.sync()
	f.wantLifecycles(f.two, cluster.Ready, cluster.Ready)
}
