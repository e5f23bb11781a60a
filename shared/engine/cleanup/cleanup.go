// Package cleanup undoes what a run that ends early has left: surges, suspended processes, protection and marks, but for the shields against Karpenter.
// It also hands a cluster back that is being released.
package cleanup

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/eks"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/karpenter"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Harness reaches the cluster through the inputs of the run that made the temporary changes. No plan or lifecycle stands in its way.
var Harness = run.Harness{Function: workflow.Tidy, Unopened: true, Final: true, Timeout: time.Hour, Do: cleanUpUnlessTaken}

// cleanUpUnlessTaken leaves it for a later run while another writer or a hold has the cluster.
func cleanUpUnlessTaken(ctx context.Context, r *run.Run) (progress.Result, error) {
	result, err := cleanUp(ctx, r)
	if run.IsSuspended(err) {
		return progress.Done("%v", err), nil
	}
	return result, err
}

func cleanUp(ctx context.Context, r *run.Run) (progress.Result, error) {
	needsCleanUp, lock := r.State().NeedsCleanUp, r.Lock()
	next, hold := r.Situation.Pick(r.Env.Filter)
	switch {
	case r.State().Handover.At(state.Returning):
		return release(ctx, r)
	case needsCleanUp == nil:
		return progress.Done("nothing to undo"), nil
	case lock.Ending != nil && !lock.Ending.ResumeAt.IsZero():
		return progress.Done("a later run carries on"), nil
	case hold == nil && (next.Revision != lock.Revision || next.Workflow != lock.Workflow) && r.Situation.Due(next, time.Now()):
		return progress.Done("a newer revision takes over what is half done"), nil
	}
	return undo(ctx, r)
}

func undo(ctx context.Context, r *run.Run) (progress.Result, error) {
	if err := r.OpenUnrendered(ctx, r.State().NeedsCleanUp.Pin); err != nil {
		return progress.Result{}, err
	}
	if r.Cluster.Attached() {
		if _, err := eks.Find(ctx, r.AWS, r.Cluster); errors.Is(err, eks.ErrMissing) {
			return progress.Done("the cluster is gone"), r.Update(ctx, func(known *state.Cluster) { known.NeedsCleanUp = nil })
		}
	}
	if err := r.LockAccount(ctx); err != nil {
		return progress.Result{}, err
	}
	// Whoever pauses or blocks a cluster wants its pods left where they are.
	_, hold := r.Situation.Pick(r.Env.Filter)
	reason := fault.ReasonOf(hold)
	return Undo(ctx, step.InputsOf(r), step.WritersOf(r), reason != target.Paused && reason != target.Blocked && reason != target.Observed)
}

// Undo puts back what rolls have changed for a time, in every kind of pool. Unless it may evict, it keeps
// the surge nodes that carry pods, and the cluster then still needs a clean-up.
func Undo(ctx context.Context, in *step.Inputs, w step.Writers, mayEvict bool) (progress.Result, error) {
	// Trouble with Karpenter's objects must not keep the groups' surge in place.
	var trouble error
	if in.State().Karpenter {
		pools := Karpenter(in, func(kind *karpenter.Kind) { kind.Unlisted = true })
		if _, _, trouble = pools.Restore(ctx, w, false); trouble == nil {
			trouble = pools.CountShields(ctx, w)
		}
	}
	// The duty for another tool's groups may have been withdrawn since they were changed.
	nodes := roll.OfAll(in)
	anchored, err := nodes.KeepTargets(ctx, w)
	trouble = errors.Join(trouble, err)
	recalled, err := nodes.RecallBudgets(ctx, w)
	trouble = errors.Join(trouble, err)
	result, settled, err := nodes.Restore(ctx, w, mayEvict)
	switch {
	case err != nil || !result.Done:
		return result, err
	case trouble == nil && !anchored.Done:
		return anchored, nil
	case trouble != nil || !settled || !recalled:
		return result, trouble
	}
	// Letting a cluster go must find nothing of a roll.
	if in.Cluster.Attached() {
		api, err := w.Kube(ctx)
		if err == nil {
			err = drain.DropPlaceholderClass(ctx, api)
		}
		if err != nil {
			return result, err
		}
	}
	return result, w.Record(ctx, func(known *state.Footprint) { known.NeedsCleanUp = nil })
}
