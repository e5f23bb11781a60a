package stacks

import (
	"testing"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
)

func TestWhoKeepsASharedStack(t *testing.T) {
	for name, test := range map[string]struct {
		lifecycle               cluster.Lifecycle
		running, moved, missing bool
		want                    string
	}{
		"the first cluster stays the keeper between runs": {lifecycle: cluster.Ready, want: "first"},
		"until it is decommissioned":                      {lifecycle: cluster.DecommissionRequested, want: "second"},
		"or leaves the registry":                          {want: "second"},
		"or takes another stack":                          {lifecycle: cluster.Ready, moved: true, want: "second"},
		"or the stack is missing":                         {lifecycle: cluster.Ready, missing: true, want: "second"},
		"but never while its run may be writing":          {lifecycle: cluster.Ready, missing: true, running: true, want: "first"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, table := t.Context(), &store.Memory{}
			claim := func(id, name string, missing bool) string {
				return must(Shared{table, &cluster.Cluster{ID: id}, name}.Claim(ctx, missing))
			}
			claim("first", "etcd", false)
			if test.lifecycle != "" {
				must(registry.Records.Update(ctx, table, "first", func(record *registry.Record) error {
					record.Cluster = cluster.Cluster{ID: "first", LifecycleStatus: test.lifecycle}
					return nil
				}))
			}
			if test.running {
				must(state.Items.Update(ctx, table, "first", func(known *state.Cluster) error {
					known.Lock = &state.Lock{Run: "run"}
					return nil
				}))
			}
			if test.moved {
				claim("first", "other", false)
			}
			if got := claim("second", "etcd", test.missing); got != test.want {
				t.Errorf("the keeper is %s", got)
			}
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
