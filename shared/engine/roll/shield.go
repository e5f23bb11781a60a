package roll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/controlplane"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// A shield keeps Karpenter from replacing a node as soon as it sees a change. It stays until a roll has replaced the node or found
// it up to date, however many runs that takes.

// Karpenter reports some drift only after a while, and asks for the control plane's version every five minutes.
const driftLag, versionLag = 30 * time.Second, 7 * time.Minute

// Shield shields the nodes of the groups that are picked.
func (s Session) Shield(ctx context.Context, w step.Writers, pick func(nodegroup.Group) bool) error {
	groups, err := s.Groups(ctx)
	if groups = slices.DeleteFunc(groups, func(g nodegroup.Group) bool { return !pick(g) }); len(groups) == 0 {
		return err
	}
	nodes, err := s.Nodes(ctx)
	if err != nil {
		return err
	}
	var open []drain.Node
	for _, group := range groups {
		open = append(open, slices.DeleteFunc(nodesOf(group.Instances, nodes), func(node drain.Node) bool { return node.Mark.Shielded })...)
	}
	if err := errors.Join(w.MarkForCleanUp(ctx), s.noteShields(ctx, w, true)); err != nil {
		return err
	}
	return s.remark(ctx, w, open, func(mark drain.Mark) drain.Mark {
		mark.Stage, mark.Shielded = cmp.Or(mark.Stage, drain.Staying), true
		return mark
	})
}

// Unshield is for a cluster whose nodes another tool rolls from now on.
func (s Session) Unshield(ctx context.Context, w step.Writers) error {
	nodes, err := s.Nodes(ctx)
	if err == nil {
		shielded := slices.DeleteFunc(nodes, func(node drain.Node) bool { return node.Mark.Stage != drain.Staying })
		err = s.remark(ctx, w, shielded, func(drain.Mark) drain.Mark { return drain.Mark{} })
	}
	if err != nil {
		return err
	}
	return s.noteShields(ctx, w, false)
}

// CountShields has the cluster's state say whether any is left.
func (s Session) CountShields(ctx context.Context, w step.Writers) error {
	nodes, err := s.Nodes(ctx)
	if err != nil {
		return err
	}
	return s.noteShields(ctx, w, slices.ContainsFunc(nodes, func(node drain.Node) bool { return node.Mark.Shielded && !node.Disrupted }))
}

func (s Session) noteShields(ctx context.Context, w step.Writers, shielded bool) error {
	if s.In.State().Shielded == shielded {
		return nil
	}
	return w.Record(ctx, func(known *state.Footprint) { known.Shielded = shielded })
}

func (s Session) remark(ctx context.Context, w step.Writers, nodes []drain.Node, change func(drain.Mark) drain.Mark) error {
	api, err := s.Reach(w.Clients).Connect(ctx)
	if err != nil {
		return err
	}
	return parallel.Each(parallelNodes, nodes, func(_ int, node drain.Node) error { return api.SetMark(ctx, node, change(node.Mark)) })
}

// idleMark is for a member that the task leaves where it is. Only one that is known to be up to date, or that the Cluster Lifecycle Controller is draining, loses its shield.
func (m *member) idleMark() drain.Mark {
	p := m.group.pool
	switch {
	case !m.mark.Shielded || m.mark.Stage == drain.Delegated && m.node.LabelledDraining():
		return drain.Mark{}
	case p.task.Goal != Replace || m.spared || p.members.any((*member).old):
		return m.mark.Lasting()
	}
	lag := driftLag
	if m.group.FollowsVersion && controlplane.Parse(m.node.Kubelet) < p.task.Skew.EKS {
		lag = versionLag
	}
	if p.now.Sub(p.memory.Began) >= lag {
		return drain.Mark{}
	}
	if !p.doubtful {
		p.doubtful = true
		p.wait(awaited, fmt.Sprintf("pool %s gives Karpenter %s to say whether its nodes have drifted", p.name, progress.Duration(lag)))
	}
	return m.mark.Lasting()
}
