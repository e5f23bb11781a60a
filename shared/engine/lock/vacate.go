package lock

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/account"
	"github.com/slipway-dev/slipway/shared/cloud/accountlock"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
)

const timeToVacate = 15 * time.Second

// Vacate gives up the account lock, and must precede Release. A failure is only logged:
// that lock lapses by itself, and this table's next run need not wait even for that.
// It reports whether the failure is one that may pass.
func Vacate(ctx context.Context, env *deployment.Env, id, run string) (worthRetrying bool) {
	ctx, cancel := context.WithTimeout(ctx, timeToVacate)
	defer cancel()
	err := vacate(ctx, env, id, run)
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Str("cluster", id).Str("run", run).Msg("giving up the account lock")
	}
	return fault.IsTransient(err)
}

func vacate(ctx context.Context, env *deployment.Env, id, run string) error {
	known, _, err := state.Items.Get(ctx, env.Store, id)
	if err != nil || known.AccountLock == nil || !known.HeldBy(run) || known.Writing(time.Now()) {
		return err
	}
	place := &cluster.Cluster{InfrastructureAccount: known.AccountLock.Account, Region: known.AccountLock.Region, LocalID: known.AccountLock.LocalID}
	entered, err := account.Enter(ctx, env.AWS, place, env.AssumedRole, run)
	if err != nil {
		return err
	}
	if err := accountlock.Open(entered, place).Vacate(ctx, known.AccountLock.Token); err != nil && !errors.Is(err, accountlock.ErrNoBucket) {
		return err
	}
	_, err = state.Items.Update(ctx, env.Store, id, func(known *state.Cluster) error {
		if known.HeldBy(run) {
			known.AccountLock, known.Lock.AccountLocked = nil, false
		}
		return nil
	})
	return err
}
