//go:build bench

package functions_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/fleet/rollout"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

// meter counts DynamoDB's request units: 4 KiB for a consistent read, and 1 KiB for a write.
type meter struct {
	store.Table
	reads, writes atomic.Int64
}

func units(bytes, unit int) int64 { return int64(max(1, (bytes+unit-1)/unit)) }

func (m *meter) Get(ctx context.Context, kind, key string) (store.Item, error) {
	item, err := m.Table.Get(ctx, kind, key)
	m.reads.Add(units(len(item.Body), 4096))
	return item, err
}

func (m *meter) List(ctx context.Context, kind string) ([]store.Item, error) {
	items, err := m.Table.List(ctx, kind)
	bytes := 0
	for _, item := range items {
		bytes += len(item.Key) + len(item.Body)
	}
	m.reads.Add(units(bytes, 4096))
	return items, err
}

func (m *meter) Commit(ctx context.Context, writes ...store.Write) error {
	for _, write := range writes {
		m.writes.Add(units(len(write.Item.Body), 1024))
	}
	return m.Table.Commit(ctx, writes...)
}

type fleetCost struct{ transitions, reads, writes float64 }

func TestBenchFleet(t *testing.T) {
	small, large := fleetLife(t, 100), fleetLife(t, 1000)
	for name, growth := range map[string]float64{
		"transitions": large.transitions / small.transitions, "read units": large.reads / small.reads, "write units": large.writes / small.writes,
	} {
		fmt.Printf("fleet: ten times the clusters take %.1f times the %s\n", growth, name)
		if growth > 12 {
			t.Errorf("the %s do not grow linearly", name)
		}
	}
}

// fleetLife imports a fleet at once, then rolls a commit out while every tenth record changes.
func fleetLife(t *testing.T, clusters int) (cost fleetCost) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.pass(time.Second)
		table := &meter{Table: f.Env.Store}
		f.Env.Store = table
		crowd, started := watchCrowd(f, time.Minute), time.Now()
		for i := range clusters {
			c := spread(i, 20, 25)
			if i%2 == 1 {
				c.Environment = "production"
			}
			f.put(c)
			f.pass(10 * time.Millisecond)
		}
		f.pass(30 * time.Minute)
		f.push("stable", "v2")
		for i := 0; i < clusters; i += 10 {
			f.set(spread(i, 20, 25).Alias, "size", "larger")
			f.pass(30 * time.Second)
		}
		for f.rollout().Status == rollout.Running {
			f.pass(10 * time.Minute)
		}
		f.pass(5 * time.Minute)
		cost = fleetCost{reads: float64(table.reads.Load()), writes: float64(table.writes.Load())}

		f.expectRollout(rollout.Finished, fmt.Sprint(clusters, " clusters updated"))
		for i := range clusters {
			alias, generation := spread(i, 20, 25).Alias, int64(1)
			if i%10 == 0 {
				generation = 2
			}
			f.expectApplied(alias, generation)
			f.expectVersions(alias + "=v2")
		}
		peak, limits := crowd.peak(), f.Env.Limits.WithDefaults()
		if peak.Fleet > limits.Fleet || peak.Account > limits.Account || peak.Region > limits.Region {
			t.Errorf("the peaks were %+v, and the limits are %+v", peak, limits)
		}
		events, payload := 0, 0
		for _, execution := range f.Runner.List() {
			history, err := f.Runner.History(execution.ARN)
			if f.must(err); execution.Status != runner.Succeeded {
				t.Errorf("%s is %s: %s", execution.Name, execution.Status, execution.Cause)
			}
			cost.transitions, events = cost.transitions+float64(runner.Transitions(history)), max(events, len(history))
			for _, event := range history {
				payload = max(payload, len(event.Data))
			}
		}
		if payload >= 4096 {
			t.Errorf("a payload had %d bytes", payload)
		}
		each := float64(clusters)
		fmt.Printf("fleet: %d clusters in %s: for each %.0f transitions, %.0f read and %.0f write units; peaks %+v; longest history %d events, largest payload %d bytes\n",
			clusters, time.Since(started).Round(time.Minute), cost.transitions/each, cost.reads/each, cost.writes/each, peak, events, payload)
	})
	return cost
}
