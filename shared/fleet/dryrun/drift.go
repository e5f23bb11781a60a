package dryrun

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/planner"
	"github.com/slipway-dev/slipway/shared/fleet/dispatch"
	"github.com/slipway-dev/slipway/shared/fleet/drift"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// DetectionRest is how long a scheduled check leaves CloudFormation to its detections. One that a person has started comes back sooner.
const DetectionRest = time.Minute

// turnSeconds lets the checks of a whole account take their turns at a shared stack before they give up.
const turnSeconds = 15

func checkDrift(ctx context.Context, pl planner.Planner, env *deployment.Env, input workflow.Input, name string, last outcome) (outcome, error) {
	if pl.Detections = last.Detections; pl.Detections == nil {
		pl.Detections = cloudformation.NewDetections()
		drift.Observe(ctx, env, input.Cluster, name)
	}
	p, revision, err := pl.Preview(ctx, env, workflow.Provision, name, input)
	if errors.Is(err, cloudformation.ErrAwaited) {
		return awaitingChangeSets(pl, input.Cluster, name), nil
	} else if err != nil {
		return outcome{}, err
	}
	if pl.Detections.Awaited() {
		seconds := int(DetectionRest.Seconds())
		if pl.Detections.Contended() {
			seconds = turnSeconds
		}
		if !input.IfDue {
			seconds = min(2*last.WaitSeconds+1, seconds)
		}
		return outcome{
			Format: workflow.Format, Cluster: input.Cluster, Run: name, Summary: "CloudFormation is comparing the stacks with their resources",
			Outcome: workflow.Wait, WaitSeconds: seconds, Detections: pl.Detections,
		}, nil
	}
	if err := drift.Report(ctx, env, name, revision, p); err != nil {
		return outcome{}, err
	}
	if err := dispatch.CheckEnded(ctx, env, p.Cluster, name); err != nil {
		// The check's result stands, and the sweep reclaims the slot.
		zerolog.Ctx(ctx).Error().Err(err).Str("cluster", p.Cluster).Str("run", name).Msg("looking for more work")
	}
	return outcomeOf(p, name), nil
}
