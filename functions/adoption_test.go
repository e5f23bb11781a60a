package functions_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/sandbox/scripted"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/control"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/adoption"
	"github.com/slipway-dev/slipway/shared/fleet/dispatch"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

var observing = deployment.Config{Filter: deployment.Filter{ObserveOnly: true}}

func (f *fleet) expectBlock(alias, want string) {
	f.t.Helper()
	entry, err := f.Registry.Get(f.t.Context(), alias)
	if f.must(err); entry.Cluster.ConfigItems[cluster.UpdateBlockItem] != want {
		f.t.Fatalf("the items are %v, want the block %q", entry.Cluster.ConfigItems, want)
	}
}

// stuckInADrain leaves an adopted cluster with a run that waits, and a tidy step that fails.
func (f *fleet) stuckInADrain(alias string) {
	f.t.Helper()
	f.ready(alias)
	f.give(workflow.Cleanup, blocked)
	f.give(workflow.Tidy, fails(fault.Failed("Down", "the API server is down")))
	f.edit(alias, func(c *cluster.Cluster) {
		c.ConfigItems[cluster.UpdateBlockItem], c.ConfigItems["size"] = cluster.AdoptedValue, "medium"
	})
	if f.pass(time.Minute); f.state(alias).Lock == nil {
		f.t.Fatal("no run is going")
	}
}

func handsBack(ctx context.Context, r *run.Run) (progress.Result, error) {
	return progress.Done("handed back"), r.Update(ctx, func(known *state.Cluster) { known.Handover = &state.Handover{Stage: state.Unblocking} })
}

func TestAdoptingGivesCLMItsInterval(t *testing.T) {
	inFleet(t, observing, func(t *testing.T, f *fleet) {
		f.put(record("shop"))
		f.put(record("other"))
		f.pass(0) // A trigger that overlaps the adoption may start an execution, which finds nothing to do.
		f.steer("shop", adoption.Adopt(10*time.Minute, 1))
		f.expectBlock("shop", cluster.AdoptedValue)
		f.set("shop", "size", "large")
		f.sweepFor(11 * time.Minute)
		f.expectExecutions(0)
		f.sweepFor(time.Minute)
		f.expectApplied("shop", 3)
		f.expectExecutions(1)

		t.Log("without the block CLM is back, so Slipway keeps off")
		f.edit("shop", func(c *cluster.Cluster) { delete(c.ConfigItems, cluster.UpdateBlockItem) })
		f.sweepFor(10 * time.Minute)
		f.expectExecutions(1)
	})
}

func TestAnAdoptionIsRefusedOrCalledOff(t *testing.T) {
	inFleet(t, observing, func(t *testing.T, f *fleet) {
		refused := func(command control.Command, reason string) {
			t.Helper()
			if _, err := control.Apply(t.Context(), f.Env, idOf("shop"), command); fault.ReasonOf(err) != reason {
				t.Errorf("got %v, want %s", err, reason)
			}
		}
		f.put(record("shop"))
		refused(adoption.Adopt(-time.Second, 0), "BadInput")
		f.set("shop", cluster.UpdateBlockItem, "debugging")
		refused(adoption.Adopt(0, 0), target.Blocked)
		f.edit("shop", func(c *cluster.Cluster) { delete(c.ConfigItems, cluster.UpdateBlockItem) })
		refused(adoption.Adopt(0, 1), "StalePlan")

		f.steer("shop", adoption.Adopt(time.Hour, 0))
		f.steer("shop", adoption.Release(false))
		f.sweepFor(2 * time.Hour)
		f.expectBlock("shop", "")
		f.expectExecutions(0)
	})
}

// A trigger is held up at each of its calls in turn, while the handover that it saw ends and the opposite one is made.
func TestASlowTriggerDoesNotUndoALaterHandover(t *testing.T) {
	for name, test := range map[string]struct {
		block         string
		first, second control.Command
	}{
		"an adoption is called off":  {"", adoption.Adopt(time.Hour, 0), adoption.Release(false)},
		"a cluster is adopted again": {cluster.AdoptedValue, adoption.Release(true), adoption.Adopt(0, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			for slow, held := int32(1), true; held && !t.Failed(); slow++ {
				inFleet(t, observing, func(t *testing.T, f *fleet) {
					shop := record("shop")
					if test.block != "" {
						shop.ConfigItems[cluster.UpdateBlockItem] = test.block
					}
					f.put(shop)
					f.pass(time.Minute)
					_, err := control.Apply(t.Context(), f.Env, shop.ID, test.first)
					f.must(err)

					f.Deliveries.Store(0)
					var calls atomic.Int32
					f.Inject(func(scripted.Call) scripted.Fault {
						if calls.Add(1) == slow {
							time.Sleep(10 * time.Second)
						}
						return scripted.NoFault
					})
					go func() { _, _ = f.Trigger([2]string{registry.Records.Name, shop.ID}) }()
					f.pass(time.Second)
					if held = calls.Load() >= slow; !held && slow == 1 {
						t.Fatal("the trigger made no call")
					}
					f.Inject(nil)

					f.must(dispatch.Cluster(t.Context(), f.Env, shop.ID))
					f.steer("shop", test.second)
					f.sweepFor(3 * time.Minute)
					f.expectBlock("shop", test.block)
					if known := f.state("shop"); known.Handover != nil || known.Released != (test.block == "") {
						t.Errorf("held at call %d, the state ends as %+v", slow, known)
					}
				})
			}
		})
	}
}

func TestReleasingLetsCLMInOnlyAfterTheHandBack(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.stuckInADrain("shop")
		f.steer("shop", adoption.Release(false))
		f.sweepFor(10 * time.Minute)
		f.expectBlock("shop", cluster.AdoptedValue)
		if tries := len(f.visitsOf(workflow.Tidy)); tries < 3 || tries > 6 {
			t.Errorf("there were %d tries in 10 minutes", tries)
		}

		f.give(workflow.Tidy, handsBack)
		f.sweepFor(3 * time.Minute)
		f.expectBlock("shop", "")
		before := len(f.executions())
		f.set("shop", "size", "large")
		f.sweepFor(time.Hour)
		f.expectExecutions(before)

		f.give(workflow.Cleanup, nil)
		f.steer("shop", adoption.Adopt(0, 0))
		f.pass(time.Minute)
		f.expectApplied("shop", 5)
	})
}

func TestAForcedReleaseStopsTheRunAndNeedsNoHandBack(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.stuckInADrain("shop")
		f.steer("shop", adoption.Release(true))
		f.expectBlock("shop", cluster.AdoptedValue) // The run has not yet seen that it must stop.
		f.sweepFor(5 * time.Minute)
		f.expectBlock("shop", "")
		if known := f.state("shop"); !known.Released || known.Lock != nil {
			t.Fatalf("the state is %+v", known)
		}

		t.Log("what the stopped run left untidy is CLM's now")
		executions, cleanedUp := len(f.executions()), len(f.visitsOf(workflow.Tidy))
		f.sweepFor(time.Hour)
		if f.expectExecutions(executions); len(f.visitsOf(workflow.Tidy)) != cleanedUp {
			t.Error("a released cluster was tidied")
		}
	})
}

func TestAFrozenDeploymentDoesNotEvenTidy(t *testing.T) {
	inFleet(t, deployment.Config{Filter: deployment.Filter{Freeze: "second restore"}}, func(t *testing.T, f *fleet) {
		f.must(target.Fleets.Set(t.Context(), f.Env.Store, target.FleetKey, target.Fleet{Thawed: "first restore"}))
		f.put(record("shop"))
		dead := &state.Lock{Run: "gone", Execution: "gone", Workflow: workflow.Provision, StartedAt: time.Now()}
		f.must(state.Items.Set(t.Context(), f.Env.Store, idOf("shop"), state.Cluster{Lock: dead, Footprint: state.Footprint{NeedsCleanUp: &state.NeedsCleanUp{Pin: "old"}}, Unfinished: true}))
		f.sweepFor(time.Hour)
		f.expectExecutions(0)
		if byHand := f.wait(f.start(workflow.Provision, `{"cluster": "shop"}`)); !strings.Contains(byHand.Cause, "frozen") {
			t.Errorf("an execution by hand ended with %q", byHand.Cause)
		}
		f.must(target.Fleets.Set(t.Context(), f.Env.Store, target.FleetKey, target.Fleet{Thawed: "second restore"}))
		f.pass(time.Minute)
		f.expectApplied("shop", 1)
	})
}
