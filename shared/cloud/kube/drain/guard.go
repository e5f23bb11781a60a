package drain

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/kube/placement"
)

// Unavailable is how many pods of a workload without a disruption budget may be unready at once: a quarter, and at least one.
func Unavailable(replicas int) int { return max(replicas/4, 1) }

// Guard applies to evictions the rules that the API server does not: a pod needs a node to go to, and its workload must
// be able to spare it. It counts what it has admitted, so one Guard serves all drains until the workloads are listed again.
type Guard struct {
	mutex          sync.Mutex
	workloads      *Workloads
	layout         *placement.Layout
	open, draining map[string]bool
	// had is the most pods that each workload had when a drain began, and taken counts the ready ones admitted since the listing.
	had, taken map[string]int
}

// NewGuard takes the nodes as they are marked now, and leaves out the placeholders that have been removed.
func NewGuard(nodes []Node, workloads *Workloads, removed []Pod) *Guard {
	g := &Guard{workloads: workloads, open: map[string]bool{}, draining: map[string]bool{}, had: map[string]int{}, taken: map[string]int{}}
	for i := range nodes {
		g.open[nodes[i].Name], g.draining[nodes[i].Name] = nodes[i].Open(), nodes[i].Mark.Stage == Draining
		for key, pods := range nodes[i].Mark.Moved.All {
			g.had[key] = max(g.had[key], pods)
		}
	}
	g.layout = workloads.Layout(nodes, removed)
	return g
}

// Layout has the pods where they are. Those that wait for a node, or will once they have stopped, have one if any fits.
func (w *Workloads) Layout(nodes []Node, without []Pod) *placement.Layout {
	hosts, open, draining := make([]placement.Node, len(nodes)), make(map[string]bool, len(nodes)), map[string]bool{}
	for i := range nodes {
		node := &nodes[i]
		if hosts[i], open[node.Name] = node.host(), node.Open(); hosts[i].Leaving {
			draining[node.Name] = true
		}
	}
	pods := make([]placement.Pod, 0, len(w.Pods))
	var waiting []string
	for i := range w.Pods {
		pod := &w.Pods[i]
		placed := placement.Pod{ID: pod.UID, Namespace: pod.Namespace, Node: pod.Node, Labels: pod.Labels, Rules: pod.Rules}
		switch stopping := pod.Terminating() && (draining[pod.Node] || pod.Node == ""); {
		case pod.StandsFor != "" && (pod.Node == "" || slices.ContainsFunc(without, func(gone Pod) bool { return gone.UID == pod.UID })):
			continue
		case stopping && (!pod.Replicated() || pod.OwnerKind == "Deployment" || pod.OwnerKind == "ReplicaSet"):
			continue // Its successor is made at once.
		case stopping, pod.Node == "" && !pod.Stays():
			placed.Node, waiting = "", append(waiting, pod.UID)
		}
		pods = append(pods, placed)
	}
	layout := placement.New(hosts, pods)
	for _, id := range waiting {
		layout.Move(id, func(node string) bool { return open[node] })
	}
	return layout
}

// admit counts the pod as gone, unless it returns a blocker. Undo is for an eviction that is refused after all.
func (g *Guard) admit(pod Pod, budgeted bool) (_ *Blocker, undo func()) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	key := pod.Workload().Key()
	if why := g.layout.Move(pod.UID, func(node string) bool { return g.open[node] }); why != "" {
		return &Blocker{Pod: pod.String(), Denial: "it has nowhere to go: " + why, Homeless: true}, nil
	}
	r := g.workloads.Of(key)
	// The listing decides, as the pod may have become ready only since.
	counted := r != nil && slices.ContainsFunc(r.Pods, func(other *Pod) bool { return other.UID == pod.UID && other.Ready })
	if r != nil && pod.Replicated() && (pod.Ready || counted) {
		if why := g.cannotSpare(r, counted, budgeted); why != "" {
			g.layout.Return(pod.UID, pod.Node)
			return &Blocker{Pod: pod.String(), Denial: why, Paced: true}, nil
		}
	}
	take := func(n int) {
		if counted {
			g.taken[key] += n
		}
	}
	take(1)
	return nil, func() {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		take(-1)
		g.layout.Return(pod.UID, pod.Node)
	}
}

func (g *Guard) cannotSpare(r *Replicas, counted, budgeted bool) string {
	wanted, left, unwell := r.Wanted, r.Ready-g.taken[r.Key], 0
	if r.Scale == nil {
		wanted = max(wanted, g.had[r.Key])
	}
	if counted {
		left--
	}
	for _, pod := range r.Pods {
		// One on a node that is being drained is about to be made again.
		if pod.Unwell(time.Now()) && !g.draining[pod.Node] {
			unwell++
		}
	}
	switch {
	case !budgeted && left < wanted-Unavailable(wanted):
		return fmt.Sprintf("%s has no disruption budget, so it keeps %d of its %d pods ready", r.Workload, wanted-Unavailable(wanted), wanted)
	// Whatever a budget allows, there is no hurry while another pod is on its way.
	case left == 0 && wanted-1 > unwell:
		return fmt.Sprintf("it is the last ready pod of %s", r.Workload)
	default:
		return ""
	}
}
