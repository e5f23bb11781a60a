package planner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/engine/approval"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Gate lets a run pass whose plan refuses nothing, and needs no approval or has it. Its timeout bounds the wait for stacks that are busy.
// It opens nothing itself: only the plan reaches the cluster, with clients that cannot write.
func (pl Planner) Gate(from workflow.Payload) run.Harness {
	return run.Harness{
		Function: workflow.Plan, Condition: "PlanApproved", Timeout: 3 * time.Hour, Unopened: true,
		// Nobody else would remove the change sets.
		Uninterrupted: from.Reason == cloudformation.ErrAwaited.Error(),
		Do:            func(ctx context.Context, r *run.Run) (progress.Result, error) { return pl.gate(ctx, r, from) },
	}
}

func (pl Planner) gate(ctx context.Context, r *run.Run, from workflow.Payload) (progress.Result, error) {
	result, err := pl.tryPlan(ctx, r, from)
	switch {
	case errors.Is(err, cloudformation.ErrAwaited):
		return progress.Wait("%v", err), nil
	case err != nil:
		return progress.Result{}, err
	case len(result.Busy) > 0:
		return progress.Wait("the plan is made once these stacks have settled: %s", progress.Names(result.Busy)), nil
	case len(result.Refusals) > 0:
		return progress.Result{}, errors.Join(result.Refusals...)
	case !result.Plan.NeedsApproval:
		return progress.Done("none is needed: %s", result.Plan.Summary()), nil
	}

	p, why := result.Plan, ""
	if given := r.State().Review.ApprovalFor(r.Lock().Revision); given != nil {
		approved, err := plan.Load(ctx, r.Env.Blobs, given.Plan.Key)
		if err != nil {
			return progress.Result{}, err
		}
		beyond := p.Beyond(approved)
		if len(beyond) == 0 {
			err := r.Update(ctx, func(known *state.Cluster) {
				if known.Lock.ApprovedPlan = given.Plan.Key; p.Workflow == workflow.Decommission {
					known.NeedsCleanUp = nil // What a roll has left goes with the cluster.
				}
			})
			return progress.Done("plan %s was approved by %s", approved.Digest, given.By), err
		}
		why = fmt.Sprintf(", as it goes beyond the approved %s (%s)", approved.Digest, progress.Names(beyond))
	}
	return progress.Result{}, await(ctx, r, p, why)
}

// tryPlan keeps the plan's change sets in the step's notes. In direct mode waiting is free, and an interrupted command must leave none.
func (pl Planner) tryPlan(ctx context.Context, r *run.Run, from workflow.Payload) (*step.Collector, error) {
	changeSets, notes := &cloudformation.ChangeSets{}, r.Lock().Step.Notes
	if !r.Env.IsDirect() {
		changeSets.Owner = r.ID
		_ = json.Unmarshal(notes, changeSets) // The first try has none.
	}
	result, err := pl.collect(ctx, r.Env, from, options{gate: r, changeSets: changeSets})
	switch {
	case errors.Is(err, cloudformation.ErrAwaited):
		notes, _ = json.Marshal(changeSets) // It has only text and a time.
	case err == nil && notes != nil:
		notes = nil
	default:
		return result, err
	}
	return result, cmp.Or(r.Update(ctx, func(known *state.Cluster) { known.Lock.Step.Notes = notes }), err)
}

func await(ctx context.Context, r *run.Run, p *plan.Plan, why string) error {
	key, err := p.Publish(ctx, r.Env.Store, r.Env.Blobs, r.ID, plan.ForApproval)
	if err != nil {
		return err
	}
	authors, err := approval.Authors(ctx, r.Env.Store, r.Situation, p.Workflow)
	if err != nil {
		return err
	}
	err = r.Update(ctx, func(known *state.Cluster) {
		known.Review.Pending = &state.Proposal{Revision: known.Lock.Revision, Run: r.ID, Key: key, Digest: p.Digest, Summary: p.Summary(), At: p.Made, Authors: authors}
	})
	if err != nil {
		return err
	}
	next := "type `" + approval.Command(p.Alias, p.Digest) + "`"
	if r.Env.Workflows == nil {
		next = "add --approve " + p.Digest
	}
	return run.Suspend(time.Time{}, state.AwaitingApproval, fmt.Sprintf("the plan needs approval%s: %s; %s", why, p.Summary(), next))
}
