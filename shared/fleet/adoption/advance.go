package adoption

import (
	"context"
	"time"

	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// Advance takes an adoption or a release as far as it can go now, and returns the situation that results.
// A record that is mirrored gets its edit from the mirror, and the stage Returning is the clean-up step's.
func Advance(ctx context.Context, env *deployment.Env, s target.Situation) (target.Situation, error) {
	if s.State.Handover == nil || s.Unreadable != nil || s.Fleet.Frozen(env.Filter) {
		return s, nil //nolint:nilerr // Whoever picks the target reports an unreadable record.
	}
	mirrored, err := registry.Registry{Table: env.Store}.Mirrored(ctx, s.ID, env.ExternalRegistry.URL)
	if err == nil && !mirrored {
		err = editOwnRecord(ctx, env, s)
	}
	if err != nil {
		return s, err
	}
	return moveOn(ctx, env, s, !mirrored)
}

// ConfirmUnblocked ends the release of a mirrored record that the mirror has found without the block.
// Nobody else can tell: the copy lacks a block that is still on its way, or that came with a refused record.
func ConfirmUnblocked(ctx context.Context, env *deployment.Env, id string) error {
	_, err := moveOn(ctx, env, target.Situation{ID: id}, true)
	return err
}

func moveOn(ctx context.Context, env *deployment.Env, s target.Situation, mayEndRelease bool) (target.Situation, error) {
	_, err := state.Items.Update(ctx, env.Store, s.ID, func(known *state.Cluster) (err error) {
		if s, err = target.Around(ctx, env.Store, s.ID, *known); err == nil && s.Unreadable == nil {
			proceed(&s, mayEndRelease, time.Now())
			*known = s.State
		}
		return err
	})
	return s, err
}

func editOwnRecord(ctx context.Context, env *deployment.Env, s target.Situation) error {
	if Needs(&s.Record.Cluster, &s.State, time.Now()) == None {
		return nil
	}
	// The adoption or release that s shows may have ended since, or turned round.
	_, err := registry.Registry{Table: env.Store}.UpdateByState(ctx, s.ID, func(record *cluster.Cluster, known state.Cluster) error {
		Needs(record, &known, time.Now()).Apply(record)
		return nil
	})
	return err
}
