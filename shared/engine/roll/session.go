package roll

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/settings"
)

const parallelNodes = 16

// Session ties a roll to one invocation of a step, or to one plan.
type Session struct {
	In *step.Inputs
	// Reach gives the world as these clients see it.
	Reach func(step.Clients) World
	// Autoscaler, if set, names the one whose pools the roll is for. Otherwise it is for the pools that stacks make.
	Autoscaler string
	// view tells apart the sessions that see different groups.
	view string
}

// OfStacks is the session for the pools that stacks make.
func OfStacks(in *step.Inputs) Session {
	return Session{In: in, Reach: func(c step.Clients) World { return WorldOf(c, in.Cluster, nodegroup.Registered(c.AWS, in.Cluster)) }}
}

// WorldOf reaches the cluster's own account and API server.
func WorldOf(clients step.Clients, c *cluster.Cluster, kinds nodegroup.Kinds) World {
	return World{Kinds: kinds, Balancers: nodegroup.NewBalancers(clients.AWS, c), Connect: func(ctx context.Context) (drain.Cluster, error) {
		api, err := kubeOf(ctx, clients)
		if err != nil {
			return nil, err
		}
		return api, nil
	}}
}

// Groups lists those of the session's pools.
func (s Session) Groups(ctx context.Context) ([]nodegroup.Group, error) {
	list := func() ([]nodegroup.Group, error) { return s.Reach(s.In.Clients).Kinds.Groups(ctx) }
	if s.Autoscaler != "" {
		return list()
	}
	// The stacks of many pools are planned side by side.
	groups, err := step.Once(s.In, "groups"+s.view, list)
	return slices.Clone(groups), err
}

// Connect leads to the API server, for reading.
func (s Session) Connect(ctx context.Context) (drain.Cluster, error) {
	return s.Reach(s.In.Clients).Connect(ctx)
}

// Nodes lists those of the whole cluster.
func (s Session) Nodes(ctx context.Context) ([]drain.Node, error) {
	api, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	return nodes, nil
}

// Stragglers names what keeps every expected instance from being a Ready node. It refuses a node that is ahead of the control plane.
func (s Session) Stragglers(ctx context.Context) ([]nodegroup.Straggler, error) {
	groups, err := s.Groups(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := s.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	// A new pool has no trial node, nor has one that EKS rolls.
	if err := s.skew().check(groups, nodes, func(g *nodegroup.Group) bool { return slices.Contains(s.In.Cluster.PoolNames(), g.Pool) }); err != nil {
		return nil, err
	}
	return nodegroup.Stragglers(ctx, groups, nodes)
}

// complete adds the run's settings and options to a task.
func (s Session) complete(ctx context.Context, task *Task) error {
	in := s.In
	own, err := in.PoolSettings()
	if err != nil {
		return err
	}
	task.Settings, task.Pools, task.Partial = in.Settings.Roll, map[string]settings.Roll{}, s.Autoscaler != ""
	for _, pool := range in.Cluster.Pools() {
		if pool.IsKarpenter() == task.Partial {
			task.Pools[pool.Name] = own[pool.Name].Roll
		}
		if task.Goal == Fit && task.covers(pool.Name) {
			task.Market = map[bool]nodegroup.Market{true: nodegroup.Spot, false: nodegroup.OnDemand}[pool.IsSpot()]
		}
	}
	task.Skew = s.skew()
	task.ForceRoll, task.ForceBefore = in.Options.ForceRoll, in.RequestedAt()
	task.SkipNodes, task.ForceDrain = in.Options.SkipNodes, in.Options.ForceDrain
	if in.Renderer != nil {
		task.Controller, err = in.Renderer.DeploysLifecycleController(ctx)
	}
	return err
}

// name is the roll's in the cluster's status.
func (s Session) name(task Task) string {
	if task.Goal == Fit {
		return string(Fit) + " " + task.Only[0]
	}
	return cmp.Or(s.Autoscaler, string(task.Goal))
}

func (s Session) underWay(task Task) bool {
	_, stored := s.In.State().Lock.Rolls[s.name(task)]
	return stored
}

// Replacement is the stage that brings the session's pools up to date. They are rolled as one, as they share the limit on drains.
func (s Session) Replacement() step.Stage {
	task := Task{Goal: Replace}
	return step.Stage{
		Section: step.NodesSection, Tasks: step.For(lifecycle.Roll),
		Plan: func(ctx context.Context) (actions []step.Action, _ error) {
			outlooks, err := s.Plan(ctx, task)
			for _, pool := range slices.Sorted(maps.Keys(outlooks)) {
				actions = append(actions, outlooks[pool].Action)
			}
			return actions, err
		},
		Together: func(ctx context.Context, w step.Writers, actions []step.Action) (progress.Result, error) {
			if !s.underWay(task) && !slices.ContainsFunc(actions, step.Action.Acts) {
				return progress.Done("%s", Report{Goal: Replace, Done: true}), nil
			}
			return s.Advance(ctx, w, Task{Goal: Replace, Only: step.InstancesOf(actions)})
		},
	}
}

// MakeRoom is the action that must precede an update of a pool's stack. It drains what exceeds the new maxima, given
// by logical ID, and puts back a maximum that a roll has raised. It needs the API server only to drain.
func (s Session) MakeRoom(ctx context.Context, pool string, maxima map[string]int) (step.Action, error) {
	task := Task{Goal: Fit, Only: []string{pool}, Maxima: maxima}
	outlooks, err := s.Plan(ctx, task)
	action := outlooks[pool].Action
	if action.Section = step.NodesSection; action.Acts() || s.underWay(task) {
		action.Apply = func(ctx context.Context, w step.Writers) (progress.Result, error) {
			return step.Quiet(s.Advance(ctx, w, task))
		}
	}
	return action, err
}

// Restore undoes all that rolls have left. Unless it may evict, it keeps the surge nodes that carry pods. Settled says that a later clean-up could do no more.
func (s Session) Restore(ctx context.Context, w step.Writers, mayEvict bool) (_ progress.Result, settled bool, _ error) {
	result, report, err := s.pursue(ctx, w, Task{Goal: Restore, NoEvictions: !mayEvict})
	return result, result.Done && (len(report.Kept) == 0 || mayEvict && s.In.Settings.Roll.Window.Open(time.Now())), err
}

// Advance works on a task for as long as things move, up to about a minute.
func (s Session) Advance(ctx context.Context, w step.Writers, task Task) (progress.Result, error) {
	result, _, err := s.pursue(ctx, w, task)
	return result, err
}

func (s Session) pursue(ctx context.Context, w step.Writers, task Task) (result progress.Result, report Report, err error) {
	if err := s.complete(ctx, &task); err != nil {
		return result, report, err
	}
	roller := &Roller{Task: task, World: s.Reach(w.Clients), Harms: s.harmLog(w), Parallel: parallelNodes}
	roller.Alone, _ = step.Once(s.In, "polls", func() (*sync.Mutex, error) { return &sync.Mutex{}, nil })
	j := &journal{Journal: w.Journal, mask: s.In.Mask, name: s.name(task), roller: roller}
	if j.stored, j.saved = s.In.State().Lock.Rolls[j.name]; j.saved {
		if err := json.Unmarshal(j.stored.Memory, &roller.Memory); err != nil {
			return result, report, fmt.Errorf("reading the roll's clocks: %w", err)
		}
	}
	roller.Progress = func(report Report) { j.say(ctx, report) }
	roller.BeforeChange = func(ctx context.Context) error {
		if task.Goal != Restore {
			if err := w.MarkForCleanUp(ctx); err != nil {
				return err
			}
		}
		if task.Goal != Restore && s.Autoscaler != "" {
			if err := s.noteShields(ctx, w, true); err != nil {
				return err
			}
		}
		return j.save(ctx)
	}
	if report, err = roller.Watch(ctx, w.Interrupted()); err == nil {
		err = j.close(ctx, report)
	}
	switch {
	case err != nil:
		return result, report, err
	case !report.Until.IsZero():
		return result, report, run.OutsideWindow(report.String(), task.Settings.Window, report.Until)
	case report.Done:
		for _, kept := range report.Kept {
			s.In.Warn(ctx, "%s", kept)
		}
	case report.Rest > 0:
		result.After = report.Rest
	case report.Held && !report.Moving:
		result.After = task.Settings.PollInterval
	}
	result.Done, result.Reason, result.Moving = report.Done, report.String(), report.Moving && !report.Done
	return result, report, nil
}

// WarnOfOutdated puts in the cluster's status the nodes that a run has not been allowed to replace, or that their provider has left.
func (s Session) WarnOfOutdated(ctx context.Context) error {
	spared := func(pool string) bool { return !s.In.MayReplace() || !s.In.Policy.Of(lifecycle.Roll, pool).Writes() }
	if !slices.ContainsFunc(s.In.Cluster.PoolNames(), spared) && (!s.In.Cluster.IsEKS() || s.Autoscaler != "") {
		return nil
	}
	groups, err := s.Groups(ctx)
	outdated, remedies := map[string][]string{}, map[string]string{}
	for _, group := range groups {
		if remedies[group.Pool] = "a run that may replace nodes brings it up to date"; group.ProviderRolls() && !cluster.IsForeignPool(group.Pool) {
			remedies[group.Pool] = "EKS replaces them with the next change of the pool's launch template or version"
		}
		for _, instance := range group.Instances {
			if why := group.Launches.Outdated(instance); why != "" && (spared(group.Pool) || group.ProviderRolls() && !cluster.IsForeignPool(group.Pool)) {
				outdated[group.Pool] = append(outdated[group.Pool], why)
			}
		}
	}
	for _, pool := range s.In.Cluster.PoolNamesWith(slices.Sorted(maps.Keys(outdated))) {
		if reasons := outdated[pool]; len(reasons) > 0 {
			s.In.Warn(ctx, "pool %s is left with %s (%s): %s", pool, progress.Count(len(reasons), "outdated node"), reasons[0], remedies[pool])
		}
	}
	return err
}
