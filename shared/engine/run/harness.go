// Package run carries out one invocation of a step: it checks the lock, takes a lease, opens the
// pinned inputs, and records the result. Package step says what happens in between.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/cloud/kube"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/window"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Harness is what surrounds the work of one function of a workflow.
type Harness struct {
	Function workflow.Function
	// Condition is the type of the step's condition in the cluster's status.
	Condition string
	// Timeout fails the run if the step is not done so long after it first ran.
	// A step without one must keep deadlines of its own.
	Timeout time.Duration
	// Long says that the step's loop lives in the child workflow, and so may go on for days.
	Long bool
	// Unopened skips Run.Open, and Run.LockAccount, for a step that makes or chooses the pin.
	Unopened bool
	// Final runs the step even though the run is ending.
	Final bool
	// Uninterrupted leaves it to the next step to notice a newer revision, a pause or a cancel.
	Uninterrupted bool

	// Do must be safe to repeat, and to kill at any instruction. It should return within about a minute.
	Do func(ctx context.Context, r *Run) (progress.Result, error)
}

// Handler is the step as a Lambda.
func (s Harness) Handler(env *deployment.Env) invoke.Handler {
	return invoke.JSON(env, func(ctx context.Context, in workflow.Payload) (workflow.Payload, error) {
		return s.Answer(ctx, env, in)
	})
}

// Answer is Invoke for a workflow. The child finishes its round of polls although the step has ended, and gets that ending again.
func (s Harness) Answer(ctx context.Context, env *deployment.Env, in workflow.Payload) (workflow.Payload, error) {
	if s.Long && in.Step == s.Function && in.Outcome != workflow.Wait && in.Outcome != workflow.More {
		return in, nil
	}
	return s.Invoke(ctx, env, in)
}

// Invoke runs the step once, and returns the payload for the next state.
func (s Harness) Invoke(ctx context.Context, env *deployment.Env, in workflow.Payload) (workflow.Payload, error) {
	if in.Format > workflow.Format {
		return in, fault.Invalid("NewerFormat", "the payload has format %d, and this release reads up to %d", in.Format, workflow.Format)
	}
	r := &Run{ID: in.Run, Env: env, table: store.Remembering(env.Store), Masker: &secret.Masker{}, step: s, clusterID: in.Cluster, needs: workflow.Needs{}, interrupted: make(chan struct{})}
	log := env.Logger(r.Masker.Writer).With().Str("cluster", in.Cluster).Str("run", in.Run).Str("step", string(s.Function)).Logger()
	ctx = log.WithContext(ctx)

	entry, err := r.enter(ctx)
	switch {
	case err != nil:
		return in, err
	case entry.outcome != "":
		return r.payload(in, entry.outcome, entry.result), nil
	}

	result, err := r.whileLeased(ctx, func(ctx context.Context) (progress.Result, error) {
		defer r.close()
		if !s.Unopened {
			if err := r.Open(ctx, r.Lock().Pin); err != nil {
				return progress.Result{}, err
			}
		}
		if !s.Unopened && r.writes() {
			if err := r.LockAccount(ctx); err != nil {
				return progress.Result{}, err
			}
		}
		return s.Do(ctx, r)
	})
	result.Reason = r.forPeople(result.Reason)
	if err == nil && !result.Done && s.Timeout > 0 && time.Since(r.Lock().Step.Since) > s.Timeout {
		err = fault.Failed("TimedOut", "%s did not finish within %s: %s", s.Function, progress.Duration(s.Timeout), result.Reason)
	}

	whole := err
	outcome, err := r.leave(ctx, result, err)
	if err != nil {
		// The status has room for only so much.
		log.Error().Str("error", r.Masker.Text(cmp.Or(whole, err).Error())).Msg("step failed")
		return in, err
	}
	out := r.payload(in, outcome, result)
	log.Info().Str("outcome", string(out.Outcome)).Msg(out.Reason)
	return out, nil
}

// Suspend is what a step returns to end the run and free the lock, until a later run carries on.
// Nothing is cleaned up meanwhile, unless the cluster is paused or cancelled.
func Suspend(until time.Time, reason, message string) error {
	return &suspension{state.Ending{Reason: reason, Message: message, ResumeAt: until.UTC()}}
}

// IsSuspended reports whether err came from Suspend.
func IsSuspended(err error) bool {
	_, ok := errors.AsType[*suspension](err)
	return ok
}

type suspension struct{ ending state.Ending }

func (p *suspension) Error() string { return p.ending.Message }

const longestMessage = 3000

// forPeople makes text fit to store and show.
func (r *Run) forPeople(text string) string {
	return fault.Shorten(fault.Printable(r.Masker.Text(text)), longestMessage)
}

// typed classifies err, and cuts its chain so that no unmasked text can travel on.
func (r *Run) typed(err error) *fault.Error {
	typed := kube.Classify(err)
	typed.Err = errors.New(r.forPeople(err.Error()))
	return typed
}

// OutsideWindow suspends the run until the maintenance window opens.
func OutsideWindow(waiting string, maintenance window.Window, opens time.Time) error {
	return Suspend(opens, "OutsideWindow", fmt.Sprintf("%s; the maintenance window %s opens at %s", waiting, maintenance, opens.UTC().Format(time.RFC3339)))
}
