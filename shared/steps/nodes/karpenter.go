package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/karpenter"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/engine/cleanup"
	"github.com/slipway-dev/slipway/shared/engine/deliver"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// applyBudget is how long one invocation applies the pools' objects.
const applyBudget = 30 * time.Second

// Karpenter applies the pools whose nodes Karpenter makes, replaces their outdated nodes, and removes the unlisted ones.
var Karpenter = step.Step{
	Function: workflow.KarpenterPools, Condition: "KarpenterPoolsSynced", Long: true,
	States:   workflow.States{Task: "Sync Karpenter pools", Question: "Karpenter pools synced?", Waiting: "Keep syncing"},
	Optional: "karpenter", Needed: needsKarpenter,
	Work: func(in *step.Inputs) step.Work {
		k := &karpenterPools{in: in, names: cluster.Names(in.Cluster.KarpenterPools())}
		stage := step.Stage{Section: step.Section{Name: "karpenter", Title: "Karpenter pools"}, Tasks: step.For(lifecycle.KarpenterPools), Parts: k.stages}
		return step.Work{Stages: []step.Stage{stage}, Notes: &k.notes, Summary: k.notes.Objects.Summary}
	},
}

// needsKarpenter also holds where Slipway has not finished a run yet, as CLM or a lost state folder may have left pools that the record no longer lists.
func needsKarpenter(ctx context.Context, in *step.Inputs) (bool, error) {
	snapshot, err := channel.Open(ctx, in.Blobs, in.Pin.Snapshot)
	known, listed := in.State(), len(in.Cluster.KarpenterPools()) > 0
	switch {
	case err != nil || in.Policy.Scope != nil && !in.Policy.Scope.Addons:
		return false, err
	case !karpenter.Enabled(in.Cluster, snapshot):
		if listed {
			in.Warn(ctx, `the record's Karpenter pools are left alone: set the config item %s to "true"`, karpenter.EnabledItem)
		}
		return false, nil
	case listed || known.Karpenter:
		return true, nil
	case known.Applied != nil || known.Launch != nil || !karpenter.Mentioned(snapshot):
		return false, nil
	case in.Cluster.Attached():
		return true, nil
	}
	main, err := in.Stacks.Get(ctx, in.Cluster.LocalID)
	return main != nil, err
}

type karpenterPools struct {
	in    *step.Inputs
	names []string
	pools []karpenter.Pool
	set   applier.Set
	// unwantedPools are the NodePools that have left the record.
	unwantedPools []string
	// foreseen says that a plan has got past the apply.
	foreseen bool
	notes    struct {
		Objects  deliver.Notes    `json:"objects,omitzero"`
		Memory   karpenter.Memory `json:"memory,omitzero"`
		Noticing progress.Clock   `json:"noticing,omitzero"`
	}
}

func (k *karpenterPools) stages(ctx context.Context) (_ []step.Stage, err error) {
	in := k.in
	if (in.State().Launch != nil || in.Ahead.NewCluster) && !in.Policy.Selects(lifecycle.Addons) {
		in.Warn(ctx, "a new cluster's Karpenter pools need the controller from the phase addons, and are left to a run with both")
		return nil, nil
	}
	if err := in.ReadOutputs(ctx); err != nil {
		return nil, err
	}
	if k.pools, k.set, err = karpenter.Load(ctx, in.Renderer); err != nil {
		return nil, err
	}
	// The pools are one set of objects, under the strictest of their lifecycles.
	objects := step.Stage{Tasks: step.For(lifecycle.KarpenterPools), Instances: k.names}
	apply, settle, forget, within := objects, objects, objects, in.Policy.Strictest(lifecycle.KarpenterPools, k.names)
	apply.Plan, settle.Plan, forget.Plan = k.apply, k.settle, k.forget

	replace := cleanup.Karpenter(in, k.configure(false)).Replacement()
	replace.Section, replace.Within, replace.Plan = step.Section{}, within, k.observing(replace.Plan, nil)
	remove := step.Stage{Tasks: step.For(lifecycle.PoolRemoval), Within: within, Plan: k.observing(k.planRemoval, k.dropsPool), Together: k.remove}
	return []step.Stage{apply, settle, replace, {Plan: k.report}, remove, forget}, nil
}

func (k *karpenterPools) configure(unlisted bool) func(*karpenter.Kind) {
	return func(kind *karpenter.Kind) {
		kind.Pools, kind.Unlisted, kind.Foreseen, kind.Memory = k.pools, unlisted, k.foreseen, &k.notes.Memory
		kind.Takeover = k.in.State().Applied == nil && !k.in.Cluster.Attached()
	}
}

func (k *karpenterPools) kind(clients step.Clients) *karpenter.Kind {
	kind := karpenter.New(clients.AWS, k.in.Cluster, clients.KubeConfig)
	k.configure(true)(kind)
	return kind
}

// observing keeps an API server that does not answer from failing a plan. Assume, if set, says what must be expected then.
func (k *karpenterPools) observing(planner func(context.Context) ([]step.Action, error), assume func(context.Context) []plan.Change) func(context.Context) ([]step.Action, error) {
	return func(ctx context.Context) ([]step.Action, error) {
		if k.in.Ahead.NewCluster {
			return nil, nil
		}
		actions, err := planner(ctx)
		if err == nil || ctx.Err() != nil {
			return actions, err
		}
		action := step.Action{Unseen: []string{fmt.Sprintf("Karpenter's nodes could not be compared: %v", err)}, Unobserved: err}
		if assume != nil {
			action.Changes = assume(ctx)
		}
		return step.One(action, nil)
	}
}

// apply prunes nothing, since a NodePool must be emptied before it goes. Karpenter replaces nodes
// as soon as it gets a change, so the objects that shape a pool's nodes are an action of their own.
func (k *karpenterPools) apply(ctx context.Context) ([]step.Action, error) {
	in := k.in
	actions := []step.Action{{Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
		return step.Done, w.Record(ctx, func(known *state.Footprint) { known.Karpenter = true })
	}}}
	if len(k.set.Objects) == 0 {
		return actions, nil
	}
	drifting, unobserved := k.drifting(ctx)
	rest := k.delivery(func(object source.Object) bool {
		return !slices.ContainsFunc(drifting, func(pool karpenter.Pool) bool { return pool.Uses(object) })
	})
	rest.Unobserved = unobserved
	actions = append(actions, rest)
	for _, pool := range drifting {
		action := k.delivery(pool.Uses)
		action.Disrupts.What = "the change that has Karpenter replace the nodes of " + pool.Name
		for _, other := range drifting {
			if slices.ContainsFunc(k.set.Objects, func(object source.Object) bool { return pool.Uses(object) && other.Uses(object) }) {
				action.Disrupts.Pools = append(action.Disrupts.Pools, other.Name)
			}
		}
		fields, send := action.Explain, action.Apply
		action.Apply = func(ctx context.Context, w step.Writers) (progress.Result, error) {
			// A class may be that of several pools. What is learnt of the nodes now holds only for the old class.
			defer func() { k.notes.Memory.SameUserData = nil }()
			drifts := func(g nodegroup.Group) bool { return slices.Contains(action.Disrupts.Pools, g.Pool) }
			if err := cleanup.Karpenter(in, k.configure(false)).Shield(ctx, w, drifts); err != nil {
				return progress.Result{}, err
			}
			return send(ctx, w)
		}
		action.Explain = func(ctx context.Context, action *step.Action) error {
			k.foreseen, action.Unseen = true, append(action.Unseen, "Karpenter says which nodes are outdated once its objects are updated")
			return fields(ctx, action)
		}
		actions = append(actions, action)
	}
	for _, pool := range k.pools {
		if len(pool.NodePools) == 0 {
			in.Warn(ctx, "pool %s: provisioners.yaml renders no NodePool, so Slipway replaces none of its nodes", pool.Name)
		}
	}
	return actions, nil
}

func (k *karpenterPools) drifting(ctx context.Context) ([]karpenter.Pool, error) {
	in := k.in
	if in.Ahead.NewCluster {
		return nil, nil
	}
	config, err := in.KubeConfig(ctx)
	if err != nil {
		return nil, err
	}
	return karpenter.WouldDrift(ctx, karpenter.NewAWS(in.AWS, in.Cluster), config, k.pools, k.set, in.Settings.Manifests.AllowedNamespaces)
}

func (k *karpenterPools) delivery(include func(source.Object) bool) step.Action {
	set, limits := k.set, k.in.Settings.Manifests
	if set.Objects = slices.DeleteFunc(slices.Clone(set.Objects), func(object source.Object) bool { return !include(object) }); len(set.Objects) == 0 {
		return step.Action{}
	}
	options := applier.Options{Prune: applier.PruneOff, Namespaces: limits.AllowedNamespaces, RetryFor: limits.ApplyTimeout, Budget: applyBudget}
	_, action := deliver.Delivery{In: k.in, Options: options, Notes: &k.notes.Objects}.Actions(set)
	return action
}

// settle waits for Karpenter to notice what was applied. Before that, no node would look outdated.
func (k *karpenterPools) settle(context.Context) ([]step.Action, error) {
	return step.One(step.Action{Apply: func(ctx context.Context, _ step.Writers) (progress.Result, error) {
		if k.notes.Memory.Applied.IsZero() {
			k.notes.Memory.Applied = time.Now().UTC()
		}
		unnoticed, hashing, err := k.kind(k.in.Clients).Unnoticed(ctx)
		if unnoticed != "" {
			return k.notes.Noticing.Limit(k.in.Settings.Roll.JoinTimeout, "KarpenterSilent", progress.Wait("Karpenter has yet to notice the change to %s", unnoticed))
		}
		select {
		case <-time.After(hashing):
			return step.Done, err
		case <-ctx.Done():
			return progress.Result{}, context.Cause(ctx)
		}
	}}, nil)
}

func (k *karpenterPools) report(context.Context) ([]step.Action, error) {
	return step.One(step.Action{Apply: func(ctx context.Context, _ step.Writers) (progress.Result, error) {
		return step.Done, cleanup.Karpenter(k.in, k.configure(false)).WarnOfOutdated(ctx)
	}}, nil)
}

// forget lets later runs skip this step once no pool is left.
func (k *karpenterPools) forget(context.Context) ([]step.Action, error) {
	if len(k.pools) > 0 {
		return nil, nil
	}
	return step.One(step.Action{Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
		left, _, err := k.kind(k.in.Clients).Unwanted(ctx)
		if err != nil || len(left) > 0 {
			return step.Done, err
		}
		return step.Done, w.Record(ctx, func(known *state.Footprint) { known.Karpenter = false })
	}}, nil)
}
