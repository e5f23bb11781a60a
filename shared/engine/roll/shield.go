package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// Shield keeps an autoscaler from replacing a pool's nodes as soon as it sees a change. Each stays shielded
// until a roll has replaced it or found it up to date, however many runs that takes.
func (s Session) Shield(ctx context.Context, w step.Writers, pool string) error {
	groups, err := s.Groups(ctx)
	if err != nil {
		return err
	}
	nodes, err := s.Nodes(ctx)
	if err != nil {
		return err
	}
	api, err := s.Reach(w.Clients).Connect(ctx)
	if err = errors.Join(err, w.MarkForCleanUp(ctx)); err != nil {
		return err
	}
	var unmarked []drain.Node
	for _, group := range slices.DeleteFunc(groups, func(g nodegroup.Group) bool { return g.Pool != pool }) {
		unmarked = append(unmarked, slices.DeleteFunc(nodesOf(group.Instances, nodes), func(node drain.Node) bool { return node.Mark.Stage != "" })...)
	}
	return parallel.Each(parallelNodes, unmarked, func(_ int, node drain.Node) error {
		return api.SetMark(ctx, node, drain.Mark{Stage: drain.Staying, Shielded: true})
	})
}

// Shielded lists the cluster's nodes that Slipway keeps from Karpenter.
func (s Session) Shielded(ctx context.Context) ([]drain.Node, error) {
	nodes, err := s.Nodes(ctx)
	return slices.DeleteFunc(nodes, func(node drain.Node) bool { return !node.Shielded || node.Disrupted }), err
}

// DescribeShields says which nodes are shielded, and how to end that. It is empty if none is.
func (s Session) DescribeShields(ctx context.Context) (string, error) {
	nodes, err := s.Shielded(ctx)
	if len(nodes) == 0 {
		return "", err
	}
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return fmt.Sprintf("Karpenter is kept from replacing %s (%s) that a roll has left. To leave that to Karpenter and not to a run, type `kubectl annotate nodes -l %s %s-`",
		progress.Count(len(nodes), "node"), progress.Names(names), drain.ShieldedLabel, drain.ShieldAnnotation), err
}

// WarnOfShields puts that in the cluster's status. It fails no run, as the shields do no harm.
func (s Session) WarnOfShields(ctx context.Context) {
	if !s.In.State().Karpenter {
		return
	}
	if shields, err := s.DescribeShields(ctx); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("looking for shielded nodes")
	} else if shields != "" {
		s.In.Warn(ctx, "%s", shields)
	}
}

// Unshield is for a cluster whose nodes another tool rolls from now on.
func (s Session) Unshield(ctx context.Context, w step.Writers) error {
	nodes, err := s.Shielded(ctx)
	if len(nodes) == 0 {
		return err
	}
	api, err := s.Reach(w.Clients).Connect(ctx)
	if err != nil {
		return err
	}
	return parallel.Each(parallelNodes, nodes, func(_ int, node drain.Node) error { return api.SetMark(ctx, node, drain.Mark{}) })
}
