// Package placement foresees where the scheduler can put a pod. It knows the hard rules only: selectors, taints,
// the zones of volumes, affinity between pods, topology spread, host ports and requested resources.
package placement

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// enoughChoices ends the search for a node, as the scheduler's own sampling does in a large cluster.
const enoughChoices = 20

// Node is what the scheduler sees of one.
type Node struct {
	Name        string
	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable Resources
	// Leaving nodes are no domain to spread pods over.
	Leaving bool
}

// Pod is waiting for a node if it has none.
type Pod struct {
	ID, Namespace, Node string
	Labels              map[string]string
	Rules
}

// Layout is pods on nodes. Moving them changes nothing in the cluster.
type Layout struct {
	hosts  []*host
	byName map[string]*host
	pods   map[string]*Pod
	// repelling are the pods with a required anti-affinity, which also binds those that come later.
	repelling []*Pod
	moves     []move
}

type host struct {
	Node
	used Resources
	pods []*Pod
}

type move struct {
	pod  *Pod
	from string
}

// New keeps the pods, and changes their Node as they move.
func New(nodes []Node, pods []Pod) *Layout {
	l := &Layout{byName: make(map[string]*host, len(nodes)), pods: make(map[string]*Pod, len(pods))}
	for _, node := range nodes {
		h := &host{Node: node, used: Resources{}}
		l.hosts, l.byName[node.Name] = append(l.hosts, h), h
	}
	for i := range pods {
		pod := &pods[i]
		if l.pods[pod.ID] = pod; len(pod.Avoids) > 0 {
			l.repelling = append(l.repelling, pod)
		}
		l.byName[pod.Node].add(pod, 1)
	}
	slices.SortStableFunc(l.hosts, func(a, b *host) int { return cmp.Compare(len(a.pods), len(b.pods)) })
	return l
}

func (h *host) add(pod *Pod, sign int64) {
	if h == nil {
		return
	}
	for name, amount := range pod.Requests {
		h.used[name] += sign * amount
	}
	if sign > 0 {
		h.pods = append(h.pods, pod)
	} else {
		h.pods = slices.DeleteFunc(h.pods, func(other *Pod) bool { return other == pod })
	}
}

func (l *Layout) put(pod *Pod, node string) {
	l.byName[pod.Node].add(pod, -1)
	pod.Node = node
	l.byName[node].add(pod, 1)
}

// Remove takes a pod off its node.
func (l *Layout) Remove(id string) {
	if pod := l.pods[id]; pod != nil {
		l.moves = append(l.moves, move{pod, pod.Node})
		l.put(pod, "")
	}
}

// Move puts a pod on another of the open nodes, or says why none takes it.
func (l *Layout) Move(id string, open func(node string) bool) (whyNot string) {
	pod := l.pods[id]
	if pod == nil {
		return ""
	}
	choices, whyNot := l.choices(pod, open, append(pod.nodeChecks(), l.podChecks(pod)...))
	if whyNot == "" {
		l.moves = append(l.moves, move{pod, pod.Node})
		l.put(pod, slices.MinFunc(choices, func(a, b *host) int { return cmp.Compare(a.load(), b.load()) }).Name)
	}
	return whyNot
}

// Suits says why none of the open nodes would take the pod even with nothing else on it.
func (l *Layout) Suits(id string, open func(node string) bool) (whyNot string) {
	if pod := l.pods[id]; pod != nil {
		_, whyNot = l.choices(pod, open, pod.nodeChecks())
	}
	return whyNot
}

// Checkpoint returns a function that takes back all later moves.
func (l *Layout) Checkpoint() (undo func()) {
	at := len(l.moves)
	return func() {
		for _, made := range slices.Backward(l.moves[at:]) {
			l.put(made.pod, made.from)
		}
		l.moves = l.moves[:at]
	}
}

// Return takes back the moves of one pod. No checkpoint may be open.
func (l *Layout) Return(id, node string) {
	if pod := l.pods[id]; pod != nil {
		l.put(pod, node)
	}
}

// check says why a node does not take a pod, or "" if it does.
type check func(*host) string

// choices explains a failure by the nodes that came closest.
func (l *Layout) choices(pod *Pod, open func(string) bool, checks []check) (found []*host, whyNot string) {
	furthest, reasons := -1, []string{"no other node takes pods"}
nodes:
	for _, h := range l.hosts {
		if h.Name == pod.Node || !open(h.Name) {
			continue
		}
		for stage, check := range checks {
			reason := check(h)
			if reason == "" {
				continue
			}
			if stage > furthest {
				furthest, reasons = stage, nil
			}
			if stage == furthest && len(reasons) < 3 && !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
			continue nodes
		}
		if found = append(found, h); len(found) == enoughChoices {
			break
		}
	}
	if len(found) > 0 {
		return found, ""
	}
	slices.Sort(reasons)
	return nil, strings.Join(reasons, ", and ")
}

// load is the share that is used of whatever is scarcest.
func (h *host) load() (share float64) {
	for name, used := range h.used {
		share = max(share, float64(used)/float64(max(h.Allocatable[name], 1)))
	}
	return share
}
