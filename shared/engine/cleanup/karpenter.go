package cleanup

import (
	"context"

	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/karpenter"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

// Karpenter is the session for Karpenter's pools. Configure says which NodePools it is for, and how to judge them.
func Karpenter(in *step.Inputs, configure func(*karpenter.Kind)) roll.Session {
	return roll.Session{In: in, Autoscaler: "karpenter", Reach: func(c step.Clients) roll.World {
		kind := karpenter.New(c.AWS, in.Cluster, c.KubeConfig)
		configure(kind)
		return roll.WorldOf(c, in.Cluster, nodegroup.Kinds{kind})
	}}
}

// ShieldFromUpgrade must precede a new version of the control plane, for which Karpenter would replace nodes by its own rules.
// It leaves out the pools that no later run would roll.
func ShieldFromUpgrade(ctx context.Context, in *step.Inputs, w step.Writers) error {
	if !in.State().Karpenter {
		return nil
	}
	snapshot, err := channel.Open(ctx, in.Blobs, in.Pin.Snapshot)
	if err != nil || !karpenter.Enabled(in.Cluster, snapshot) {
		return err
	}
	usual := lifecycle.Policy{Overrides: in.Settings.Lifecycles, Scope: in.Policy.Scope}
	return Karpenter(in, func(kind *karpenter.Kind) { kind.Unlisted, kind.OnlyApplied = true, true }).Shield(ctx, w, func(g nodegroup.Group) bool {
		return g.FollowsVersion && usual.Of(lifecycle.KarpenterPools, g.Pool).Writes() && usual.Of(lifecycle.Roll, g.Pool).Writes()
	})
}
