package cleanup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/karpenter"
	"github.com/slipway-dev/slipway/shared/engine/deliver"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/state"
)

const budgetPerSet = 20 * time.Second

// release makes a cluster fit for CLM. No condition reports on this step, so what holds it up goes into the handover.
func release(ctx context.Context, r *run.Run) (progress.Result, error) {
	result, err := handBack(ctx, r)
	problem := result.Reason
	if err != nil {
		problem = fmt.Sprintf("%v; to let CLM in regardless, type `slipway release %s --force`", err, r.Situation.Alias())
	}
	return result, errors.Join(err, r.Update(ctx, func(known *state.Cluster) {
		switch {
		case !known.Handover.At(state.Returning):
		case err == nil && result.Done:
			known.Handover = &state.Handover{Stage: state.Unblocking}
		default:
			known.Handover.Problem = fault.Shorten(fault.Printable(r.Masker.Text(problem)), 1000)
		}
	}))
}

func handBack(ctx context.Context, r *run.Run) (progress.Result, error) {
	if r.State().NeedsCleanUp != nil {
		if result, err := undo(ctx, r); err != nil || !result.Done {
			return result, err
		}
		if r.State().NeedsCleanUp != nil {
			return progress.Result{}, fault.Failed("Untidy", "nodes that a roll has added cannot be removed yet")
		}
	} else if err := openRecord(ctx, r); err != nil {
		return progress.Result{}, err
	}
	if r.State().Karpenter || r.State().Shielded {
		if err := roll.OfStacks(step.InputsOf(r)).Unshield(ctx, step.WritersOf(r)); err != nil {
			return progress.Result{}, err
		}
	}
	config, err := r.KubeConfig(ctx)
	if err != nil {
		return progress.Result{}, err
	}
	for _, set := range []string{deliver.SetName, karpenter.SetName} {
		done, err := applier.HandBack(ctx, config, set, applier.Options{Budget: budgetPerSet})
		for _, id := range done.TooLarge {
			r.Warn(ctx, id.String()+" is too large for kubectl's annotation, so client-side apply cannot manage it")
		}
		if err != nil || done.Left > 0 {
			return progress.Moving("%s to go", progress.Count(done.Left, "object")), err
		}
	}
	return progress.Done("all objects are kubectl's again"), nil
}

// openRecord reads no channel, since a broken one may be the very reason for the release.
func openRecord(ctx context.Context, r *run.Run) error {
	if r.Situation.Unreadable != nil {
		return r.Situation.Unreadable
	}
	pin := &run.Pin{Record: r.Situation.Record.Cluster}
	if err := r.Enter(ctx, &pin.Record); err != nil {
		return err
	}
	if err := r.Use(ctx, pin, nil, nil); err != nil {
		return err
	}
	return r.LockAccount(ctx)
}
