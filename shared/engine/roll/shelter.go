package roll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// This file has what Slipway does around a change that has a provider replace nodes.

// Shelter is what a step remembers while a provider replaces a pool's nodes.
type Shelter struct {
	Baseline *drain.Baseline `json:"baseline,omitempty"`
	Waiting  progress.Clock  `json:"waiting,omitzero"`
	Renewal  Renewal         `json:"renewal,omitzero"`
	// Updating times a roll that is not the stack's, and Left is how many nodes it had yet to replace when last seen.
	Updating progress.Clock `json:"updating,omitzero"`
	Left     int            `json:"left,omitempty"`
}

// Renewal is a roll that the provider was asked for directly, and not through the stack.
type Renewal struct {
	Group string `json:"group"`
	ID    string `json:"id"`
}

func nodesOf(instances []nodegroup.Instance, nodes []drain.Node) []drain.Node {
	ids := nodegroup.IDs(instances)
	return slices.DeleteFunc(slices.Clone(nodes), func(node drain.Node) bool { return !slices.Contains(ids, node.InstanceID) })
}

func kubeOf(ctx context.Context, clients step.Clients) (*drain.Kube, error) {
	config, err := clients.KubeConfig(ctx)
	if err != nil {
		return nil, err
	}
	return drain.NewKube(config)
}

// ProviderRoll is what Slipway does around a roll that a pool's provider carries out.
type ProviderRoll struct {
	*Shelter
	Task    Task
	Cluster drain.Lender
	Harms   *HarmLog
	World
	// Alone, if set, is held while pods are anchored, as several pools may roll side by side.
	Alone sync.Locker
	// BeforeLending runs before the first budget is made.
	BeforeLending func(context.Context) error
}

// ProviderRoll carries on from what the shelter holds.
func (s Session) ProviderRoll(ctx context.Context, w step.Writers, shelter *Shelter) (ProviderRoll, error) {
	api, err := kubeOf(ctx, w.Clients)
	r := ProviderRoll{Shelter: shelter, Task: Task{Goal: Replace}, Cluster: api, Harms: s.harmLog(w), BeforeLending: func(ctx context.Context) error {
		if err := w.MarkForCleanUp(ctx); err != nil {
			return err
		}
		return w.Record(ctx, func(known *state.Footprint) { known.LentBudgets = true })
	}}
	r.World = s.Reach(w.Clients)
	r.Alone, _ = step.Once(s.In, "polls", func() (*sync.Mutex, error) { return &sync.Mutex{}, nil })
	err = errors.Join(err, s.complete(ctx, &r.Task))
	return r, err
}

func survey(ctx context.Context, api drain.Cluster) ([]drain.Node, *drain.Workloads, error) {
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("listing nodes: %w", err)
	}
	workloads, err := api.Workloads(ctx)
	return nodes, workloads, err
}

// Prepare is done when the provider may begin to give the group nodes of this shape. It honours disruption budgets and nothing else, so
// the pods that would not come back are awaited, and the workloads without a budget get one for the time being.
func (r ProviderRoll) Prepare(ctx context.Context, group nodegroup.Group, shape drain.Shape) (progress.Result, error) {
	nodes, workloads, err := survey(ctx, r.Cluster)
	if err != nil {
		return progress.Result{}, err
	}
	var names, held, homeless []string
	var moving []drain.Moved
	going, own := nodesOf(group.Instances, nodes), r.Task.settingsOf(group.Pool)
	stranded := workloads.Stranded(nodes, going, shape)
	for _, node := range going {
		holders, err := r.holders(ctx, node, workloads)
		if err != nil {
			return progress.Result{}, err
		}
		if names, held, moving = append(names, node.Name), append(held, holders...), append(moving, workloads.MovedFrom(node.Name)); !r.Task.Force(node).Now {
			homeless = append(homeless, stranded[node.Name]...)
		}
	}
	notYet := func(why []string) progress.Result {
		return progress.Wait("EKS may not replace the nodes of pool %s yet (--force-drain gets past this): %s", group.Pool, progress.FirstFew(mostDetails, why))
	}
	switch {
	case len(homeless) > 0:
		return r.Waiting.Limit(min(own.JoinTimeout, own.DrainTimeout), "NowhereToGo", notYet(homeless))
	case len(held) > 0:
		return r.Waiting.Limit(own.DrainTimeout, "DrainTimedOut", notYet(held))
	}
	// The roll of the pool's next group must not excuse what the last has broken.
	if r.Waiting = (progress.Clock{}); r.Baseline == nil {
		r.Baseline = workloads.Baseline(time.Now(), func(*drain.Pod) bool { return false })
	}
	if err := errors.Join(r.Harms.note(ctx, workloads, nodes, r.Baseline, moving), r.BeforeLending(ctx)); err != nil {
		return progress.Result{}, err
	}
	if err := drain.LendBudgets(ctx, r.Cluster, workloads, names); err != nil {
		return progress.Result{}, err
	}
	_, err = r.KeepTargets(ctx, group.Instances)
	return step.Done, err
}

// holders describes the node's pods that nothing would bring back.
func (r ProviderRoll) holders(ctx context.Context, node drain.Node, workloads *drain.Workloads) (held []string, _ error) {
	force := r.Task.Force(node)
	if !force.Now && !slices.ContainsFunc(workloads.On(node.Name), func(pod *drain.Pod) bool { return !pod.Stays() && !pod.Replicated() }) {
		return nil, nil
	}
	load, err := drain.Drainer{Cluster: r.Cluster}.Inspect(ctx, node)
	for _, blocker := range load.Blocked {
		if force.Now && !blocker.Irreplaceable && blocker.Lasting {
			return nil, fault.Refused("OptionDoesNotApply", "--force-drain cannot bind EKS, which drains node %s, and %s: change the budget, or set ForceUpdateEnabled in the pool's stack", node.Name, blocker)
		}
		if blocker.Irreplaceable && !force.Overrules(r.Waiting.Waited()) {
			held = append(held, fmt.Sprintf("node %s: %s", node.Name, blocker))
		}
	}
	return held, err
}

// Verify is done when no workload is worse off than before the provider began.
func (r ProviderRoll) Verify(ctx context.Context, pool string) (progress.Result, error) {
	nodes, workloads, err := survey(ctx, r.Cluster)
	if err == nil {
		err = r.Harms.note(ctx, workloads, nodes, r.Baseline, nil)
	}
	if err != nil {
		return progress.Result{}, err
	}
	if worse := r.Baseline.Worse(workloads, nodes, time.Now(), true); worse != "" {
		return r.Waiting.Limit(r.Task.settingsOf(pool).JoinTimeout, "RollStalled", progress.Wait("EKS has replaced the nodes of pool %s, and %s", pool, worse))
	}
	*r.Shelter = Shelter{}
	return step.Done, nil
}

// CheckTaints refuses to give a group's present nodes taints for which Kubernetes would delete their pods, all at once and whatever budgets say.
func (s Session) CheckTaints(ctx context.Context, group nodegroup.Group, evicting []corev1.Taint) (refusal, _ error) {
	if len(evicting) == 0 || len(group.Instances) == 0 {
		return nil, nil
	}
	api, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	nodes, workloads, err := survey(ctx, api)
	for _, node := range nodesOf(group.Instances, nodes) {
		if err != nil || drain.Names(s.In.Options.ForceDrain, node.InstanceID, &node) {
			continue
		}
		for _, pod := range workloads.On(node.Name) {
			if taint := pod.Rules.Untolerated(evicting); taint != "" && !pod.Stays() && !pod.Terminating() {
				return fault.Refused("TaintWouldEvict", "pool %s: EKS would put the taint %s on its running nodes, and Kubernetes would delete pod %s and all others that do not tolerate it at once: "+
					"give them a toleration in an earlier change, or give the pool a new name, so that they are drained", group.Pool, taint, pod), nil
			}
		}
	}
	return nil, err
}

// KeepTargets carries on, without the step that began it, what a provider's roll needs of Slipway. It is done when that is nothing.
func (s Session) KeepTargets(ctx context.Context, w step.Writers) (progress.Result, error) {
	if !s.In.State().LentBudgets {
		return step.Done, nil
	}
	around, err := s.ProviderRoll(ctx, w, &Shelter{})
	if err != nil {
		return progress.Result{}, err
	}
	groups, err := around.Kinds.Groups(ctx)
	if err != nil || !slices.ContainsFunc(groups, func(g nodegroup.Group) bool { return g.Updating }) {
		return step.Done, err
	}
	held, err := around.KeepTargets(ctx, nil)
	if err != nil || len(held) == 0 {
		return step.Done, err
	}
	return progress.Moving("EKS is replacing nodes, and Service %s has no healthy target on a new one yet", progress.Names(slices.Sorted(maps.Keys(held)))),
		around.Guard(ctx, held, w.Interrupted())
}

// Recall plans the end of the budgets that Prepare has lent.
func (s Session) Recall(context.Context) ([]step.Action, error) {
	if !s.In.State().LentBudgets {
		return nil, nil
	}
	return step.One(step.Action{
		Section: step.NodesSection, Changes: []plan.Change{{Action: plan.Delete, Kind: "temporary", Name: "disruption budgets", Incidental: true, Reason: "EKS is done with the nodes"}},
		Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
			_, err := s.RecallBudgets(ctx, w)
			return step.Done, err
		},
	}, nil)
}

// RecallBudgets takes back the budgets that Prepare has lent, unless a provider is still at work. It reports whether none is left.
func (s Session) RecallBudgets(ctx context.Context, w step.Writers) (bool, error) {
	if !s.In.State().LentBudgets {
		return true, nil
	}
	groups, err := s.Reach(w.Clients).Kinds.Groups(ctx)
	if err != nil || slices.ContainsFunc(groups, func(g nodegroup.Group) bool { return g.Updating }) {
		return false, err
	}
	api, err := kubeOf(ctx, w.Clients)
	if err == nil {
		err = api.RecallBudgets(ctx)
	}
	// What is well now must not be put down to the provider's roll if it breaks before the next run.
	if err == nil {
		_, err = s.harmLog(w).Settle(ctx, api)
	}
	if err != nil {
		return false, err
	}
	return true, w.Record(ctx, func(known *state.Footprint) { known.LentBudgets = false })
}
