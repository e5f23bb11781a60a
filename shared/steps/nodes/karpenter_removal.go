package nodes

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/karpenter"
	"github.com/slipway-dev/slipway/shared/engine/cleanup"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

func (k *karpenterPools) planRemoval(ctx context.Context) (actions []step.Action, _ error) {
	kind, session := k.kind(k.in.Clients), cleanup.Karpenter(k.in, k.configure(true))
	unwanted, remarks, err := kind.Unwanted(ctx)
	if err != nil {
		return nil, err
	}
	for _, remark := range append(remarks, k.unreachableNodes(ctx)...) {
		k.in.Warn(ctx, "%s", remark)
	}
	if len(unwanted) == 0 {
		return nil, nil
	}
	task := roll.Task{Goal: roll.Empty}
	for _, object := range unwanted {
		if object.IsNodePool() {
			task.Only = append(task.Only, object.Name)
		}
	}
	k.unwantedPools = task.Only
	outlooks, err := session.Plan(ctx, task)
	if err != nil {
		return nil, err
	}
	nodes, err := session.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	goes := map[string]bool{}
	for _, object := range unwanted {
		action := step.Action{
			Instances: []string{object.Name},
			Changes:   []plan.Change{{Action: plan.Delete, Group: object.ID().Group, Kind: object.Kind, Name: object.Name, Destructive: true, Reason: "its pool has left the record"}},
			Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
				return progress.Done("%s", object.ID()), k.kind(w.Clients).Remove(ctx, object)
			},
		}
		outlook, strangers := outlooks[object.Name], karpenter.Strangers(object.Name, nodes)
		switch {
		case !object.IsNodePool() && slices.ContainsFunc(kind.Users(object), func(user string) bool { return !goes[user] }):
			continue
		case !object.IsNodePool():
		case outlook.Nodes == nil && !outlook.Skipped && len(strangers) > 0:
			k.in.Warn(ctx, "pool %s has left the record and stays: %s cannot be drained, as no instance has the cluster's owner tag. Tag the instances, or delete the NodePool",
				object.Name, progress.Names(strangers))
			continue
		case outlook.Skipped:
			// The pool stays for the skipped node, and loses its others.
			if action.Changes[0].Kind, action.Changes[0].Group, action.Apply = "nodes of pool", "", nil; outlook.Nodes == nil {
				action.Changes = nil
			}
			action = outlook.Before(object.Name, action)
		default:
			action, goes[object.Name] = outlook.Before(object.Name, action), k.in.Policy.Of(lifecycle.PoolRemoval, object.Name).Writes()
		}
		actions = append(actions, action)
	}
	return actions, nil
}

// unreachableNodes remarks on the listed pools that seem empty, because Slipway may not touch their instances.
func (k *karpenterPools) unreachableNodes(ctx context.Context) (remarks []string) {
	session := cleanup.Karpenter(k.in, k.configure(false))
	// What fails here has failed the replacement before.
	groups, _ := session.Groups(ctx)
	if groups = slices.DeleteFunc(groups, func(g nodegroup.Group) bool { return len(g.Instances) > 0 }); len(groups) == 0 {
		return nil
	}
	nodes, _ := session.Nodes(ctx)
	for _, group := range groups {
		if strangers := karpenter.Strangers(group.Name, nodes); len(strangers) > 0 {
			remarks = append(remarks, fmt.Sprintf("pool %s: %s cannot be checked or replaced, as no instance has the cluster's owner tag: add it to the class's tags",
				group.Name, progress.Names(strangers)))
		}
	}
	return remarks
}

// remove deletes the objects only once their nodes are gone, or Karpenter would drain them all at once.
func (k *karpenterPools) remove(ctx context.Context, w step.Writers, actions []step.Action) (progress.Result, error) {
	// A class may have the name of a NodePool that stays.
	pools := slices.DeleteFunc(step.InstancesOf(actions), func(name string) bool { return !slices.Contains(k.unwantedPools, name) })
	result, err := cleanup.Karpenter(k.in, k.configure(true)).Advance(ctx, w, roll.Task{Goal: roll.Empty, Only: pools})
	if err != nil || !result.Done {
		return result, err
	}
	var deleted []string
	for _, action := range slices.DeleteFunc(actions, func(a step.Action) bool { return a.Apply == nil }) {
		one, err := action.Apply(ctx, w)
		if err != nil {
			return one, err
		}
		deleted = append(deleted, one.Reason)
	}
	if len(deleted) > 0 {
		result.Reason += "; deleted " + progress.Names(deleted)
	}
	return result, nil
}

// dropsPool goes by the last applied record, for want of an API server. Without that record it has to assume that one has left.
func (k *karpenterPools) dropsPool(ctx context.Context) []plan.Change {
	if applied := k.in.State().Applied; applied != nil {
		pin, err := run.LoadPin(ctx, k.in.Blobs, applied.Pin)
		if err == nil && !slices.ContainsFunc(pin.Record.KarpenterPools(), func(pool cluster.NodePool) bool { return !slices.Contains(k.names, pool.Name) }) {
			return nil
		}
	}
	return []plan.Change{{Action: plan.Delete, Kind: "pools", Name: "that have left the record", Destructive: true}}
}
