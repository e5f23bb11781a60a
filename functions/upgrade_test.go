package functions_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/engine/control"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/fleet/rollout"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

func TestARolloutTakesBackEveryClusterButThoseThatItUpgraded(t *testing.T) {
	inSmallFleet(t, func(t *testing.T, f *fleet) {
		// From the third snapshot on, test-a goes to the next version.
		f.give(workflow.Stacks, func(ctx context.Context, r *run.Run) (progress.Result, error) {
			version := "1.34"
			if r.Situation.Alias() == "test-a" && r.Situation.Head.Version >= "v3" {
				version = "1.35"
			}
			return progress.Done("done"), r.Update(ctx, func(known *state.Cluster) { known.ReachKubernetes(version) })
		})
		f.push("stable", "v2")
		f.pass(time.Hour)

		for _, version := range []string{"v3", "v4"} {
			f.push("stable", version)
			f.pass(15 * time.Minute)
			f.expectVersions("test-a=" + version + " test-b=" + version)
			f.commandRollout(rollout.Abort, rollout.Options{Rollback: true})
			f.sweepFor(time.Hour)
			f.expectRollout(rollout.RolledBack, "the snapshot stays on 1 upgraded cluster")
			f.expectVersions("test-a=" + version + " test-b=v2 prod-a=v2")
			if kept := f.rollout().Waves[0].Clusters[0]; kept.State != "upgraded" || !strings.Contains(kept.Note, "from Kubernetes 1.34 to 1.35") {
				t.Errorf("the trial cluster is reported as %+v", kept)
			}
			// Only the first of the two lies across the upgrade.
			_, err := control.Apply(t.Context(), f.Env, record("test-a").ID, control.Rollback)
			if refused := fault.ReasonOf(err) == "AcrossUpgrade"; refused != (version == "v3") {
				t.Errorf("rolling back from %s by hand: %v", version, err)
			}
		}
	})
}

func TestAPauseThatHasJustComeHoldsAChangeThatCannotBeCalledBack(t *testing.T) {
	inSmallFleet(t, func(t *testing.T, f *fleet) {
		var cleared []bool
		f.give(workflow.Stacks, func(ctx context.Context, r *run.Run) (progress.Result, error) {
			if len(cleared) == 0 {
				if _, err := control.Apply(ctx, f.Env, r.Situation.ID, control.Pause("wait")); err != nil {
					return progress.Result{}, err
				}
			}
			change := step.Step{Work: func(*step.Inputs) step.Work {
				return step.Stages(step.Stage{Plan: func(context.Context) ([]step.Action, error) {
					return step.One(step.Action{Disrupts: step.Disruption{What: "the change"}}, nil)
				}})
			}}
			r.Cluster, r.Pin = &r.Situation.Record.Cluster, &run.Pin{Record: r.Situation.Record.Cluster}
			result, err := change.Harness().Do(ctx, r)
			cleared = append(cleared, result.Done)
			return result, err
		})
		f.set("test-a", "size", "larger")
		f.pass(time.Minute)
		f.steer("test-a", control.Resume)
		f.pass(time.Minute)
		if !slices.Equal(cleared, []bool{false, true}) {
			t.Errorf("before and after the resume it was cleared as %v", cleared)
		}
	})
}
