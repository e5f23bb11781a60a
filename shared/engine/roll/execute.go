package roll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

// errNotEmpty stops a termination at the last moment.
var errNotEmpty = errors.New("the instance has pods")

func (r *Roller) execute(ctx context.Context, plan *Plan, seen *Observed) error {
	r.guard = sync.OnceValues(func() (*drain.Guard, error) { return r.guardFor(ctx, plan, seen) })
	for _, key := range plan.Excused {
		if r.Memory.Baseline != nil {
			r.saved = !r.Memory.Baseline.Excuse(key) && r.saved
		}
	}
	if len(plan.Before)+len(plan.Marks)+len(plan.Steps)+len(plan.Reserve)+len(plan.Evict) > 0 && !r.saved && r.BeforeChange != nil {
		if err := r.BeforeChange(ctx); err != nil {
			return err
		}
		r.saved = true
	}
	for _, pod := range plan.Release {
		if err := r.cluster.Delete(ctx, pod); err != nil {
			return fmt.Errorf("deleting placeholder %s: %w", pod, err)
		}
	}
	if err := r.takeSteps(ctx, plan.Before); err != nil {
		return err
	}
	if err := r.mark(ctx, plan.Marks); err != nil {
		return err
	}
	if err := r.takeSteps(ctx, plan.Steps); err != nil {
		return err
	}
	if err := r.reserve(ctx, plan.Reserve); err != nil {
		return err
	}
	if len(plan.Marks) > 0 {
		r.Memory.Changed = time.Now()
	}
	// With nothing else under way, the next poll is likely to be the last.
	r.hurry = r.hurry || plan.Report.Remaining == 0 && !plan.Report.Moving && len(plan.Marks) > 0
	if err := r.sweep(ctx, plan.Watch, drain.Drainer.Remaining); err != nil {
		return err
	}
	return r.sweep(ctx, plan.Evict, drain.Drainer.Evict)
}

// mark cordons last, when the taints are on and the nodes that were let go are open again.
func (r *Roller) mark(ctx context.Context, nodes []drain.Node) error {
	for _, cordoning := range []bool{false, true} {
		err := parallel.Each(r.Parallel, nodes, func(_ int, node drain.Node) error {
			if (node.Mark.Stage == drain.Draining) != cordoning {
				return nil
			}
			if cordoning && node.Mark.Emptied.IsZero() {
				zerolog.Ctx(ctx).Info().Str("node", node.Name).Str("instance", node.InstanceID).Msg("draining a node")
			}
			return r.cluster.SetMark(ctx, node, node.Mark)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Roller) drainer(node drain.Node) drain.Drainer {
	return drain.Drainer{Cluster: r.recall, Force: r.Task.Force(node), Window: r.Task.Settings.Window, Guard: func(context.Context) (*drain.Guard, error) { return r.guard() }}
}

// guardFor sees the nodes as the plan leaves them.
func (r *Roller) guardFor(ctx context.Context, plan *Plan, seen *Observed) (_ *drain.Guard, err error) {
	var workloads *drain.Workloads
	if seen.Workloads != nil {
		workloads = seen.Workloads
	} else if workloads, err = r.cluster.Workloads(ctx); err != nil {
		return nil, err
	}
	marks, nodes := map[string]drain.Mark{}, slices.Clone(seen.Nodes)
	for _, node := range plan.Marks {
		marks[node.Name] = node.Mark
	}
	for i := range nodes {
		if mark, changes := marks[nodes[i].Name]; changes {
			nodes[i].Cordoned, nodes[i].Mark = nodes[i].Cordoned && nodes[i].Mark.Stage != drain.Draining, mark
		}
	}
	return drain.NewGuard(nodes, workloads, plan.Release), nil
}

func (r *Roller) reserve(ctx context.Context, placeholders []drain.Placeholder) error {
	for _, placeholder := range placeholders {
		switch err := r.cluster.Reserve(ctx, placeholder); {
		case errors.Is(err, drain.ErrDenied):
			r.refusal = "no autoscaler can be asked for room, as a placeholder pod was " + fault.Shorten(fault.Printable(err.Error()), 300)
			return nil
		case err != nil:
			return fmt.Errorf("making a placeholder: %w", err)
		}
		r.Memory.Changed = time.Now()
	}
	return nil
}

func (r *Roller) sweep(ctx context.Context, nodes []drain.Node, try func(drain.Drainer, context.Context, drain.Node) (drain.Load, error)) error {
	var changed, news atomic.Bool
	err := parallel.Each(r.Parallel, nodes, func(_ int, node drain.Node) error {
		try, final := try, r.loads.isFinal(node.InstanceID) && !r.Task.NoEvictions
		if final {
			try = drain.Drainer.Finish
		}
		load, err := try(r.drainer(node), ctx, node)
		if err != nil {
			return err
		}
		before, known := r.loads.record(node.InstanceID, load, final)
		if load.Evicted > 0 || known && load.Pods < before.Pods {
			changed.Store(true)
		}
		if !known && load.Evicted == 0 || before.Pods > 0 && load.Pods == 0 {
			news.Store(true)
		}
		return nil
	})
	if changed.Load() {
		r.Memory.Changed = time.Now()
	}
	r.hurry = r.hurry || news.Load()
	return err
}

func (r *Roller) takeSteps(ctx context.Context, steps []Step) error {
	var dropped []string
	for _, step := range steps {
		if slices.Contains(dropped, step.Group) {
			continue
		}
		switch err := r.take(ctx, step); {
		case errors.Is(err, errNotEmpty):
			dropped, r.hurry = append(dropped, step.Group), true
		case errors.Is(err, nodegroup.ErrBusy):
			zerolog.Ctx(ctx).Info().Err(err).Str("group", step.Group).Msg("the group refused a change")
			dropped, r.refusal = append(dropped, step.Group), fmt.Sprintf("group %s refused a change: %v", step.Group, err)
		case err != nil:
			return err
		default:
			r.Memory.Changed = time.Now()
		}
	}
	return nil
}

func (r *Roller) take(ctx context.Context, step Step) error {
	log, group := zerolog.Ctx(ctx), r.groups[step.Group]
	switch action := step.Action.(type) {
	case SetTag:
		return r.setTag(ctx, step.Group, action.Key, action.Tag)
	case DeleteTag:
		r.expect(step.Group, "tag "+action.Key, func(g *nodegroup.Group) bool { _, tagged := g.Tags[action.Key]; return !tagged })
		r.hurry = true
		return group.Scaler.DeleteTag(ctx, step.Group, action.Key)
	case Resize:
		log.Info().Str("group", step.Group).Int("min", action.To.Min).Int("max", action.To.Max).Int("desired", action.To.Desired).Msg("resizing a group")
		err := group.Scaler.Resize(ctx, step.Group, action.From, action.To)
		if !errors.Is(err, nodegroup.ErrBusy) {
			r.expect(step.Group, "size", func(g *nodegroup.Group) bool { return g.Size != action.From })
		} else {
			// Or the autoscaler's instance would be taken for the surge.
			if undoErr := r.setTag(ctx, step.Group, LedgerTag, nodegroup.Tag{Value: action.Otherwise}); undoErr != nil {
				return undoErr
			}
		}
		return err
	case SuspendRebalance:
		log.Info().Str("group", step.Group).Bool("suspended", action.Suspend).Msg("switching zone rebalancing")
		return group.Scaler.SuspendRebalance(ctx, step.Group, action.Suspend)
	case Protect:
		return group.Scaler.Protect(ctx, step.Group, action.Instances, action.Protect)
	case Register:
		log.Info().Str("instance", action.Instance).Str("balancer", action.Balancer.Name).Bool("registered", action.Register).Msg("changing a load balancer's targets")
		return r.Balancers.Register(ctx, action.Balancer, action.Instance, action.Register)
	case SetClosed:
		return group.Autoscaler.SetClosed(ctx, step.Group, action.Closed)
	case SetSpare:
		return group.Autoscaler.SetSpare(ctx, step.Group, action.Spare)
	case Terminate:
		return r.terminate(ctx, step.Group, action)
	default:
		return fmt.Errorf("unknown action %T", action)
	}
}

func (r *Roller) setTag(ctx context.Context, group, key string, tag nodegroup.Tag) error {
	err := r.groups[group].Scaler.SetTag(ctx, group, key, tag)
	if err == nil {
		r.expect(group, "tag "+key, func(g *nodegroup.Group) bool { return g.Tags[key] == tag })
	}
	return err
}

// expect notes a write, or one that failed and may yet have taken effect. It overtakes an earlier one to the same thing.
func (r *Roller) expect(group, what string, shown func(*nodegroup.Group) bool) {
	r.unseen = slices.DeleteFunc(r.unseen, func(w write) bool { return w.group == group && w.what == what })
	r.unseen = append(r.unseen, write{time.Now(), group, what, shown})
}

func (r *Roller) terminate(ctx context.Context, group string, action Terminate) error {
	if err := r.confirmEmpty(ctx, action); err != nil {
		return err
	}
	zerolog.Ctx(ctx).Info().Str("instance", action.Instance).Bool("replaced", !action.Shrink).Str("why", action.Why).Msg("terminating an instance")
	var terminator nodegroup.Terminator = r.groups[group].Scaler
	if autoscaler := r.groups[group].Autoscaler; autoscaler != nil {
		terminator = autoscaler
	}
	err := terminator.Terminate(ctx, action.Instance, action.Shrink)
	if !errors.Is(err, nodegroup.ErrBusy) {
		r.expect(group, action.Instance, func(g *nodegroup.Group) bool {
			return !slices.ContainsFunc(g.Instances, func(i nodegroup.Instance) bool { return i.ID == action.Instance })
		})
	}
	if err != nil {
		return err
	}
	if action.Shrink {
		r.unseen = slices.DeleteFunc(r.unseen, func(w write) bool { return w.group == group && w.what == "size" })
	}
	if action.Node != nil {
		r.Memory.Drains++
		r.Memory.DrainTime += min(time.Since(action.Node.Mark.Attempt), time.Hour)
	}
	return nil
}

// confirmEmpty looks once more, because the plan's view is a few seconds old.
func (r *Roller) confirmEmpty(ctx context.Context, action Terminate) error {
	if action.Node == nil {
		nodes, err := r.cluster.Nodes(ctx)
		if err == nil && slices.ContainsFunc(nodes, func(node drain.Node) bool { return node.InstanceID == action.Instance }) {
			return errNotEmpty
		}
		return err
	}
	drainer := r.drainer(*action.Node)
	drainer.Cluster = r.cluster
	load, err := drainer.Finish(ctx, *action.Node)
	if err == nil && load.Pods > 0 {
		r.loads.record(action.Instance, load, true)
		return errNotEmpty
	}
	return err
}
