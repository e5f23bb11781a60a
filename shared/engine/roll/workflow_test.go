package roll_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/sandbox/scripted"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/cleanup"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/settings"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps"
	"github.com/slipway-dev/slipway/shared/steps/nodes"
	"github.com/slipway-dev/slipway/statemachine"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

const clusterID = "aws:123456789012:eu-central-1:shop"

// deployed is a rig behind the real workflows, lock and step harness. The steps that touch no node do nothing.
type deployed struct {
	*rig
	*scripted.Deployment
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func harnesses() []run.Harness {
	all := []run.Harness{steps.Begin.Harness(), nodes.Roll.Harness(), cleanup.Harness}
	for _, definition := range statemachine.Definitions() {
		for _, function := range definition.Functions() {
			if function != workflow.Finish && !slices.ContainsFunc(all, func(h run.Harness) bool { return h.Function == function }) {
				all = append(all, run.Harness{Function: function, Condition: string(function)})
			}
		}
	}
	return all
}

// deploy writes the rig's cluster to the registry, which starts a run.
func (r *rig) deploy() deployed {
	deployment, err := scripted.Start(r.ctx, deployment.Config{}, harnesses(), r.step)
	r.must(err)
	r.t.Cleanup(deployment.Close)
	_, _, err = channel.Publish(r.ctx, deployment.Env.Store, deployment.Env.Blobs, "stable", &channel.Snapshot{Sources: []channel.Source{{Name: "main", Version: "v1"}}})
	r.must(err)

	record := &cluster.Cluster{
		ID: clusterID, Alias: "shop", LocalID: "shop", InfrastructureAccount: "aws:123456789012", Region: "eu-central-1",
		Provider: cluster.ProviderAWS, APIServerURL: "https://shop.example.org", Channel: "stable", Environment: "test",
		CriticalityLevel: 1, LifecycleStatus: cluster.Ready, ConfigItems: r.items,
	}
	for _, g := range r.groups {
		if g.Managed {
			record.Provider = cluster.ProviderEKS
		}
		record.NodePools = append(record.NodePools, cluster.NodePool{Name: g.Pool, Profile: "worker", InstanceTypes: []string{"m5.large"}, DiscountStrategy: "none", MaxSize: int64(g.Max)})
	}
	_, err = deployment.Registry.Put(r.ctx, record, registry.Options{})
	r.must(err)
	return deployed{r, deployment}
}

func (r *rig) step(ctx context.Context, function workflow.Function, invocation *run.Run) (result progress.Result, err error) {
	invocation.Cluster = &invocation.Situation.Record.Cluster
	if invocation.Settings, err = settings.ForCluster(invocation.Cluster); err != nil {
		return result, err
	}
	session, w := roll.Session{In: step.InputsOf(invocation), Reach: func(step.Clients) roll.World { return r.world() }}, step.WritersOf(invocation)
	switch function {
	case workflow.Begin:
		return progress.Done("pinned"), invocation.Update(ctx, func(known *state.Cluster) { known.Lock.Pin = "pin" })
	case workflow.RollNodes:
		return session.Advance(ctx, w, roll.Task{Goal: roll.Replace})
	case workflow.Cleanup:
		return progress.Done("done"), session.WarnOfOutdated(ctx)
	case workflow.Tidy:
		result, settled, err := session.Restore(ctx, w, true)
		if settled {
			err = w.Record(ctx, func(known *state.Footprint) { known.NeedsCleanUp = nil })
		}
		return result, err
	default:
		return progress.Done("done"), nil
	}
}

// finish waits for the first run to end.
func (d deployed) finish() runner.Execution {
	d.t.Helper()
	time.Sleep(time.Second)
	for _, execution := range d.Runner.List() {
		if execution.Parent == "" {
			ended, err := d.Runner.Wait(d.ctx, execution.ARN)
			d.must(err)
			return ended
		}
	}
	d.t.Fatal("no run has started")
	return runner.Execution{}
}

func (d deployed) state() state.Cluster {
	known, _, err := state.Items.Get(d.ctx, d.Env.Store, clusterID)
	d.must(err)
	return known
}

// mustFitLimits leaves a wide margin: the runner itself fails an execution at AWS's limits.
func (d deployed) mustFitLimits() (events, children int) {
	d.t.Helper()
	for _, execution := range d.Runner.List() {
		history, err := d.Runner.History(execution.ARN)
		d.must(err)
		if events += len(history); len(history) > 12_500 {
			d.t.Errorf("execution %s has %d events", execution.Name, len(history))
		}
		if execution.Parent != "" {
			children++
		}
		for _, event := range history {
			if len(event.Data) > 4096 {
				d.t.Fatalf("%s carries %d bytes", event.Type, len(event.Data))
			}
		}
	}
	return events, children
}

func TestThroughTheWorkflow(t *testing.T) {
	simulate(t, "a roll of 1,000 nodes stays within the limits of history, payload and table", func(t *testing.T, r *rig) {
		r.workers(1000, threeZones...)
		d := r.deploy()
		time.Sleep(3 * time.Minute)
		midway := d.state()
		stored, err := json.Marshal(midway)
		if report := midway.Lock.Rolls["replace"]; err != nil || len(stored) > 16<<10 || report.Total != 1000 || report.Done == 0 || report.Finish.IsZero() || len(report.Waits) == 0 {
			t.Errorf("the state has %d bytes and the report %+v", len(stored), report)
		}
		if ended := d.finish(); ended.Status != runner.Succeeded || len(oldNodes(r.groups[0])) > 0 {
			t.Fatalf("%+v", ended)
		}
		d.mustFitLimits()
		r.mustBeCleanedUp()
	})
	simulate(t, "a drain held for three days does too, and ends when the budget allows", func(t *testing.T, r *rig) {
		r.workers(3)
		db, _ := r.database()
		r.items["slipway_drain_timeout"] = "100h"
		r.At(72*time.Hour, func() { db.Budgets = 0 })
		d := r.deploy()
		time.Sleep(71*time.Hour + 30*time.Minute)
		if condition, _ := d.state().Status.Conditions.Get("NodesRolled"); !strings.Contains(condition.Message, "is held by budget shop/db, 71h") {
			t.Errorf("the condition is %+v", condition)
		}
		ended := d.finish()
		if ended.Status != runner.Succeeded || ended.Stopped.Sub(ended.Started) > 72*time.Hour+5*time.Minute {
			t.Fatalf("%+v", ended)
		}
		if events, children := d.mustFitLimits(); events < 25_000 || children < 3 {
			t.Errorf("%d events in %d children would have fitted one execution", events, children)
		}
		r.mustBeCleanedUp()
	})
	simulate(t, "the status counts the nodes that EKS has left outdated", func(t *testing.T, r *rig) {
		managed := func(g *rolltest.Group) { g.Managed = true }
		r.outdated(nodegroup.Group{Name: "left", Size: size(3, 3, 3)}, managed).Members[0].Template.Version = "2"
		r.outdated(nodegroup.Group{Name: "current", Size: size(1, 1, 1)}, managed).Version = 1
		d := r.deploy()
		want := []string{"pool left is left with 2 outdated nodes (launch template version 1, not 2): EKS replaces them with the next change of the pool's launch template or version"}
		if ended := d.finish(); ended.Status != runner.Succeeded || !slices.Equal(d.state().Status.Warnings, want) {
			t.Errorf("the run ended as %+v, with the warnings %q", ended, d.state().Status.Warnings)
		}
	})
	simulate(t, "a failed trial is cleaned up, and its cause is the run's", func(t *testing.T, r *rig) {
		r.workers(3)
		r.Boot = neverBoots(2)
		d := r.deploy()
		ended := d.finish()
		if ended.Status != runner.Failed || !strings.Contains(ended.Cause, "has not registered as a node") || d.state().NeedsCleanUp != nil {
			t.Errorf("%+v", ended)
		}
		r.Do(r.mustBeCleanedUp)
	})
}
