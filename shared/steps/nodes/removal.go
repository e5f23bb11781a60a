package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/engine/cleanup"
	"github.com/slipway-dev/slipway/shared/engine/deploy"
	"github.com/slipway-dev/slipway/shared/engine/observe"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

const deletionLimit = 2 * time.Hour

// RemovePools drains each removed pool before it deletes the pool's stack, undoes what rolls have left, and sees that their workloads have recovered.
// As the last step, it also notes what the cluster now runs.
var RemovePools = step.Step{
	Function: workflow.Cleanup, Condition: "OldPoolsRemoved", Long: true,
	States: workflow.States{Task: "Remove old pools", Question: "Old pools gone?", Waiting: "Keep removing"},
	Work: func(in *step.Inputs) step.Work {
		r := &removal{in: in, nodes: roll.OfStacks(in)}
		stages := []step.Stage{{Section: step.RemovalsSection, Tasks: step.For(lifecycle.PoolRemoval), Plan: r.plan, Together: r.remove}}
		if in.Policy.Selects(lifecycle.Cluster) {
			stages = append(stages, step.Stage{Section: step.NodesSection, Plan: r.restore}, step.Bookkeeping(r.countShields))
		}
		stages = append(stages, step.Stage{Tasks: step.For(lifecycle.NodePools, lifecycle.Roll), Plan: r.report},
			step.Stage{Tasks: step.For(lifecycle.NodePools, lifecycle.Roll), Plan: r.awaitHarmed}, observe.Stage(in))
		return step.Work{Stages: stages, Notes: &r.notes, Summary: r.summary}
	},
}

type removal struct {
	in    *step.Inputs
	nodes roll.Session
	notes struct {
		// Emptied are the pools whose nodes are gone, and Deleting times the deletion of their stacks.
		Emptied  []string       `json:"emptied,omitempty"`
		Deleting progress.Clock `json:"deleting,omitzero"`
		// Recovering times the wait for the workloads that rolls have left worse off.
		Recovering progress.Clock `json:"recovering,omitzero"`
	}
}

func (r *removal) summary() string {
	if len(r.notes.Emptied) == 0 {
		return "no pool was removed"
	}
	return fmt.Sprintf("removed %s: %s", progress.Count(len(r.notes.Emptied), "pool"), progress.Names(r.notes.Emptied))
}

func (r *removal) plan(ctx context.Context) (actions []step.Action, _ error) {
	stacks, err := r.in.Stacks.List(ctx, cloudformation.OfRemovedPool(r.in.Cluster))
	if len(stacks) == 0 {
		return nil, err
	}
	slices.SortFunc(stacks, func(a, b cloudformation.Stack) int { return cmp.Compare(a.Name, b.Name) })
	task := roll.Task{Goal: roll.Empty}
	for _, live := range stacks {
		task.Only = append(task.Only, live.Tags[cluster.PoolNameTag])
	}
	outlooks, err := r.nodes.Plan(ctx, task)
	for i, live := range stacks {
		pool := task.Only[i]
		actions = append(actions, outlooks[pool].Before(pool, deploy.Deletion(r.in, live, r.in.Cluster.Owns, "pool "+pool+" has left the record")))
	}
	return actions, err
}

// remove empties the pools as one, so that no pod moves to a node that is about to go.
func (r *removal) remove(ctx context.Context, w step.Writers, actions []step.Action) (progress.Result, error) {
	pools := step.InstancesOf(actions)
	if slices.ContainsFunc(pools, func(pool string) bool { return !slices.Contains(r.notes.Emptied, pool) }) {
		result, err := r.nodes.Advance(ctx, w, roll.Task{Goal: roll.Empty, Only: pools})
		if err != nil || !result.Done {
			result.Reason = "emptying " + progress.Names(pools) + ": " + result.Reason
			return result, err
		}
		r.notes.Emptied = pools
	}
	overall := step.Done
	for _, action := range actions {
		result, err := action.Apply(ctx, w)
		if err != nil {
			return result, err
		}
		if !result.Done && (overall.Done || result.Moving) {
			overall = result
		}
	}
	return r.notes.Deleting.Limit(deletionLimit, "TimedOut", overall)
}

// restore is needed even by a run that replaces no nodes: it may have inherited a surge, or have shrunk a pool.
func (r *removal) restore(context.Context) ([]step.Action, error) {
	if r.in.State().NeedsCleanUp == nil {
		return nil, nil
	}
	return step.One(step.Action{
		Changes: []plan.Change{{Action: plan.Update, Kind: "surge and marks of", Name: "an unfinished roll", Incidental: true, Reason: "they are used or undone"}},
		Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
			return step.Quiet(cleanup.Undo(ctx, r.in, w, true))
		},
	}, nil)
}

func (r *removal) report(context.Context) ([]step.Action, error) {
	return step.One(step.Action{Apply: func(ctx context.Context, _ step.Writers) (progress.Result, error) {
		return step.Done, roll.OfDuties(r.in).WarnOfOutdated(ctx)
	}}, nil)
}

// countShields covers the runs that leave Karpenter's nodes alone, for whatever reason.
func (r *removal) countShields(ctx context.Context, w step.Writers) error {
	if !r.in.State().Shielded {
		return nil
	}
	if err := r.nodes.CountShields(ctx, w); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("looking for shielded nodes")
	}
	return nil
}

// awaitHarmed comes last, as any step of the run may be the cure.
func (r *removal) awaitHarmed(context.Context) ([]step.Action, error) {
	if len(r.in.State().Harmed) == 0 {
		return nil, nil
	}
	return step.One(step.Action{Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
		return r.nodes.AwaitHarmed(ctx, w, &r.notes.Recovering)
	}}, nil)
}
