package roll

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// mostHarms keeps the log a small part of the cluster's state item.
const mostHarms = 1000

// HarmLog outlasts a run, so that the next does not take what a roll has broken for broken already.
// A workload is entered before its pods are moved, as the run may end before it sees what becomes of them. A nil log keeps nothing.
type HarmLog struct {
	// Change tells this run's record and channel from others.
	Change string
	Read   func() map[string]state.Harm
	Write  func(context.Context, map[string]state.Harm) error
}

func (s Session) harmLog(w step.Writers) *HarmLog {
	revision := s.In.Revision()
	return &HarmLog{
		Change: fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, revision.Generation, " ", revision.Snapshot))),
		Read:   func() map[string]state.Harm { return s.In.State().Harmed },
		Write: func(ctx context.Context, harmed map[string]state.Harm) error {
			return w.Record(ctx, func(known *state.Footprint) { known.Harmed = harmed })
		},
	}
}

// note enters the workloads that are worse off than at the baseline, and those whose pods are about to move. It drops those that have recovered.
func (l *HarmLog) note(ctx context.Context, workloads *drain.Workloads, nodes []drain.Node, before *drain.Baseline, moving []drain.Moved) error {
	if l == nil {
		return nil
	}
	known, next := l.Read(), map[string]state.Harm{}
	for key, harm := range known {
		if !workloads.Of(key).Recovered(harm.Ready) {
			next[key] = harm
		}
	}
	enter := func(r *drain.Replicas) {
		if _, entered := next[r.Key]; !entered && len(next) < mostHarms && before.Had(r) > 0 {
			next[r.Key] = state.Harm{Ready: before.Had(r), Change: l.Change}
		}
	}
	if before != nil {
		for _, r := range before.Lacking(workloads, nodes) {
			enter(r)
		}
	}
	for _, moved := range moving {
		for key := range moved.All {
			if r := workloads.Of(key); r != nil {
				enter(r)
			}
		}
	}
	if maps.Equal(known, next) {
		return nil
	}
	return l.Write(ctx, next)
}

// holdTo keeps a retry from getting further than the try that broke a workload. Another change may be the cure, and so may
// new nodes for a pod that has none or an outdated one. Those are not held up, and Settle judges what came of them.
func (l *HarmLog) holdTo(before *drain.Baseline, task *Task, seen *Observed) {
	if l == nil || len(l.Read()) == 0 || len(task.ForceDrain) > 0 {
		return
	}
	nodes, outdated := nodegroup.ByInstance(seen.Nodes), map[string]bool{}
	for i := range seen.Groups {
		for _, instance := range seen.Groups[i].Instances {
			if node := nodes[instance.ID]; node != nil && task.Outdated(&seen.Groups[i], instance) != "" {
				outdated[node.Name] = true
			}
		}
	}
	for key, harm := range l.Read() {
		if r := seen.Workloads.Of(key); harm.Change == l.Change && !r.Recovered(harm.Ready) {
			excused := slices.DeleteFunc(slices.Clone(r.Pods), func(pod *drain.Pod) bool { return pod.Ready || pod.Node != "" && !outdated[pod.Node] })
			before.Short[key] = min(before.Short[key], max(r.Wanted-harm.Ready, 0)+len(excused))
		}
	}
}

// Settle drops the workloads that have recovered, were deleted or were scaled down, and describes the others.
func (l *HarmLog) Settle(ctx context.Context, api drain.Cluster) (down []string, _ error) {
	if len(l.Read()) == 0 {
		return nil, nil
	}
	workloads, err := api.Workloads(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.note(ctx, workloads, nil, nil, nil); err != nil {
		return nil, err
	}
	harmed := l.Read()
	for _, r := range workloads.All() {
		if harm, isHarmed := harmed[r.Key]; isHarmed {
			text := fmt.Sprintf("%s has %s, and had %d before a roll", r.Workload, progress.Count(r.Ready, "ready pod"), harm.Ready)
			if i := slices.IndexFunc(r.Pods, func(pod *drain.Pod) bool { return !pod.Ready }); i >= 0 {
				text += ": " + r.Pods[i].Trouble()
			}
			down = append(down, text)
		}
	}
	return down, nil
}

// AwaitHarmed is done when every workload has recovered from the rolls of this run and of earlier ones.
func (s Session) AwaitHarmed(ctx context.Context, w step.Writers, waiting *progress.Clock) (progress.Result, error) {
	api, err := s.Connect(ctx)
	if err != nil {
		return progress.Result{}, err
	}
	log := s.harmLog(w)
	down, err := log.Settle(ctx, api)
	switch {
	case err != nil || len(down) == 0:
		return step.Done, err
	case len(s.In.Options.ForceDrain) > 0:
		s.In.Warn(ctx, "passed over because of --force-drain: %s", progress.FirstFew(mostDetails, down))
		return step.Done, log.Write(ctx, nil)
	default:
		return waiting.Limit(s.In.Settings.Roll.JoinTimeout, "WorkloadDown", progress.Wait("%s", progress.FirstFew(mostDetails, down)))
	}
}

// noteHarm follows the decision, as that may end the roll, and precedes the evictions.
func (r *Roller) noteHarm(ctx context.Context, plan *Plan, seen *Observed) error {
	if seen.Workloads == nil || r.Task.Goal == Restore {
		return nil
	}
	var moving []drain.Moved
	for _, nodes := range [][]drain.Node{seen.Nodes, plan.Marks} {
		for i := range nodes {
			if mark := &nodes[i].Mark; mark.Stage == drain.Draining && mark.Emptied.IsZero() {
				moving = append(moving, mark.Moved)
			}
		}
	}
	return r.Harms.note(ctx, seen.Workloads, seen.Nodes, r.Memory.Baseline, moving)
}
