package placement

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// domains are values of a topology key, such as zones, that other pods open to a pod or close to it.
type domains struct {
	key    string
	values map[string]bool
	// only says that the pod must be in one of them. Otherwise it may be in none.
	only bool
	// keyed says that a node without the key will not do.
	keyed  bool
	reason string
}

func (l *Layout) podChecks(pod *Pod) (checks []check) {
	for _, d := range l.domainsOf(pod) {
		checks = append(checks, func(h *host) string {
			value, keyed := h.Labels[d.key]
			return unless((keyed && d.values[value]) == d.only && (keyed || !d.keyed), d.reason)
		})
	}
	return append(checks, pod.fits())
}

func (l *Layout) domainsOf(pod *Pod) (all []domains) {
	const repelled = "anti-affinity keeps it from every other node"
	for _, term := range pod.Joins {
		// The first of a group of pods that stay together may go anywhere.
		if values := l.occupied(pod, term); len(values) > 0 || !selects(pod, term)(pod) {
			all = append(all, domains{key: term.TopologyKey, values: values, only: true, reason: "no other node is near the pods of its affinity"})
		}
	}
	for _, term := range pod.Avoids {
		all = append(all, domains{key: term.TopologyKey, values: l.occupied(pod, term), reason: repelled})
	}
	closed := map[string]map[string]bool{}
	for _, other := range l.repelling {
		for _, term := range other.Avoids {
			if h := l.byName[other.Node]; h != nil && other != pod && h.Labels[term.TopologyKey] != "" && reaches(other, term, pod) && selects(other, term)(pod) {
				if closed[term.TopologyKey] == nil {
					closed[term.TopologyKey] = map[string]bool{}
				}
				closed[term.TopologyKey][h.Labels[term.TopologyKey]] = true
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(closed)) {
		all = append(all, domains{key: key, values: closed[key], reason: repelled})
	}
	for _, constraint := range pod.Spread {
		all = append(all, domains{key: constraint.TopologyKey, values: l.crowded(pod, constraint), keyed: true, reason: "every other node would break its spread over " + constraint.TopologyKey})
	}
	return all
}

// reaches takes any namespace selector for all namespaces.
func reaches(owner *Pod, term corev1.PodAffinityTerm, other *Pod) bool {
	return term.NamespaceSelector != nil || slices.Contains(term.Namespaces, other.Namespace) || len(term.Namespaces) == 0 && other.Namespace == owner.Namespace
}

func selects(owner *Pod, term corev1.PodAffinityTerm) func(*Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	return func(other *Pod) bool {
		return err == nil && reaches(owner, term, other) && selector.Matches(labels.Set(other.Labels))
	}
}

// occupied returns the domains that have another pod which the term selects.
func (l *Layout) occupied(pod *Pod, term corev1.PodAffinityTerm) map[string]bool {
	values, selected := map[string]bool{}, selects(pod, term)
	for _, h := range l.hosts {
		if value, keyed := h.Labels[term.TopologyKey]; keyed && !values[value] && slices.ContainsFunc(h.pods, func(other *Pod) bool { return other != pod && selected(other) }) {
			values[value] = true
		}
	}
	return values
}

// crowded returns the domains in which the pod would exceed the constraint's skew.
func (l *Layout) crowded(pod *Pod, constraint corev1.TopologySpreadConstraint) map[string]bool {
	counts, eligible := map[string]int32{}, pod.selects()
	selected := selects(pod, corev1.PodAffinityTerm{LabelSelector: constraint.LabelSelector})
	counted := func(other *Pod) bool {
		return selected(other) && !slices.ContainsFunc(constraint.MatchLabelKeys, func(key string) bool { return pod.Labels[key] != "" && other.Labels[key] != pod.Labels[key] })
	}
	for _, h := range l.hosts {
		value, keyed := h.Labels[constraint.TopologyKey]
		switch {
		case !keyed, h.Leaving, h.Name == pod.Node && constraint.TopologyKey == corev1.LabelHostname:
		case !is(constraint.NodeAffinityPolicy, corev1.NodeInclusionPolicyIgnore) && eligible(h) != "":
		case is(constraint.NodeTaintsPolicy, corev1.NodeInclusionPolicyHonor) && pod.Untolerated(h.Taints) != "":
		default:
			counts[value] += 0
			for _, other := range h.pods {
				if other != pod && counted(other) {
					counts[value]++
				}
			}
		}
	}
	var least int32
	if len(counts) > 0 && (constraint.MinDomains == nil || int32(len(counts)) >= *constraint.MinDomains) {
		least = slices.Min(slices.Collect(maps.Values(counts)))
	}
	values := map[string]bool{}
	for value, count := range counts {
		if counted(pod) {
			count++
		}
		if count-least > constraint.MaxSkew {
			values[value] = true
		}
	}
	return values
}

func is[T comparable](optional *T, value T) bool { return optional != nil && *optional == value }
