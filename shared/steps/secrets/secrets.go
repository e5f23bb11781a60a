// Package secrets makes, renews and rotates the secrets that a channel declares, and gives them up when the cluster goes.
package secrets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/base/suggest"
	"github.com/slipway-dev/slipway/shared/cloud/secretsmanager"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/keyring"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Step is done when every declared secret is in Secrets Manager, and no certificate is due.
var Step = step.Step{
	Function: workflow.GenerateSecrets, Condition: "SecretsGenerated", Timeout: 30 * time.Minute,
	States:   workflow.States{Task: "Generate secrets", Question: "Secrets ready?", Waiting: "Wait for more secrets"},
	Optional: "secrets", Needed: needed, Check: check,
	Work: func(in *step.Inputs) step.Work {
		return step.Stages(stage(func(ctx context.Context) ([]step.Action, error) { return planSecrets(ctx, in) }))
	},
}

func stage(planner func(context.Context) ([]step.Action, error)) step.Stage {
	return step.Stage{Section: step.Section{Name: "secrets", Title: "Generated secrets"}, Tasks: step.For(lifecycle.Secrets), Subject: "generated secrets", Plan: planner}
}

func needed(ctx context.Context, in *step.Inputs) (bool, error) {
	declared, err := in.Renderer.DeclaredSecrets(ctx)
	known := in.State().Secrets
	return !in.Policy.Ignores(lifecycle.Secrets) && (len(declared.Secrets) > 0 || known.Access != nil || !known.RenewAt.IsZero()), err
}

// check refuses before the run's first write what the step would refuse.
func check(ctx context.Context, in *step.Inputs, journal step.Journal) error {
	declared, err := in.Renderer.DeclaredSecrets(ctx)
	if err != nil {
		return err
	}
	for _, name := range in.Rotation().Names {
		if d, found := declared.Find(name); !found {
			err = fault.Invalid("BadInput", "the channel declares no secret %.64q: %s", name, suggest.Hint(name, declared.Names()))
		} else if d.Type == keyring.CA {
			err = keyring.CannotRotate(name)
		}
	}
	if err != nil {
		// Left in the request, it would fail every retry too.
		return errors.Join(err, journal.EndRotation(ctx))
	}
	if !in.Policy.Ignores(lifecycle.Secrets) {
		_, err = in.Vault.Preview(ctx, declared, in.Rotation())
	}
	return err
}

func planSecrets(ctx context.Context, in *step.Inputs) ([]step.Action, error) {
	declared, err := in.Renderer.DeclaredSecrets(ctx)
	if err != nil {
		return nil, err
	}
	// That a secret is someone else's says more than that its value is strange.
	retags := map[string]bool{}
	var refusal error
	for _, d := range declared.Secrets {
		if refusal == nil {
			retags[d.Name], refusal = in.Vault.NeedsClaim(ctx, d)
		}
	}
	outcomes, err := in.Vault.Preview(ctx, declared, in.Rotation())
	if err != nil {
		return nil, cmp.Or(refusal, err)
	}
	action := step.Action{
		Refusal: refusal,
		Finding: func(context.Context) (lifecycle.Finding, error) { return secretsmanager.Finding(outcomes), nil },
		Apply:   func(ctx context.Context, w step.Writers) (progress.Result, error) { return generate(ctx, in, w) },
	}
	for _, outcome := range outcomes {
		if outcome.Warning != "" {
			action.Warnings = append(action.Warnings, outcome.Warning)
		}
		change := plan.Change{Action: plan.Update, Kind: string(outcome.Type), Name: outcome.Name, Reason: outcome.Reason}
		switch {
		case outcome.Restored:
			change.Reason = "it is scheduled for deletion, and is restored with its earlier value"
		case outcome.Action == keyring.Generate:
			change.Action = plan.Create
		case outcome.Action == keyring.Rotate:
			change.Action, change.Destructive = plan.Replace, true
		case outcome.Action == keyring.Renew:
		case retags[outcome.Name]:
			change.Reason, change.Incidental = "its tags are to say that this cluster holds it, and whether it is retained", true
		default:
			action.Unchanged++
			continue
		}
		action.Changes = append(action.Changes, change)
	}
	return step.One(action, err)
}

// Release is the teardown's stage. It comes when nothing is left that could need them.
func Release(in *step.Inputs) step.Stage {
	return step.Stage{Parts: func(context.Context) ([]step.Stage, error) {
		return []step.Stage{
			stage(func(ctx context.Context) ([]step.Action, error) { return planRelease(ctx, in) }),
			step.Bookkeeping(func(ctx context.Context, w step.Writers) error {
				return w.Record(ctx, func(known *state.Footprint) {
					known.Secrets, known.Services, known.ServiceJobs = state.Secrets{}, nil, false
				})
			}),
		}, nil
	}}
}

func planRelease(ctx context.Context, in *step.Inputs) ([]step.Action, error) {
	if stays, err := in.StackStays(ctx, in.Cluster.LocalID); stays || err != nil {
		return step.One(step.Keeping("generated secrets", "the main stack stays"), err)
	}
	released, err := in.Vault.PreviewRelease(ctx)
	action := step.Action{Apply: release}
	add := func(change plan.Change, names []string) {
		for _, change.Name = range names {
			action.Changes = append(action.Changes, change)
		}
	}
	add(plan.Change{Action: plan.Delete, Kind: "secret", Reason: "after a recovery window", Destructive: true}, released.Deleted)
	add(plan.Change{Action: plan.Keep, Kind: "secret", Reason: "it is marked retain"}, released.Retained)
	add(plan.Change{Action: plan.Keep, Kind: "secret", Reason: "other clusters hold it"}, released.Shared)
	add(plan.Change{Action: plan.Delete, Kind: "cluster's tag on secret", Incidental: true}, released.Leaving)
	return step.One(action, err)
}

func release(ctx context.Context, w step.Writers) (progress.Result, error) {
	released, err := w.Vault.Release(ctx)
	var parts []string
	keep := func(why string, names []string) {
		if len(names) > 0 {
			parts = append(parts, fmt.Sprintf("kept %s (%s): %s", progress.Count(len(names), "secret"), why, progress.Names(names)))
		}
	}
	keep("marked retain", released.Retained)
	keep("other clusters hold them", released.Shared)
	if deleted := len(released.Deleted); deleted > 0 {
		parts = append(parts, fmt.Sprintf("%s can be restored for %d days", progress.Count(deleted, "deleted secret"), secretsmanager.RecoveryDays))
	}
	return progress.Done("%s", strings.Join(parts, "; ")), err
}
