package dryrun

import (
	"context"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/lock"
	"github.com/slipway-dev/slipway/shared/engine/planner"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/doctor"
	"github.com/slipway-dev/slipway/shared/model/diagnosis"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Diagnose runs the doctor. It is this function's work because a plan reaches all that the steps do.
func Diagnose(ctx context.Context, pl planner.Planner, env *deployment.Env, id, name string) (diagnosis.Diagnosis, error) {
	situation, err := target.Load(ctx, env.Store, id)
	if err != nil {
		return diagnosis.Diagnosis{}, err
	}
	return doctor.Examine(ctx, env, situation, name, func(ctx context.Context) error {
		_, err := pl.Rehearse(ctx, planner.Shadow(env), situation, lock.Claim{Workflow: workflow.Provision, Execution: name})
		return err
	}), nil
}

func diagnoseAndStore(ctx context.Context, pl planner.Planner, env *deployment.Env, id, execution string) (outcome, error) {
	name := workflow.NameOf(execution)
	found, err := Diagnose(ctx, pl, env, id, name)
	if found.Execution = execution; err == nil {
		err = found.Store(ctx, env.Store)
	}
	if failures := found.Failures(); err == nil && len(failures) > 0 {
		err = fault.Invalid("Unhealthy", "these checks failed: %s; `slipway doctor %s` gives the remedies", strings.Join(failures, ", "), found.Alias)
	}
	return outcome{Format: workflow.Format, Cluster: id, Run: name, Summary: "no check failed"}, err
}
