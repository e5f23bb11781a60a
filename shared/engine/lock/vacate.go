package lock

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/account"
	"github.com/slipway-dev/slipway/shared/cloud/accountlock"
	"github.com/slipway-dev/slipway/shared/cloud/document"
	"github.com/slipway-dev/slipway/shared/cloud/memory"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

const timeToVacate = 15 * time.Second

// Vacate gives up the account lock, and must precede Release. A failure is only logged:
// that lock lapses by itself, and this table's next run need not wait even for that.
// A run that has finished first leaves its guards in the account, which is the only way that one falls there.
// It reports whether the failure may pass, and would leave something that no lapse puts right.
func Vacate(ctx context.Context, env *deployment.Env, id, run string, finished bool) (worthRetrying bool) {
	ctx, cancel := context.WithTimeout(ctx, timeToVacate)
	defer cancel()
	essential, err := vacate(ctx, env, id, run, finished)
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Str("cluster", id).Str("run", run).Msg("giving up the account lock")
	}
	return essential && fault.IsTransient(err)
}

func vacate(ctx context.Context, env *deployment.Env, id, run string, finished bool) (essential bool, _ error) {
	known, _, err := state.Items.Get(ctx, env.Store, id)
	if err != nil || known.AccountLock == nil || !known.HeldBy(run) || known.Writing(time.Now()) {
		return finished, err
	}
	place := &cluster.Cluster{InfrastructureAccount: known.AccountLock.Account, Region: known.AccountLock.Region, LocalID: known.AccountLock.LocalID}
	token, shared := known.AccountLock.Token, known.SharedGuards
	// After a decommission, no later run would remove the account lock's object.
	last := finished && known.Lock.Workflow == workflow.Decommission
	guardsDiffer := false
	if finished && known.Lock.AccountLocked {
		conclude(&known, End{}, env.Config, time.Now()) // This copy now has the guards that Release will store.
		guardsDiffer = !known.Guards().Equal(known.LastShared())
	}
	entered, err := account.Enter(ctx, env.AWS, place, env.AssumedRole, run)
	if err != nil {
		return last || guardsDiffer, err
	}
	var unsettled error
	if guardsDiffer {
		if shared, unsettled = settleGuards(ctx, memory.Guards(entered, place), known); fault.IsTransient(unsettled) {
			return true, unsettled // The next try needs the account lock too.
		}
	}
	if err := accountlock.Open(entered, place).Vacate(ctx, token); err != nil && !errors.Is(err, document.ErrNoBucket) {
		return last, err
	}
	_, err = state.Items.Update(ctx, env.Store, id, func(known *state.Cluster) error {
		if known.HeldBy(run) {
			known.AccountLock, known.Lock.AccountLocked, known.SharedGuards = nil, false, shared
		}
		return nil
	})
	return last, errors.Join(err, unsettled)
}

// settleGuards stores those of a concluded run, and returns what the account then has.
func settleGuards(ctx context.Context, object memory.Object[state.Guards], known state.Cluster) (*state.Guards, error) {
	shared, err := object.Change(ctx, func(stored *state.Guards) (state.Guards, error) {
		if stored != nil && !stored.Equal(known.LastShared()) {
			return stored.Raised(known.Guards()), nil // Another has raised one meanwhile, which no plan of this run has lifted.
		}
		return known.Guards(), nil
	})
	if err != nil {
		return known.SharedGuards, err
	}
	return &shared, nil
}
