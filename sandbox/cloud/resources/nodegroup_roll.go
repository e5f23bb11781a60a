package resources

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway-dev/slipway/sandbox/cloud/eks"
	"github.com/slipway-dev/slipway/sandbox/cloud/scaling"
)

// EKS's patience, which on AWS is minutes, in looks that are a transition apart.
const (
	joinLooks     = 300
	evictionLooks = 75
	deletionLooks = 25
)

// Nodes is what EKS does inside a cluster. It names nodes by their instances.
type Nodes interface {
	AwaitAPIServer(ctx context.Context) error
	Joined(ctx context.Context, instance string) bool
	Cordon(ctx context.Context, instance string, cordon bool) error
	// Evict asks once for each pod to leave, and says how many were there.
	Evict(ctx context.Context, instance string) (pods int, err error)
}

func eksFailure(code, message, instance string) error {
	return eks.Failure{Code: code, Message: message, Instance: instance}
}

func (n NodeGroups) awaitNodes(ctx context.Context, group eks.NodeGroup) error {
	if err := (groups{n.Scaling}).stabilise(ctx, group.Group); err != nil {
		return eksFailure("NodeCreationFailure", err.Error(), "")
	}
	for look := 0; ; look++ {
		nodes, members := n.Nodes(group.Cluster), n.Scaling.Members(group.Group)
		i := slices.IndexFunc(members, func(m scaling.Member) bool { return nodes != nil && !nodes.Joined(ctx, m.ID) })
		switch {
		case i < 0:
			return nil
		case look == joinLooks:
			return eksFailure("NodeCreationFailure", "Instances failed to join the kubernetes cluster", members[i].ID)
		}
		if err := pause(ctx, n.Transition); err != nil {
			return err
		}
	}
}

// replace adds one node before it drains one.
func (n NodeGroups) replace(ctx context.Context, group eks.NodeGroup, old []scaling.Member, force bool) error {
	for i, member := range old {
		had := n.Scaling.Members(group.Group)
		if err := n.Scaling.Surge(group.Group); err != nil {
			return err
		}
		err := n.awaitNodes(ctx, group)
		if err == nil {
			n.cordon(ctx, group, true, old[i:]...)
			if !n.drain(ctx, group, evictionLooks, member) && !force {
				err = eksFailure("PodEvictionFailure", "Reached max retries while trying to evict pods from nodes in node group "+group.Name, member.ID)
			}
		}
		if err != nil {
			n.cordon(ctx, group, false, old[i:]...)
			return cmp.Or(n.giveUpSurge(ctx, group, had), err)
		}
		if err := n.Scaling.EndSurge(group.Group, member.ID); err != nil {
			return err
		}
	}
	return nil
}

func (n NodeGroups) giveUpSurge(ctx context.Context, group eks.NodeGroup, had []scaling.Member) error {
	for _, member := range n.Scaling.Members(group.Group) {
		if !slices.ContainsFunc(had, func(m scaling.Member) bool { return m.ID == member.ID }) {
			n.drainBriefly(ctx, group, member)
			return n.Scaling.EndSurge(group.Group, member.ID)
		}
	}
	return n.Scaling.EndSurge(group.Group, "")
}

// drainBriefly precedes a termination that no disruption budget can stop.
func (n NodeGroups) drainBriefly(ctx context.Context, group eks.NodeGroup, members ...scaling.Member) {
	n.cordon(ctx, group, true, members...)
	n.drain(ctx, group, deletionLooks, members...)
}

func (n NodeGroups) cordon(ctx context.Context, group eks.NodeGroup, cordon bool, members ...scaling.Member) {
	if nodes := n.Nodes(group.Cluster); nodes != nil {
		for _, member := range members {
			_ = nodes.Cordon(ctx, member.ID, cordon) // The drain that follows shows whether it matters.
		}
	}
}

// drain reports whether the nodes are empty. It gives up after so many looks at which no pod has left.
func (n NodeGroups) drain(ctx context.Context, group eks.NodeGroup, patience int, members ...scaling.Member) bool {
	for looks, before := 0, 0; looks < patience; looks++ {
		nodes, left := n.Nodes(group.Cluster), 0
		if nodes == nil {
			return true
		}
		for _, member := range members {
			pods, err := nodes.Evict(ctx, member.ID)
			if left += pods; err != nil {
				left++
			}
		}
		if left == 0 || pause(ctx, n.Transition) != nil {
			return left == 0
		}
		if left < before {
			looks = 0
		}
		before = left
	}
	return false
}
