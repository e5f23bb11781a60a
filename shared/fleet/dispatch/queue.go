package dispatch

import (
	"context"
	"errors"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/capacity"
	"github.com/slipway-dev/slipway/shared/engine/target"
)

// startWithinLimits takes the run's slot before it starts, so that a burst of changes starts no executions only to turn them away.
func startWithinLimits(ctx context.Context, env *deployment.Env, situation target.Situation, aim target.Target) error {
	run := executionName(situation, aim.Revision)
	if err := capacity.TakeOrQueue(ctx, env, &situation.Record.Cluster, run); fault.ReasonOf(err) == capacity.Full {
		return explain(ctx, env, situation, err)
	} else if err != nil {
		return err
	}
	err := start(ctx, env, situation, aim)
	if err != nil {
		err = errors.Join(err, capacity.Free(ctx, env, situation.ID, run))
	}
	return err
}

// Queued starts the clusters that have waited for a slot, as far as there is room.
func Queued(ctx context.Context, env *deployment.Env) error {
	for {
		// One that no longer needs a run leaves its room to the next.
		ids, err := capacity.Dequeue(ctx, env)
		if err = errors.Join(err, each(ctx, env, ids, Cluster)); err != nil || len(ids) == 0 {
			return err
		}
	}
}

func reclaimSlots(ctx context.Context, env *deployment.Env, entries []registry.Entry) error {
	owners := map[string]string{}
	for _, entry := range entries {
		if entry.State.Lock != nil {
			owners[entry.Cluster.ID] = entry.State.Lock.Run
		}
	}
	if err := capacity.Reclaim(ctx, env, owners); err != nil {
		return err
	}
	return Queued(ctx, env)
}
