package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Resources are in thousandths for the CPU, and otherwise in units.
type Resources map[corev1.ResourceName]int64

// ResourcesOf converts a list.
func ResourcesOf(list corev1.ResourceList) Resources {
	resources := make(Resources, len(list)+1)
	for name, amount := range list {
		if resources[name] = amount.Value(); name == corev1.ResourceCPU {
			resources[name] = amount.MilliValue()
		}
	}
	return resources
}

// Rules are what a pod asks of its node.
type Rules struct {
	Requests     Resources
	Ports        []corev1.ContainerPort
	Tolerations  []corev1.Toleration
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeSelector
	// Volumes say where each of its volumes can be attached.
	Volumes []*corev1.NodeSelector
	// Joins and Avoids are its required affinity and anti-affinity to other pods.
	Joins, Avoids []corev1.PodAffinityTerm
	Spread        []corev1.TopologySpreadConstraint
}

// RulesOf leaves out the Volumes, which the pod alone does not tell.
func RulesOf(pod *corev1.Pod) Rules {
	spec := &pod.Spec
	r := Rules{Requests: ResourcesOf(resource.PodRequests(pod, resource.PodResourcesOptions{})), Tolerations: spec.Tolerations, NodeSelector: spec.NodeSelector}
	r.Requests[corev1.ResourcePods] = 1
	for _, container := range spec.Containers {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				r.Ports = append(r.Ports, corev1.ContainerPort{HostPort: port.HostPort, ContainerPort: port.HostPort, Protocol: port.Protocol})
			}
		}
	}
	affinity := cmp.Or(spec.Affinity, &corev1.Affinity{})
	r.NodeAffinity = cmp.Or(affinity.NodeAffinity, &corev1.NodeAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
	r.Joins = cmp.Or(affinity.PodAffinity, &corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
	r.Avoids = cmp.Or(affinity.PodAntiAffinity, &corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
	for _, constraint := range spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			r.Spread = append(r.Spread, constraint)
		}
	}
	return r
}

// Untolerated returns the first of the taints that keeps the pod away, or "".
func (r *Rules) Untolerated(taints []corev1.Taint) string {
	for i := range taints {
		if taint := &taints[i]; taint.Effect != corev1.TaintEffectPreferNoSchedule && !scheduling.TolerationsTolerateTaint(logr.Discard(), r.Tolerations, taint, true) {
			return taint.ToString()
		}
	}
	return ""
}

func matcher(selector *corev1.NodeSelector) func(*host) bool {
	if selector == nil {
		return func(*host) bool { return true }
	}
	parsed := nodeaffinity.NewLazyErrorNodeSelector(selector)
	return func(h *host) bool {
		matches, _ := parsed.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.Name, Labels: h.Labels}}) // As for the scheduler, a bad term matches nothing.
		return matches
	}
}

func (r *Rules) selects() check {
	affine, keys := matcher(r.NodeAffinity), slices.Sorted(maps.Keys(r.NodeSelector))
	return func(h *host) string {
		for _, key := range keys {
			if value, labelled := h.Labels[key]; !labelled || value != r.NodeSelector[key] {
				return "no other node has the label " + key + "=" + r.NodeSelector[key]
			}
		}
		return unless(affine(h), "no other node matches its node affinity")
	}
}

// nodeChecks do not depend on other pods.
func (r *Rules) nodeChecks() []check {
	checks := []check{r.selects()}
	for _, volume := range r.Volumes {
		reaches := matcher(volume)
		checks = append(checks, func(h *host) string { return unless(reaches(h), "no other node can attach its volume") })
	}
	return append(checks, func(h *host) string {
		if taint := r.Untolerated(h.Taints); taint != "" {
			return "it does not tolerate the taint " + taint
		}
		return ""
	})
}

func (r *Rules) fits() check {
	names := slices.Sorted(maps.Keys(r.Requests))
	return func(h *host) string {
		for _, name := range names {
			if amount := r.Requests[name]; amount > 0 && h.used[name]+amount > h.Allocatable[name] {
				return "no node for it has enough free " + string(name)
			}
		}
		for _, port := range r.Ports {
			if slices.ContainsFunc(h.pods, func(other *Pod) bool { return slices.Contains(other.Ports, port) }) {
				return fmt.Sprintf("no node for it has host port %d free", port.HostPort)
			}
		}
		return ""
	}
}

func unless(holds bool, reason string) string {
	if holds {
		return ""
	}
	return reason
}
