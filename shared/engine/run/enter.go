package run

import (
	"context"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

var errLockLost = fault.New(fault.KindLockLost, "LockLost", "this run no longer holds the cluster's lock: start a new one")

// entry has an outcome if the step must not run now.
type entry struct {
	outcome workflow.Outcome
	result  progress.Result
}

// enter takes the lease. Every invocation checks the lock for itself, because a redrive skips begin.
func (r *Run) enter(ctx context.Context) (entry, error) {
	var refusal entry
	known, err := state.Items.Update(ctx, r.table, r.clusterID, func(known *state.Cluster) error {
		refusal = entry{}
		if !known.HeldBy(r.ID) {
			return errLockLost
		}
		around := r.around
		if known.Lock.Step.Function == r.step.Function {
			around = r.aroundExactly // However long reads lag, a step that repeats learns the truth.
		}
		situation, err := around(ctx, *known)
		if err != nil {
			return err
		}
		r.Situation = situation

		now := time.Now()
		if outcome, ending := r.interruption(situation); outcome != "" {
			known.Lock.Ending = ending
			refusal = entry{outcome, progress.Wait("%s", ending.Message)}
			return nil
		}
		if lease := known.Lease; lease != nil && now.Before(lease.Until) {
			refusal = entry{workflow.Wait, progress.Wait("an earlier invocation may be writing to the cluster until %s", lease.Until.Format(time.TimeOnly))}
			return nil
		}
		r.lease = newLease(now)
		known.Lease = r.lease
		if !r.step.Final {
			known.Lock.Ending, known.Lock.Condition = nil, r.step.Condition
		}
		if known.Lock.Step.Function != r.step.Function {
			known.Lock.Step = state.Step{Function: r.step.Function, Since: now.UTC()}
			known.Lock.Visit(r.step.Function, r.step.Condition, now)
		}
		return nil
	})
	r.remember(known)
	return refusal, err
}

// around reads the rest of the situation. A run that provisions from a pin only asks whether to go on, which it asks again
// before each disruption. So it makes do with reads that may lag, unless they show anything but that.
func (r *Run) around(ctx context.Context, known state.Cluster) (target.Situation, error) {
	if held := known.Lock; held.Workflow == workflow.Provision && held.Pin != "" && !r.step.Final && r.step.Function != workflow.Begin {
		situation, err := target.Around(store.Lagging(ctx), r.Env.Store, r.clusterID, known)
		if err != nil {
			return situation, err
		}
		if next, err := situation.Pick(r.Env.Filter); err == nil && next.Workflow == held.Workflow && next.Revision == held.Revision {
			return situation, nil
		}
	}
	return r.aroundExactly(ctx, known)
}

func (r *Run) aroundExactly(ctx context.Context, known state.Cluster) (target.Situation, error) {
	return target.Around(ctx, r.Env.Store, r.clusterID, known)
}

// interruption says how the run must end, if it must. A record that has become invalid or has gone
// ends nothing: no successor could take over, and the pinned inputs are still sound.
func (r *Run) interruption(situation target.Situation) (workflow.Outcome, *state.Ending) {
	if r.step.Final || r.step.Uninterrupted {
		return "", nil
	}
	lock := situation.State.Lock
	next, err := situation.Pick(r.Env.Filter)
	// Begin is what notes a run's duties. A valid successor takes over at once, unless a rollback keeps the revision as it is.
	if withdrawal := situation.Withdrawal(); withdrawal != nil && r.step.Function != workflow.Begin && lock.Workflow == workflow.Provision && (err != nil || next.Revision == lock.Revision) {
		return workflow.Stop, &state.Ending{Reason: target.DutyWithdrawn, Message: withdrawal.Error()}
	}
	switch {
	case err == nil && situation.Expedited() && !lock.Expedited && lock.Review.Window != "" && situation.State.RequiredApproval().Asked():
		return workflow.Yield, &state.Ending{Reason: "Superseded", Message: "the rollout has been expedited past the maintenance window, which needs approval"}
	case err == nil && next.Workflow == lock.Workflow && next.Revision == lock.Revision:
		return "", nil
	case err == nil:
		return workflow.Yield, &state.Ending{Reason: "Superseded", Message: fmt.Sprintf("a newer revision takes over, to %s", next.Workflow)}
	case fault.Classify(err).Kind == fault.KindRefused, lock.Pin == "" && !lock.Rollback, lock.Workflow == workflow.Decommission:
		return workflow.Stop, &state.Ending{Reason: fault.ReasonOf(err), Message: r.forPeople(err.Error())}
	case situation.State.Paused != nil:
		return workflow.Stop, &state.Ending{Reason: target.Paused, Message: "the cluster was paused"}
	case situation.State.Cancelled != nil && *situation.State.Cancelled == lock.Revision:
		return workflow.Stop, &state.Ending{Reason: target.Cancelled, Message: "the run was cancelled"}
	default:
		return "", nil
	}
}
