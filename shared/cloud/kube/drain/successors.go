package drain

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Shape is what a provider is told to give a group's nodes.
type Shape struct {
	// Labels are set, and Lost ones taken off. The others are those of the nodes before.
	Labels map[string]string
	Lost   []string
	Taints []corev1.Taint
}

func (s Shape) successor(old Node) Node {
	next := Node{Name: old.Name + "'s successor", Ready: true, Labels: map[string]string{}, Taints: s.Taints}
	maps.Copy(next.Labels, old.Labels)
	maps.DeleteFunc(next.Labels, func(key, _ string) bool { return slices.Contains(s.Lost, key) })
	maps.Copy(next.Labels, s.Labels)
	next.Labels[corev1.LabelHostname] = next.Name
	return next
}

// Stranded describes, by node, the pods that would suit no node once the going ones have successors of this shape.
func (w *Workloads) Stranded(all, going []Node, shape Shape) map[string][]string {
	hosts, open := slices.Clone(all), map[string]bool{}
	for i := range all {
		open[all[i].Name] = all[i].Open()
	}
	for _, old := range going {
		next := shape.successor(old)
		hosts, open[old.Name], open[next.Name] = append(hosts, next), false, true
	}
	layout, stranded := w.Layout(hosts, nil), map[string][]string{}
	for _, old := range going {
		for _, pod := range w.On(old.Name) {
			if !pod.Replicated() || pod.Terminating() || !old.Ready {
				continue
			}
			if why := layout.Suits(pod.UID, func(node string) bool { return open[node] }); why != "" {
				stranded[old.Name] = append(stranded[old.Name], fmt.Sprintf("pod %s has nowhere to go: %s", pod, why))
			}
		}
	}
	return stranded
}
