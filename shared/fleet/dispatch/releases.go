package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/refresh"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// askAgainAfter is how long a check for releases that has failed waits for the next.
const askAgainAfter = time.Hour

// releaseCheck has the account of a cluster with slipway_auto_update asked for newer releases.
var releaseCheck = check{
	name: "releases", input: workflow.Input{CheckReleases: true},
	started: func(known *state.Cluster) *time.Time { return &known.Releases.AskedAt },
	due: func(s target.Situation, filter deployment.Filter, now time.Time) bool {
		known := s.State
		overdue := now.Sub(known.Releases.CheckedAt) >= refresh.CheckEvery && now.Sub(known.Releases.AskedAt) >= askAgainAfter
		return known.Review.Settings.AutoUpdate.Any() && overdue && s.Unreadable == nil && filter.Allows(&s.Record.Cluster) && !s.Decommissioning() && !s.Fleet.Stopped(filter)
	},
}

// mayClimb reports whether a cluster may be ready for the next step of its upgrade. The end of a rollout has the whole fleet looked at anyway.
func mayClimb(s target.Situation) bool {
	return inService(s) && s.State.Climbing() && s.State.Lock == nil && !s.State.Unfinished && s.Newest.Quiet()
}

func refreshUnasked(ctx context.Context, env *deployment.Env, fleet []target.Situation) error {
	if !slices.ContainsFunc(fleet, func(s target.Situation) bool { return refresh.Concerns(&s.State) }) {
		return nil
	}
	return refresh.Unasked(ctx, env)
}
