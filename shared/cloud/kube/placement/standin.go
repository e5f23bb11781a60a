package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Like returns the rules of a pod that needs the same kind of node as this one, wherever it runs and whatever its labels.
// Volumes, and affinity to other pods over zones, become node affinity: the original would otherwise stand in its way.
func (l *Layout) Like(id string) Rules {
	pod := l.pods[id]
	like := Rules{Requests: pod.Requests, Ports: pod.Ports, Tolerations: pod.Tolerations, NodeSelector: pod.NodeSelector, NodeAffinity: pod.NodeAffinity}
	for _, volume := range pod.Volumes {
		like.NodeAffinity = both(like.NodeAffinity, volume)
	}
	for _, d := range l.domainsOf(pod) {
		// Karpenter ignores a pod that names hosts.
		if d.key != corev1.LabelHostname && len(d.values) > 0 {
			operator := map[bool]corev1.NodeSelectorOperator{true: corev1.NodeSelectorOpIn, false: corev1.NodeSelectorOpNotIn}[d.only]
			like.Require(corev1.NodeSelectorRequirement{Key: d.key, Operator: operator, Values: slices.Sorted(maps.Keys(d.values))})
		}
	}
	avoids := slices.Clone(pod.Avoids)
	for _, constraint := range pod.Spread {
		avoids = append(avoids, corev1.PodAffinityTerm{TopologyKey: constraint.TopologyKey, LabelSelector: constraint.LabelSelector})
	}
	for _, term := range avoids {
		if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
			term.Namespaces = []string{pod.Namespace}
		}
		if term.MatchLabelKeys, term.MismatchLabelKeys = nil, nil; term.TopologyKey == corev1.LabelHostname {
			like.Avoids = append(like.Avoids, term)
		}
	}
	return like
}

// Require narrows the node affinity.
func (r *Rules) Require(requirement corev1.NodeSelectorRequirement) {
	r.NodeAffinity = both(r.NodeAffinity, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}}})
}

func both(a, b *corev1.NodeSelector) *corev1.NodeSelector {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	product := &corev1.NodeSelector{}
	for _, x := range a.NodeSelectorTerms {
		for _, y := range b.NodeSelectorTerms {
			product.NodeSelectorTerms = append(product.NodeSelectorTerms, corev1.NodeSelectorTerm{
				MatchExpressions: slices.Concat(x.MatchExpressions, y.MatchExpressions), MatchFields: slices.Concat(x.MatchFields, y.MatchFields),
			})
		}
	}
	return product
}

// Spec is that of a pod with these rules, which Like has returned, and the one container.
func (r *Rules) Spec(container corev1.Container) corev1.PodSpec {
	amounts := corev1.ResourceList{}
	for name, amount := range r.Requests {
		switch name {
		case corev1.ResourcePods:
		case corev1.ResourceCPU:
			amounts[name] = *resource.NewMilliQuantity(amount, resource.DecimalSI)
		default:
			amounts[name] = *resource.NewQuantity(amount, resource.BinarySI)
		}
	}
	// An extended resource needs a limit as well.
	container.Ports, container.Resources = r.Ports, corev1.ResourceRequirements{Requests: amounts, Limits: amounts}
	return corev1.PodSpec{
		Containers: []corev1.Container{container}, Tolerations: r.Tolerations, NodeSelector: r.NodeSelector,
		Affinity: &corev1.Affinity{
			NodeAffinity:    &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: r.NodeAffinity},
			PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: r.Avoids},
		},
	}
}
