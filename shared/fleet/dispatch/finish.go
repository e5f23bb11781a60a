package dispatch

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/engine/lock"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

const longestCause = 1000

// FinishHandler is the last step of both workflows, on every path that took the lock.
// It records how the run ended, frees the lock, and starts the next run if one is due.
func FinishHandler(env *deployment.Env) invoke.Handler {
	return invoke.JSON(env, func(ctx context.Context, in workflow.Payload) (workflow.Payload, error) {
		env, out := env.Remembering(), in
		out.Step = workflow.Finish
		if in.Error != nil {
			out.Error = innermost(*in.Error)
		}
		// The clean-up step's own result says nothing about the run. Only the last step's "done" is a success.
		finished := in.Error == nil && in.Outcome == workflow.Done && in.Step != workflow.Tidy
		if !finished && in.Outcome != workflow.Yield {
			out.Outcome = workflow.Stop
		}
		if lock.Vacate(ctx, env, in.Cluster, in.Run, finished) {
			return out, fault.Transient("Unavailable", "the guards or the account lock in the cluster's account could not be updated")
		}
		// Vacate has just read the state.
		err := lock.Release(store.AsSeen(ctx), env, in.Cluster, in.Run, func(held state.Lock) lock.End {
			if finished {
				return lock.End{}
			}
			early := endingOf(held, out.Error)
			out.Reason = fault.Shorten(early.Message, longestCause/2)
			return lock.End{Early: early, CleanedUp: in.Outcome != workflow.Yield}
		})
		if err != nil || env.Workflows == nil {
			return out, err
		}
		if err := errors.Join(afterRelease(ctx, env, in.Cluster), Queued(ctx, env, in.Cluster)); err != nil {
			// This run's result stands, and the sweep starts the next.
			zerolog.Ctx(ctx).Error().Err(err).Str("cluster", in.Cluster).Str("run", in.Run).Msg("looking for more work")
		}
		return out, nil
	})
}

// afterRelease is Cluster with the state that has just been written. Whoever changes that later finds the lock free, and dispatches.
func afterRelease(ctx context.Context, env *deployment.Env, id string) error {
	known, _, err := state.Items.Get(store.AsSeen(ctx), env.Store, id)
	if err != nil {
		return err
	}
	situation, err := target.Around(ctx, env.Store, id, known)
	if err != nil {
		return err
	}
	return from(ctx, env, situation, time.Now())
}

// endingOf prefers what the step recorded. A function that crashed or timed out has recorded nothing.
func endingOf(held state.Lock, caught *workflow.Caught) *state.Ending {
	switch {
	case caught != nil && (held.Ending == nil || !held.Ending.Failed):
		return &state.Ending{Reason: "StepCrashed", Message: caught.Cause, Failed: true}
	case held.Ending != nil:
		return held.Ending
	default:
		return &state.Ending{Reason: "Stopped", Message: "the run only had to clean up"}
	}
}

// innermost digs a step's own error out of the JSON that Lambda and child executions wrap around it.
func innermost(caught workflow.Caught) *workflow.Caught {
	for {
		var inner struct{ Error, Cause, Status, ErrorMessage string }
		if json.Unmarshal([]byte(caught.Cause), &inner) != nil {
			break
		}
		switch {
		case inner.ErrorMessage != "":
			caught.Cause = inner.ErrorMessage
		case inner.Error != "":
			caught = workflow.Caught{Error: inner.Error, Cause: inner.Cause}
			continue
		case inner.Status != "":
			caught.Cause = "the child execution ended as " + inner.Status
		}
		break
	}
	// A Fail state may not use the names that Step Functions keeps for itself.
	if !strings.HasPrefix(caught.Error, "Slipway.") {
		caught = workflow.Caught{Error: string(fault.KindFailed), Cause: caught.Error + ": " + caught.Cause}
	}
	caught.Cause = fault.Shorten(fault.Printable(caught.Cause), longestCause)
	return &caught
}
