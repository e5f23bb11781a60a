package functions_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/control"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

func TestAnExecutionByHandExplainsItsRefusal(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		for _, c := range []struct {
			workflow    workflow.Workflow
			input, want string
		}{
			{workflow.Decommission, `{"cluster": "shop"}`, "only the lifecycle_status decommission-requested destroys"},
			{workflow.Provision, `{}`, "names no cluster"},
			{workflow.Provision, `"shop"`, "no JSON object"},
			{workflow.Provision, `{"cluster": "nowhere"}`, "is not in the registry"},
			{workflow.Provision, `{"cluster": "shop", "applyOnli": true}`, "applyOnly"},
			{workflow.Provision, `{"cluster": "shop", "forceRoll": ["genral"]}`, "general"},
			{workflow.Provision, `{"cluster": "shop", "format": 99}`, "format 99"},
		} {
			if ended := f.wait(f.start(c.workflow, c.input)); ended.Status != runner.Failed || !strings.Contains(ended.Cause, c.want) {
				t.Errorf("%s with %s ended as %s: %s", c.workflow, c.input, ended.Status, ended.Cause)
			}
		}
		f.sweepFor(5 * time.Minute)
		f.expectReady("shop", cluster.True, "Provisioned")
		if pinned := f.visitsOf(workflow.Begin); len(pinned) != 1 {
			t.Errorf("refused executions led to runs: %v", pinned)
		}
	})
}

func TestOfManyExecutionsAtOnceOneGetsTheCluster(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		f.give(workflow.Stacks, func(context.Context, *run.Run) (progress.Result, error) {
			time.Sleep(time.Minute)
			return progress.Done("done"), nil
		})
		var started []runner.Execution
		for range 8 {
			started = append(started, f.start(workflow.Provision, `{"cluster": "shop"}`))
		}
		succeeded := slices.DeleteFunc(started, func(e runner.Execution) bool { return f.wait(e).Status != runner.Succeeded })
		if len(succeeded) != 1 || len(f.visitsOf(workflow.Stacks)) != 2 {
			t.Errorf("%d executions succeeded, and stacks were deployed %d times in all", len(succeeded), len(f.visitsOf(workflow.Stacks)))
		}
	})
}

func TestATransitionTimeMovesOnlyWithItsStatus(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		before := f.state("shop").Status
		f.give(workflow.WaitForAPI, fails(fault.Failed("Down", "no answer")))
		f.set("shop", "image", "new")
		f.pass(time.Minute)

		after := f.state("shop").Status
		for name, moves := range map[string]bool{"SubnetsTagged": false, "APIServerReady": true, cluster.ReadyCondition: true} {
			was, _ := before.Conditions.Get(name)
			is, _ := after.Conditions.Get(name)
			if moved := !is.LastTransitionTime.Equal(was.LastTransitionTime); moved != moves || is.ObservedGeneration != 2 {
				t.Errorf("%s went from %+v to %+v", name, was, is)
			}
		}
		if unreached, _ := after.Conditions.Get("ManifestsApplied"); unreached.ObservedGeneration != 1 {
			t.Errorf("a step that did not run claims generation %d", unreached.ObservedGeneration)
		}
	})
}

func TestProtectionCannotBeLiftedInTheWriteThatDestroys(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		shop := record("shop")
		shop.ConfigItems["slipway_deletion_protection"] = "true"
		f.put(shop)
		f.pass(time.Minute)
		f.edit("shop", func(c *cluster.Cluster) {
			c.LifecycleStatus, c.ConfigItems["slipway_deletion_protection"] = cluster.DecommissionRequested, "false"
		})
		f.sweepFor(5 * time.Minute)
		f.expectReady("shop", cluster.False, "DeletionProtection")
		if f.wait(f.start(workflow.Decommission, `{"cluster": "shop"}`)); len(f.visitsOf(workflow.ReleaseResources)) > 0 {
			t.Fatal("the teardown began")
		}

		f.ask("shop", cluster.Ready)
		f.pass(time.Minute)
		f.ask("shop", cluster.DecommissionRequested)
		f.pass(time.Minute)
		f.expectReady("shop", cluster.False, target.Retired)
	})
}

func TestAPauseEndsTheRunAndAResumeCarriesOn(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.give(workflow.Cleanup, blocked)
		f.put(record("shop"))
		f.pass(time.Minute)
		f.steer("shop", control.Pause("sale"))
		f.set("shop", "image", "new")
		f.sweepFor(10 * time.Minute)
		if ready := f.expectReady("shop", cluster.Unknown, target.Paused); !strings.Contains(ready.Message, "sale") || f.state("shop").Lock != nil {
			t.Errorf("it says %q, and the lock is %v", ready.Message, f.state("shop").Lock)
		}
		f.give(workflow.Cleanup, nil)
		f.steer("shop", control.Resume)
		f.pass(time.Second)
		f.expectApplied("shop", 2)
	})
}

func TestACancelTidiesAndStopsRetriesUntilSomeoneAsks(t *testing.T) {
	for name, trouble := range map[string]work{"a running revision": blocked, "a failing one": fails(fault.Failed("No", "no"))} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
				f.give(workflow.Cleanup, trouble)
				f.put(record("shop"))
				f.pass(time.Minute)
				f.steer("shop", control.Cancel)
				f.sweepFor(30 * time.Minute)
				f.expectReady("shop", cluster.Unknown, target.Cancelled)
				f.expectExecutions(1)
				if f.state("shop").NeedsCleanUp != nil {
					t.Error("it was not tidied")
				}
				f.give(workflow.Cleanup, nil)
				f.steer("shop", control.Run(workflow.Options{}))
				f.pass(time.Second)
				f.expectApplied("shop", 1)
			})
		})
	}
}

func TestARollbackPinsTheLastGoodRevisionUntilReleased(t *testing.T) {
	for name, trouble := range map[string]work{"from a stuck change": blocked, "from a finished one": nil} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
				f.ready("shop")
				good := f.state("shop").Applied
				f.give(workflow.Cleanup, trouble)
				f.set("shop", "image", "bad")
				f.pass(time.Minute)

				f.steer("shop", control.Rollback)
				f.give(workflow.Cleanup, nil)
				f.push("stable", "v2")
				f.set("shop", "image", "better")
				f.sweepFor(5 * time.Minute)
				f.expectApplied("shop", 1)
				if now := f.state("shop").Applied; now.Revision.Snapshot != good.Revision.Snapshot || !now.At.After(good.At) {
					t.Errorf("it is at %+v, want %+v applied anew", now, good)
				}

				f.steer("shop", control.ReleaseRollback)
				f.pass(time.Second)
				f.expectApplied("shop", 3)
			})
		})
	}
}

func TestAParkedRunFreesTheLockAndALaterOneCarriesOn(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		opens := time.Now().Add(time.Hour)
		f.give(workflow.Cleanup, func(ctx context.Context, r *run.Run) (progress.Result, error) {
			if err := r.MarkForCleanUp(ctx); err != nil || !time.Now().Before(opens) {
				return progress.Done("done"), err
			}
			return progress.Result{}, run.Suspend(opens, "OutsideWindow", "the window is shut")
		})
		f.put(record("shop"))
		f.sweepFor(59 * time.Minute)
		f.expectReady("shop", cluster.Unknown, "OutsideWindow")
		f.expectExecutions(1)
		f.sweepFor(3 * time.Minute)
		f.expectApplied("shop", 1)
		if len(f.visitsOf(workflow.Tidy)) > 0 {
			t.Error("the wait for the window undid the roll's progress")
		}
	})
}

func TestOptionsAddUpButConsentDoesNotPassToANewerChannel(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		var seen workflow.Options
		f.give(workflow.Cleanup, func(ctx context.Context, r *run.Run) (progress.Result, error) {
			seen = r.Options()
			return blocked(ctx, r)
		})
		f.steer("shop", control.Run(workflow.Options{ForceRoll: []string{"general"}}))
		f.pass(time.Minute)
		asked := f.state("shop").Request.At
		f.steer("shop", control.Run(workflow.Options{SkipNodes: []string{"node-a"}, AllowPruneAll: true}))
		f.pass(2 * time.Minute)
		if len(seen.ForceRoll) != 1 || len(seen.SkipNodes) != 1 || !seen.AllowPruneAll || !f.state("shop").Request.At.Equal(asked) {
			t.Errorf("the step got %+v, forcing what was launched before %s", seen, f.state("shop").Request.At)
		}
		f.push("stable", "v2")
		f.pass(2 * time.Minute)
		if seen.AllowPruneAll || len(seen.ForceRoll) != 1 {
			t.Errorf("on a newer channel the step got %+v", seen)
		}
	})
}

func TestARunThatGetsNowhereIsCountedAsStalled(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		var metrics strings.Builder
		f.Env.Metrics = &metrics
		f.give(workflow.Cleanup, blocked)
		f.put(record("shop"))
		for _, want := range []string{`"RunsStalled":0`, `"RunsStalled":1`} {
			f.pass(40 * time.Minute)
			metrics.Reset()
			f.must(f.Sweep())
			if !strings.Contains(metrics.String(), want) {
				t.Errorf("the metrics lack %s: %s", want, metrics.String())
			}
		}
	})
}
