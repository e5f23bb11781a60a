// Package dryrun is the function that plans: for a dry run, for a drift check, and at the gate where a run waits for approval.
// It also runs the doctor.
package dryrun

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/planner"
	"github.com/slipway-dev/slipway/shared/fleet/freeze"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// changeSetSeconds is how long the workflow waits before a plan is tried again.
const changeSetSeconds = 3

// Handler tells the two calls apart: only an execution that took no lock names itself.
func Handler(pl planner.Planner) func(*deployment.Env) invoke.Handler {
	return func(env *deployment.Env) invoke.Handler {
		return invoke.JSON(env, func(ctx context.Context, in request) (any, error) {
			if in.Execution == "" {
				return pl.Gate(in.Payload).Invoke(ctx, env, in.Payload)
			}
			out, err := dryRun(ctx, pl, env, in)
			out.Outcome = cmp.Or(out.Outcome, workflow.Done)
			return out, err
		})
	}
}

type request struct {
	workflow.Request
	// State is what this function returned last, if the workflow has waited since.
	State outcome `json:"state"`
}

// outcome is a dry run's output. The plan itself may be of any size, so it is fetched from the registry.
type outcome struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	Run     string `json:"run"`
	Digest  string `json:"digest,omitempty"`
	Summary string `json:"summary"`

	Outcome workflow.Outcome `json:"outcome"`
	// These are for a plan or a drift check that waits.
	WaitSeconds int                        `json:"waitSeconds,omitempty"`
	Detections  *cloudformation.Detections `json:"detections,omitempty"`
	ChangeSets  *cloudformation.ChangeSets `json:"changeSets,omitempty"`
}

func outcomeOf(p *plan.Plan, run string) outcome {
	return outcome{Format: workflow.Format, Cluster: p.Cluster, Run: run, Digest: p.Digest, Summary: p.Summary()}
}

func awaitingChangeSets(pl planner.Planner, id, run string) outcome {
	return outcome{
		Format: workflow.Format, Cluster: id, Run: run, Summary: cloudformation.ErrAwaited.Error(),
		Outcome: workflow.Wait, WaitSeconds: changeSetSeconds, Detections: pl.Detections, ChangeSets: pl.ChangeSets,
	}
}

func dryRun(ctx context.Context, pl planner.Planner, env *deployment.Env, in request) (outcome, error) {
	input, err := workflow.ReadInput(in.Input)
	if err != nil {
		return outcome{}, err
	}
	if input.Cluster, err = (registry.Registry{Table: env.Store}).Resolve(ctx, input.Cluster); err != nil {
		return outcome{}, err
	}
	if input.Doctor {
		return diagnoseAndStore(ctx, pl, env, input.Cluster, in.Execution)
	}
	name := workflow.NameOf(in.Execution)
	if input.CheckReleases {
		return checkReleases(ctx, pl, env, input.Cluster, name)
	}
	if !env.IsDirect() {
		pl.ChangeSets = cmp.Or(in.State.ChangeSets, &cloudformation.ChangeSets{})
		pl.ChangeSets.Owner = name
	}
	if input.CheckDrift {
		return checkDrift(ctx, pl, env, input, name, in.State)
	}
	p, revision, err := pl.Preview(ctx, env, in.Workflow, name, input)
	if errors.Is(err, cloudformation.ErrAwaited) {
		return awaitingChangeSets(pl, input.Cluster, name), nil
	} else if err != nil {
		return outcome{}, err
	}
	out := outcomeOf(p, name)
	_, err = p.Publish(ctx, env.Store, env.Blobs, name, plan.ForDryRun)
	if err == nil && input.After == "" && reflect.ValueOf(input.Options).IsZero() {
		err = freeze.Note(ctx, env, input.Cluster, freeze.Preview{Workflow: in.Workflow, Revision: revision, Run: name})
	}
	if err != nil || len(p.Problems) == 0 {
		return out, err
	}
	return out, fault.Invalid("WouldFail", "a run would fail: %s", p.Problems[0])
}
