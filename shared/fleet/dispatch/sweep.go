package dispatch

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/capacity"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/engine/lock"
	"github.com/slipway-dev/slipway/shared/engine/notify"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/refresh"
	"github.com/slipway-dev/slipway/shared/fleet/rollout"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// stalledAfter is how long a run may get no further before people are told.
const stalledAfter = time.Hour

// sweepEvent comes from EventBridge. Only a change of an execution's status has these details.
type sweepEvent struct {
	Detail struct {
		Execution string `json:"executionArn"`
		Input     string `json:"input"`
	} `json:"detail"`
}

// SweepHandler recovers what events miss: on a schedule for the whole fleet, and for one cluster when its execution ends badly.
func SweepHandler(env *deployment.Env) invoke.Handler {
	return invoke.JSON(env, func(ctx context.Context, in sweepEvent) (struct{}, error) {
		if in.Detail.Execution == "" {
			return struct{}{}, sweep(ctx, env)
		}
		return struct{}{}, afterExecution(ctx, env, in)
	})
}

func afterExecution(ctx context.Context, env *deployment.Env, in sweepEvent) error {
	var input workflow.Input
	_ = json.Unmarshal([]byte(in.Detail.Input), &input) // With such input, the execution never took a lock.
	if input.Cluster == "" {
		return nil
	}
	id, err := registry.Registry{Table: env.Store}.Resolve(ctx, input.Cluster)
	if errors.Is(err, registry.ErrNotFound) {
		id = input.Cluster
	} else if err != nil {
		return err
	}
	if input.CheckDrift || input.CheckReleases {
		return CheckEnded(ctx, env, id, workflow.NameOf(in.Detail.Execution))
	}
	known, _, err := state.Items.Get(ctx, env.Store, id)
	// One that failed before taking the lock waits for the schedule. Starting another at once could loop without end.
	if err != nil || known.Lock == nil || known.Lock.Execution != in.Detail.Execution {
		return err
	}
	// The event may be late, and the execution redriven since, so its status is asked for again.
	if free, err := lock.ReleaseDead(ctx, env, id, *known.Lock); err != nil || !free {
		return err
	}
	return Cluster(ctx, env, id)
}

// sweep is the scheduled work: catching up, archiving the audit log, and the metrics.
func sweep(ctx context.Context, env *deployment.Env) error {
	logged, logErr := env.AuditLog().Unsealed(ctx)
	found, err := takeSurvey(ctx, env, logged)
	if err != nil {
		return errors.Join(logErr, err)
	}
	agendaErr := found.store(ctx, env.Store)
	if err = errors.Join(logErr, catchUp(ctx, env, found.fleet, found.unreadable)); found.whole {
		err = errors.Join(err, refreshUnasked(ctx, env, found.fleet), indexAccounts(ctx, env, found.fleet))
	} else if slices.ContainsFunc(found.fleet, mayClimb) {
		err = errors.Join(err, refresh.Unasked(ctx, env))
	}
	// Entries are sealed only once an agenda has taken note of them. After a conflict, that is left to the other sweep or the next.
	if agendaErr == nil {
		err = errors.Join(err, logged.Seal(ctx))
	} else if !errors.Is(agendaErr, store.ErrConflict) {
		err = errors.Join(err, agendaErr)
	}
	metrics := found.metrics()
	if err == nil {
		metrics[notify.Sweeps] = 1
	}
	notify.Measure(env, metrics)
	return err
}

func indexAccounts(ctx context.Context, env *deployment.Env, fleet []target.Situation) error {
	records := make([]registry.Record, len(fleet))
	for i, s := range fleet {
		records[i] = s.Written
	}
	return registry.Registry{Table: env.Store}.IndexAccounts(ctx, records)
}

// catchUp does all that an event should have done, and what is due at a time:
// it frees the locks of dead runs, starts missed runs and retries, and gives the room that is left to checks.
func catchUp(ctx context.Context, env *deployment.Env, fleet []target.Situation, unreadable []registry.Unreadable) error {
	reclaimErr := reclaimSlots(ctx, env, fleet)
	waiting, queueErr := capacity.Waiting(ctx, env)
	var ids []string
	for _, s := range fleet {
		leftToQueue := waiting[s.ID] && runDue(s, env.Filter)
		if s.State.Lock != nil || inService(s) && !leftToQueue && needsVisit(ctx, env, s, time.Now()) {
			ids = append(ids, s.ID)
		}
	}
	for _, item := range unreadable {
		ids = append(ids, item.ID)
	}
	return errors.Join(reclaimErr, queueErr, each(ctx, env, ids, visit), rollout.EnsureAll(ctx, env), startChecks(ctx, env, fleet))
}

func inService(s target.Situation) bool {
	return s.State.Lifecycle(s.Written.Cluster.LifecycleStatus) != cluster.Decommissioned || s.State.Lock != nil
}

func (s survey) metrics() map[notify.Metric]float64 {
	metrics := map[notify.Metric]float64{
		notify.Clusters: float64(s.Clusters), notify.ClustersFailing: float64(len(s.unreadable) + len(s.Failing)), notify.RunsActive: 0, notify.RunsStalled: 0,
	}
	for _, one := range s.fleet {
		if held := one.State.Lock; held != nil {
			metrics[notify.RunsActive]++
			if stalled(*held) {
				metrics[notify.RunsStalled]++
			}
		}
	}
	return metrics
}

// A run that waits for a person or a maintenance window has ended, so any long wait here is an unintended one.
func stalled(held state.Lock) bool { return time.Since(held.MovedAt) > stalledAfter }

func visit(ctx context.Context, env *deployment.Env, id string) error {
	situation, err := target.Load(ctx, env.Store, id)
	if err != nil {
		return err
	}
	return attend(ctx, env, situation, time.Now())
}

func attend(ctx context.Context, env *deployment.Env, situation target.Situation, now time.Time) error {
	return errors.Join(advance(ctx, env, situation, now), announceSupport(ctx, env, situation, now))
}

func advance(ctx context.Context, env *deployment.Env, situation target.Situation, now time.Time) error {
	id, held := situation.ID, situation.State.Lock
	if held == nil {
		return from(ctx, env, situation, now)
	}
	free, err := lock.ReleaseDead(ctx, env, id, *held)
	switch {
	case err != nil:
		return err
	case free:
		return Cluster(ctx, env, id)
	case !stalled(*held) || held.Stalled:
		return nil
	}
	blocker, _ := situation.State.Status.Conditions.Get(cluster.ReadyCondition)
	notify.Stall(ctx, env, id, situation.Alias(), *held, blocker.Message)
	_, err = state.Items.Update(ctx, env.Store, id, func(known *state.Cluster) error {
		if known.HeldBy(held.Run) {
			known.Lock.Stalled = true
		}
		return nil
	})
	return err
}
