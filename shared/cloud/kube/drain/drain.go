package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/model/window"
)

const (
	// overstay is how long a pod is awaited beyond its grace period. A dead kubelet never confirms.
	overstay = 30 * time.Second
	// bindLag is how long after a cordon the scheduler may still bind a pod that it had placed.
	bindLag = 30 * time.Second
	// advanceEvery spares the node a write for each eviction.
	advanceEvery = time.Minute
)

// Load is what keeps a node from being terminated.
type Load struct {
	// Pods counts those that have yet to leave, whether blocked or terminating.
	Pods int
	// Asked counts those that have been told to leave, and Evicted those that were just now.
	Asked, Evicted int
	Blocked        []Blocker
	// Volumes are still attached, though their pods have left.
	Volumes []string
}

// Stuck reports whether nothing but blocked pods is left.
func (l Load) Stuck() bool { return l.Pods > 0 && len(l.Blocked) == l.Pods }

// Lasting reports whether a blocker will not go by itself.
func (l Load) Lasting() bool {
	return slices.ContainsFunc(l.Blocked, func(b Blocker) bool { return b.Lasting })
}

// Blocker is a pod that may not be evicted.
type Blocker struct {
	Pod     string
	Budgets []string
	// Denial is the refusal of something other than a budget.
	Denial string
	// Lasting says that waiting will not help: someone has to change a budget or the workload.
	Lasting bool
	// Irreplaceable pods would not come back. Homeless ones have no node to go to. Paced ones wait for others of their workload.
	Irreplaceable, Homeless, Paced bool
}

func (b Blocker) String() string {
	switch {
	case b.Pod == "":
		return b.Denial
	case b.Denial != "":
		return fmt.Sprintf("pod %s is held: %s", b.Pod, b.Denial)
	case len(b.Budgets) > 1:
		return fmt.Sprintf("pod %s is held by overlapping budgets %s", b.Pod, progress.Names(b.Budgets))
	default:
		return strings.TrimSpace(fmt.Sprintf("pod %s is held by budget %s", b.Pod, progress.Names(b.Budgets)))
	}
}

// Drainer moves pods off nodes that are marked as Draining. Every method is safe to repeat.
type Drainer struct {
	Cluster Cluster
	Force   Force
	// Window is the time that counts towards forcing. Nothing is forced outside it, unless a person asks.
	Window window.Window
	// Guard is asked for before the first eviction. Inspect and Remaining do without.
	Guard func(context.Context) (*Guard, error)
}

// Inspect changes nothing. It names as blocked the pods that nothing would bring back, or whose budgets would not let them go now.
func (d Drainer) Inspect(ctx context.Context, node Node) (Load, error) {
	r, pods, err := d.begin(ctx, node)
	if err != nil {
		return Load{}, err
	}
	for _, pod := range pods {
		if !r.awaits(pod) {
			continue
		}
		r.load.Pods++
		budgets, err := r.budgetsOf(ctx, pod)
		if err != nil {
			return Load{}, err
		}
		if pod.Terminating() {
			continue
		}
		blocker, err := r.irreplaceable(ctx, pod)
		if err != nil {
			return Load{}, err
		}
		if blocker == nil && holds(budgets, pod) {
			blocker = heldBy(pod, budgets)
		}
		if blocker != nil {
			r.load.Blocked = append(r.load.Blocked, *blocker)
		}
	}
	r.holdProtected()
	return r.load, nil
}

// Evict asks once for each pod to leave, and reports what remains. Pods that came back after the
// cordon are left for Finish, or they would be chased for ever.
func (d Drainer) Evict(ctx context.Context, node Node) (Load, error) {
	return d.pass(ctx, node, evicting)
}

// Remaining is like Evict, but only counts.
func (d Drainer) Remaining(ctx context.Context, node Node) (Load, error) {
	return d.pass(ctx, node, counting)
}

// Finish is the last check before a node is terminated. It also evicts the pods that came back,
// without waiting for them. The node may go only if the Load has no pods.
func (d Drainer) Finish(ctx context.Context, node Node) (Load, error) {
	return d.pass(ctx, node, finishing)
}

type purpose int

const (
	counting purpose = iota
	evicting
	finishing
)

func (d Drainer) pass(ctx context.Context, node Node, purpose purpose) (Load, error) {
	last := purpose == finishing
	r, pods, err := d.begin(ctx, node)
	if err != nil {
		return Load{}, err
	}
	var staying []Pod
	for _, pod := range pods {
		returned := r.returned(pod)
		switch {
		case pod.Finished:
		case pod.Stays(), returned && (!last || pod.Terminating()):
			staying = append(staying, pod)
		case !r.awaits(pod):
		case pod.Terminating():
			r.load.Pods, r.load.Asked = r.load.Pods+1, r.load.Asked+1
		case purpose == counting:
			r.load.Pods++
		default:
			leaving, err := r.remove(ctx, pod)
			if err != nil {
				return Load{}, fmt.Errorf("draining node %s: pod %s: %w", node.Name, pod, err)
			}
			if !leaving || !returned {
				r.load.Pods++
			}
			if leaving && !returned {
				r.load.Asked++
			}
		}
	}
	r.holdProtected()
	if err := r.noteAdvance(ctx); err != nil {
		return Load{}, err
	}
	if r.load.Pods == 0 && !last {
		if r.load.Volumes, err = d.Cluster.Attached(ctx, node.Name, staying); err != nil {
			return Load{}, fmt.Errorf("listing the volumes of node %s: %w", node.Name, err)
		}
	}
	return r.load, nil
}

// round is one pass over a node's pods.
type round struct {
	Drainer
	node    Node
	now     time.Time
	budgets map[string][]Budget
	load    Load
}

func (d Drainer) begin(ctx context.Context, node Node) (*round, []Pod, error) {
	pods, err := d.Cluster.PodsOn(ctx, node.Name)
	if err != nil {
		return nil, nil, fmt.Errorf("listing the pods of node %s: %w", node.Name, err)
	}
	return &round{Drainer: d, node: node, now: time.Now(), budgets: map[string][]Budget{}}, pods, nil
}

// noteAdvance lets a slow drain be told from a blocked one.
func (r *round) noteAdvance(ctx context.Context) error {
	mark := r.node.Mark
	if r.load.Evicted == 0 || len(r.load.Blocked) == 0 || r.now.Sub(mark.LastAdvance()) < advanceEvery {
		return nil
	}
	mark.Advanced = r.now.UTC().Truncate(time.Second)
	return r.Cluster.SetMark(ctx, r.node, mark)
}

func (r *round) awaits(pod Pod) bool {
	return !pod.Stays() && (!pod.Terminating() || r.now.Before(pod.Deadline.Add(overstay)))
}

func (r *round) returned(pod Pod) bool {
	cordoned := r.node.Mark.Attempt
	return !cordoned.IsZero() && (pod.ToleratesCordon && pod.Created.After(cordoned) || pod.Created.After(cordoned.Add(bindLag)))
}

// holdProtected keeps a node that is not to be disrupted, even if it is empty.
func (r *round) holdProtected() {
	var drained time.Duration
	if started := r.node.Mark.Started; !started.IsZero() && r.node.Protected {
		drained = r.Window.Elapsed(started, r.now)
	}
	if r.load.Pods == 0 && r.node.Protected && r.node.Labels[NodePoolLabel] != "" && !r.Force.Overrules(drained) {
		r.load.Pods, r.load.Blocked = 1, []Blocker{{Denial: "it has the annotation " + ShieldAnnotation, Lasting: true, Irreplaceable: true}}
	}
}

// remove reports whether the pod is now on its way.
func (r *round) remove(ctx context.Context, pod Pod) (bool, error) {
	budgets, err := r.budgetsOf(ctx, pod)
	if err != nil {
		return false, err
	}
	blocker, err := r.evict(ctx, pod, budgets)
	switch {
	case errors.Is(err, ErrThrottled):
		return false, nil
	case err != nil:
		return false, err
	case blocker == nil:
		r.load.Evicted++
		return true, nil
	}
	// Only a person gets past an admission check, or past the lack of a node.
	force := r.Force.Now
	if !force && (blocker.Denial == "" || blocker.Irreplaceable || blocker.Paced) {
		force, err = r.mayForce(ctx, pod, budgets)
	}
	if err != nil || !force {
		r.load.Blocked = append(r.load.Blocked, *blocker)
		return false, err
	}
	zerolog.Ctx(ctx).Warn().Str("node", r.node.Name).Stringer("although", blocker).Msg("deleting a pod")
	// The time is stored first, so that a crash cannot shorten the interval.
	r.node.Mark.Forced = r.now
	if err := r.Cluster.SetMark(ctx, r.node, r.node.Mark); err != nil {
		return false, err
	}
	r.load.Evicted++
	return true, r.Cluster.Delete(ctx, pod)
}

// jobs has the pods of Jobs go one at a time, so that each sees the retries that the last has left.
var jobs sync.Mutex

// evict returns what holds the pod, if anything does.
func (r *round) evict(ctx context.Context, pod Pod, budgets []Budget) (*Blocker, error) {
	if pod.OwnerKind == "Job" {
		jobs.Lock()
		defer jobs.Unlock()
	}
	undo := func() {}
	if !r.Force.Now {
		blocker, err := r.irreplaceable(ctx, pod)
		if err == nil && blocker == nil && (r.node.Ready || pod.Ready) { // The pods of a broken node are down already.
			var guard *Guard
			if guard, err = r.Guard(ctx); err == nil {
				blocker, undo = guard.admit(pod, len(budgets) > 0)
			}
		}
		if err != nil || blocker != nil {
			if blocker != nil && blocker.Paced && holds(budgets, pod) {
				blocker = heldBy(pod, budgets)
			}
			return blocker, err
		}
	}
	err := r.Cluster.Evict(ctx, pod)
	if err != nil {
		undo()
	}
	switch {
	case errors.Is(err, ErrBudget):
		return heldBy(pod, budgets), nil
	case errors.Is(err, ErrDenied):
		return &Blocker{Pod: pod.String(), Denial: fault.Shorten(fault.Printable("eviction "+err.Error()), 200)}, nil
	default:
		return nil, err
	}
}

func (r *round) mayForce(ctx context.Context, pod Pod, budgets []Budget) (bool, error) {
	if r.node.Mark.Started.IsZero() || !r.Window.Open(r.now) {
		return false, nil
	}
	drained := r.Window.Elapsed(r.node.Mark.Started, r.now)
	if r.Force.forcesAll(drained) {
		return true, nil
	}
	if !r.Force.Rules.due(pod, drained, r.node.Mark.Forced, r.now) {
		return false, nil
	}
	neighbours, err := r.Cluster.PodsIn(ctx, pod.Namespace)
	return err == nil && r.Force.Rules.siblingsSettled(pod, budgets, neighbours, r.now), err
}

func (r *round) budgetsOf(ctx context.Context, pod Pod) ([]Budget, error) {
	budgets, known := r.budgets[pod.Namespace]
	if !known {
		var err error
		if budgets, err = r.Cluster.Budgets(ctx, pod.Namespace); err != nil {
			return nil, fmt.Errorf("listing the disruption budgets of namespace %s: %w", pod.Namespace, err)
		}
		r.budgets[pod.Namespace] = budgets
	}
	return selecting(budgets, pod), nil
}

func heldBy(pod Pod, budgets []Budget) *Blocker {
	blocker := &Blocker{Pod: pod.String(), Lasting: len(budgets) > 1 || len(budgets) == 1 && budgets[0].Strict}
	for _, budget := range budgets {
		blocker.Budgets = append(blocker.Budgets, budget.String())
	}
	slices.Sort(blocker.Budgets)
	return blocker
}
