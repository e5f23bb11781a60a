package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/approval"
	"github.com/slipway-dev/slipway/shared/engine/capacity"
	"github.com/slipway-dev/slipway/shared/engine/history"
	"github.com/slipway-dev/slipway/shared/engine/notify"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

const (
	cleanUpAgainAfter = 10 * time.Minute
	visibleAfter      = 5 * time.Minute
)

// End is how a run ended.
type End struct {
	// Early is nil if the run reached its last step.
	Early *state.Ending
	// CleanedUp says that the clean-up step has run.
	CleanedUp bool
}

// Release records a run's result and frees its lock. It does nothing if the run does not hold the lock.
// The lease stays, as an invocation may still be running.
func Release(ctx context.Context, env *deployment.Env, id, run string, end func(state.Lock) End) error {
	before, _, err := state.Items.Get(ctx, env.Store, id)
	if err != nil {
		return err
	}
	if !before.HeldBy(run) {
		return capacity.Free(ctx, env, id, run)
	}
	// People are told first: a crash in between then repeats the news instead of losing it.
	if held := *before.Lock; !held.CleanUpOnly {
		record, _, _ := registry.Records.Get(store.Lagging(ctx), env.Store, id) // The ID will do for a name.
		notify.Ended(ctx, env, id, cmp.Or(record.Cluster.Alias, id), held, end(held).Early)
	}
	result := history.Ended(&before, end(*before.Lock).Early, time.Now())
	if err := errors.Join(history.Record(ctx, env.Store, id, result), approval.NoteRun(ctx, env.Store, id, &before, result)); err != nil {
		// A gap in the history is no reason to keep the lock.
		zerolog.Ctx(ctx).Error().Err(err).Str("cluster", id).Str("run", run).Msg("adding the run to the history")
	}
	_, err = audit.Update(ctx, env.Store, state.Items, id, func(known *state.Cluster) (entry *audit.Entry, _ error) {
		if known.HeldBy(run) {
			entry = ended(id, known, result)
			conclude(known, end(*known.Lock), env.Config, time.Now().UTC())
		}
		return entry, nil
	})
	if err != nil {
		return err
	}
	return capacity.Free(ctx, env, id, run)
}

// ReleaseDead frees the lock of an execution that ended without doing so, and counts that as a failure.
// It reports whether the cluster is free.
func ReleaseDead(ctx context.Context, env *deployment.Env, id string, held state.Lock) (bool, error) {
	status, err := env.Workflows.Ended(ctx, held.Execution)
	// Step Functions may not show an execution that has only just started.
	if err != nil || status == "" || status == deployment.Missing && time.Since(held.StartedAt) < visibleAfter {
		return false, err
	}
	return true, Release(ctx, env, id, held.Run, func(held state.Lock) End {
		message := fmt.Sprintf("execution %s ended as %s before the run was finished", held.Run, status)
		if held.Ending != nil {
			message += ", after: " + held.Ending.Message
		}
		return End{Early: &state.Ending{Reason: "ExecutionEnded", Message: message, Failed: true}, CleanedUp: held.CleanUpOnly}
	})
}

func conclude(known *state.Cluster, end End, config deployment.Config, now time.Time) {
	held := *known.Lock
	if known.NeedsCleanUp != nil && end.CleanedUp {
		known.NeedsCleanUp.RetryAt = now.Add(cleanUpAgainAfter)
	}
	if known.Handover.At(state.Returning) && end.CleanedUp {
		known.Handover.Until = now.Add(config.RetryDelay(1))
	}
	switch {
	case held.CleanUpOnly:
	case end.Early == nil && held.Undo:
		undone(known, now)
	case end.Early == nil && held.Workflow == workflow.Decommission:
		decommissioned(known, now)
	case end.Early == nil && held.Phases != nil:
		partlyProvisioned(known, now)
	case end.Early == nil:
		provisioned(known, now)
	case end.Early.Failed:
		failures := 1
		if known.Delay != nil && known.Delay.Revision == held.Revision {
			failures += known.Delay.Failures
		}
		known.Delay = &state.Delay{Revision: held.Revision, Until: now.Add(config.RetryDelay(failures)), Failures: failures}
		known.Status.AddProblem(end.Early.Message)
		condemn(known, end.Early)
		known.Close(cluster.False, end.Early.Reason, end.Early.Message, now)
	default:
		if !end.Early.ResumeAt.IsZero() {
			known.Delay = &state.Delay{Revision: held.Revision, Until: end.Early.ResumeAt}
			if known.NeedsCleanUp != nil {
				known.NeedsCleanUp.RetryAt = end.Early.ResumeAt
			}
		}
		known.Close(cluster.Unknown, end.Early.Reason, end.Early.Message, now)
	}
	known.WarnOfShields()
	known.Lock = nil
}

func provisioned(known *state.Cluster, now time.Time) {
	held := known.Lock
	if known.Applied != nil && !known.Applied.Revision.SameInputs(held.Revision) && !held.Rollback {
		known.Previous = known.Applied
	}
	known.Applied = &state.Applied{Revision: held.Revision, Pin: held.Pin, Version: held.Version, Kubernetes: known.Kubernetes, Started: held.StartedAt, At: now, Commit: held.Commit, Published: held.Published}
	// A rollback is no decision to lift the guard.
	known.Protected = held.Protected || known.Protected && held.Rollback
	known.SecretMarks = held.SecretMarks
	known.Releases.Settle()
	overrides := known.Request.Options.LifecycleOverrides
	succeeded(known, cluster.Ready, held.Version)
	known.SettleReview(now)
	known.Close(cluster.True, "Provisioned", "", now)
	if held.Again {
		known.Request.Options.LifecycleOverrides = overrides
		known.Ask(known.Request.Options, held.Revision, now)
	}
}

func decommissioned(known *state.Cluster, now time.Time) {
	known.Applied, known.Previous, known.Rollback, known.Lifecycles, known.Kubernetes = nil, nil, nil, "", ""
	if known.Attachment != nil {
		known.Attachment, known.Footprint = nil, state.Footprint{}
	}
	known.Observed, known.Unpruned, known.Unhealthy, known.Shielded = state.Observed{}, nil, nil, false
	known.SecretMarks, known.Releases, known.Stepwise = nil, state.Releases{}, state.Stepwise{}
	succeeded(known, cluster.Decommissioned, "")
	known.SettleReview(now)
	// The last step's message lists what was kept.
	last, _ := known.Status.Conditions.Get(known.Lock.Condition)
	known.Close(cluster.False, target.Retired, last.Message, now)
}

func succeeded(known *state.Cluster, reached cluster.Lifecycle, version string) {
	status := &known.Status
	if status.CurrentVersion != version {
		status.LastVersion = status.CurrentVersion
	}
	status.CurrentVersion, status.NextVersion, status.Problems = version, "", nil
	known.Reached, known.Unfinished, known.Attempt = reached, false, nil
	known.Launch, known.NeedsCleanUp, known.Delay, known.Cancelled = nil, nil, nil, nil
	if known.Request.Serial == known.Lock.Revision.Request {
		known.Request.Options = workflow.Options{}
	}
}

// condemn makes a teardown the target after a first launch that asked for one. Trouble that passes, a
// crash and a stopped execution say nothing about the cluster, so the launch is retried after those.
func condemn(known *state.Cluster, failure *state.Ending) {
	if held := known.Lock; held.UndoOnFailure && failure.Lasting && known.Attempt != nil && known.Applied == nil && !known.Protected {
		known.Attempt.Failure, known.Attempt.Revision = failure, held.Revision
	}
}

// undone leaves the cluster failed, with the launch's own cause. That revision is not tried again unasked: it would only be undone again.
func undone(known *state.Cluster, now time.Time) {
	attempt := known.Attempt
	known.Attempt, known.Launch, known.NeedsCleanUp, known.Cancelled, known.Status.NextVersion = nil, nil, nil, nil, ""
	known.Delay = &state.Delay{Revision: attempt.Revision, Failures: 1, Final: true}
	known.SettleReview(now)
	last, _ := known.Status.Conditions.Get(known.Lock.Condition)
	known.Close(cluster.False, attempt.Failure.Reason, fmt.Sprintf("%s. The launch was undone, and starts again when the cluster changes or you ask for a run: %s",
		attempt.Failure.Message, last.Message), now)
}
