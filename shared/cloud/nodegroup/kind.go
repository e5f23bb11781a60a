package nodegroup

import (
	"context"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
)

// Kind is one kind of pool. It only says what there is and how to change it. Trial nodes, surge,
// budgets, windows and deadlines are the roll's, and the same for all kinds.
type Kind interface {
	// Groups returns those of this kind that belong to the cluster's pools, by name.
	Groups(ctx context.Context) ([]Group, error)
	// LaunchFailure says why the group's latest launch failed, or "" if it did not.
	LaunchFailure(ctx context.Context, group string) (string, error)
	// Foresee says what an update of the pool's stack does to one of the groups. It may amend the update to keep the group's size.
	Foresee(group Group, update *cloudformation.Decision) Effect
	// Declared returns what the group's stack has it launch. If that is not what it launches, the request is for Restore.
	Declared(ctx context.Context, group Group, stack cloudformation.Declared) (_ Spec, request any, _ error)
	// Restore gives a group these limits, which must have room for its nodes, and sends the request if there is one.
	Restore(ctx context.Context, group Group, limits Limits, request any) error
}

// Stackless is the part of a Kind whose groups no stack makes.
type Stackless struct{}

// Foresee implements Kind.
func (Stackless) Foresee(Group, *cloudformation.Decision) Effect { return Effect{} }

// Declared implements Kind.
func (Stackless) Declared(_ context.Context, group Group, _ cloudformation.Declared) (Spec, any, error) {
	return group.Launches, nil, nil
}

// Restore implements Kind.
func (Stackless) Restore(context.Context, Group, Limits, any) error { return nil }

// Effect is what a stack's update does to a group. The zero value is nothing.
type Effect struct {
	// Refusal is set if the update would end nodes without a drain, or fail halfway.
	Refusal error
	// Max is the group's new maximum. What is above it must be drained first.
	Max *int
	// Replaces says why the provider replaces all the nodes, and Destructive that this cannot be undone or overrides budgets.
	Replaces    string
	Destructive bool
	// After, if set, returns the group as a roll will find it, given what CloudFormation says of the update.
	After func(cloudformation.Preview) Group
}

// Terminator ends instances.
type Terminator interface {
	// Terminate ends an instance. Unless shrink is set, its group may launch another.
	Terminate(ctx context.Context, instance string, shrink bool) error
}

// Scaler changes a group whose size Slipway can set, so that new nodes come before old ones go.
type Scaler interface {
	Terminator
	// Resize changes only what differs. It returns ErrBusy if the group no longer has the size from.
	Resize(ctx context.Context, group string, from, to Size) error
	// SetTag and DeleteTag change the group's own tags.
	SetTag(ctx context.Context, group, key string, tag Tag) error
	DeleteTag(ctx context.Context, group, key string) error
	SuspendRebalance(ctx context.Context, group string, suspend bool) error
	// Protect turns scale-in protection on or off.
	Protect(ctx context.Context, group string, instances []string, protect bool) error
}

// Autoscaler changes a group in which a controller launches nodes for the pods that wait.
type Autoscaler interface {
	Terminator
	// SetClosed keeps the group from launching, or lets it again.
	SetClosed(ctx context.Context, group string, closed bool) error
	// SetSpare has a Fixed group keep one node more, or no longer.
	SetSpare(ctx context.Context, group string, spare bool) error
}

// Balancers are the load balancers that send traffic to instances.
type Balancers interface {
	// OwnedBalancers returns the instance target groups and classic load balancers that the cluster's controllers made.
	OwnedBalancers(ctx context.Context) ([]Balancer, error)
	// Targets maps the instances that a balancer knows to their state. One that is gone has none.
	Targets(ctx context.Context, balancer Balancer) (map[string]TargetState, error)
	// Register adds an instance to a balancer, or starts to take it out.
	Register(ctx context.Context, balancer Balancer, instance string, register bool) error
}

// Kinds are several, seen as one.
type Kinds []Kind

// Groups returns those of every kind.
func (kinds Kinds) Groups(ctx context.Context) (all []Group, _ error) {
	for _, kind := range kinds {
		groups, err := kind.Groups(ctx)
		if err != nil {
			return nil, err
		}
		for _, group := range groups {
			group.Kind = kind
			all = append(all, group)
		}
	}
	return all, nil
}

// ProviderRolls reports whether Slipway only ever reads the group.
func (g *Group) ProviderRolls() bool { return g.Scaler == nil && g.Autoscaler == nil }

// IDs lists those of instances.
func IDs(instances []Instance) (ids []string) {
	for _, instance := range instances {
		ids = append(ids, instance.ID)
	}
	return ids
}

// Unforeseeable refuses an update of which there is no telling whether it ends the group's nodes.
func Unforeseeable(group Group, why string) error {
	return fault.Refused("UpdateUnforeseeable", "pool %s: the update may end nodes of group %s without a drain, as %s: write that out in the pool's stack.yaml", group.Pool, group.Name, why)
}
