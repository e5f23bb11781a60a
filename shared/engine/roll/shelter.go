package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// This file has what Slipway does before a change that has others replace nodes.

// Shelter is what a step remembers while a provider replaces a pool's nodes.
type Shelter struct {
	Baseline *drain.Baseline `json:"baseline,omitempty"`
	Waiting  progress.Clock  `json:"waiting,omitzero"`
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

// Prepare is done when the provider may begin. It honours disruption budgets and nothing else, so the pods that
// would not come back are awaited, and the workloads without a budget get one for the time being.
func (h *Shelter) Prepare(ctx context.Context, s Session, w step.Writers, group nodegroup.Group) (progress.Result, error) {
	task := Task{Goal: Replace}
	api, err := kubeOf(ctx, w.Clients)
	if err = errors.Join(err, s.complete(ctx, &task)); err != nil {
		return progress.Result{}, err
	}
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return progress.Result{}, fmt.Errorf("listing nodes: %w", err)
	}
	workloads, err := api.Workloads(ctx)
	if err != nil {
		return progress.Result{}, err
	}
	var names, held []string
	waited, own := h.Waiting.Waited(), task.Pools[group.Pool]
	for _, node := range nodesOf(group.Instances, nodes) {
		force := task.Force(node)
		if names = append(names, node.Name); !force.Now && !slices.ContainsFunc(workloads.On(node.Name), func(pod *drain.Pod) bool { return !pod.Stays() && !pod.Replicated() }) {
			continue
		}
		load, err := drain.Drainer{Cluster: api}.Inspect(ctx, node)
		if err != nil {
			return progress.Result{}, err
		}
		for _, blocker := range load.Blocked {
			if force.Now && !blocker.Irreplaceable && blocker.Lasting {
				return progress.Result{}, fault.Refused("OptionDoesNotApply", "--force-drain cannot bind EKS, which drains node %s, and %s: change the budget, or set ForceUpdateEnabled in the pool's stack", node.Name, blocker)
			}
			if blocker.Irreplaceable && !force.Overrules(waited) {
				held = append(held, fmt.Sprintf("node %s: %s", node.Name, blocker))
			}
		}
	}
	if len(held) > 0 {
		return h.Waiting.Limit(own.DrainTimeout, "DrainTimedOut", progress.Wait("EKS may not replace the nodes of pool %s yet (--force-drain gets past this): %s", group.Pool, progress.FirstFew(mostDetails, held)))
	}
	h.Baseline, h.Waiting = workloads.Baseline(time.Now(), func(*drain.Pod) bool { return false }), progress.Clock{}
	if err := w.MarkForCleanUp(ctx); err != nil {
		return progress.Result{}, err
	}
	if err := w.Record(ctx, func(known *state.Footprint) { known.LentBudgets = true }); err != nil {
		return progress.Result{}, err
	}
	return step.Done, api.LendBudgets(ctx, workloads, names)
}

// Verify is done when no workload is worse off than before the provider began.
func (h *Shelter) Verify(ctx context.Context, s Session, pool string) (progress.Result, error) {
	api, err := s.Connect(ctx)
	if err != nil {
		return progress.Result{}, err
	}
	nodes, nodesErr := api.Nodes(ctx)
	workloads, listErr := api.Workloads(ctx)
	own, settingsErr := s.In.PoolSettings()
	if err := errors.Join(nodesErr, listErr, settingsErr); err != nil {
		return progress.Result{}, err
	}
	if worse := h.Baseline.Worse(workloads, nodes, time.Now(), true); worse != "" {
		return h.Waiting.Limit(own[pool].Roll.JoinTimeout, "RollStalled", progress.Wait("EKS has replaced the nodes of pool %s, and %s", pool, worse))
	}
	*h = Shelter{}
	return step.Done, nil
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
	if err != nil {
		return false, err
	}
	return true, w.Record(ctx, func(known *state.Footprint) { known.LentBudgets = false })
}

// Shield keeps an autoscaler from replacing a pool's nodes as soon as it sees a change. The roll that follows lifts that.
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
