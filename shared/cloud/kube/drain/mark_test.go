package drain_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

const drainStart = "cluster-lifecycle-manager.zalando.org/drain-start"

func (s *site) raw(node drain.Node) *corev1.Node {
	s.t.Helper()
	raw, err := s.CoreV1().Nodes().Get(s.t.Context(), node.Name, metav1.GetOptions{})
	s.must(err)
	// The node controller adds and removes this one in its own time.
	raw.Spec.Taints = slices.DeleteFunc(raw.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
	return raw
}

func (s *site) patch(node drain.Node, patch string) {
	s.t.Helper()
	_, err := s.CoreV1().Nodes().Patch(s.t.Context(), node.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	s.must(err)
}

func (s *site) mustRestore(node drain.Node, before *corev1.Node) {
	s.t.Helper()
	s.must(s.kube.SetMark(s.t.Context(), node, drain.Mark{}))
	shape := func(n *corev1.Node) []any {
		return []any{n.Spec, n.Labels[drain.StatusLabel], n.Labels[drain.ReplacementLabel], n.Labels[corev1.LabelNodeExcludeBalancers],
			n.Annotations[drain.MarkAnnotation], n.Annotations[drain.ScaleDownAnnotation], n.Annotations[drainStart]}
	}
	if diff := cmp.Diff(shape(before), shape(s.raw(node)), cmpopts.EquateEmpty()); diff != "" {
		s.t.Errorf("the node (-before +after):\n%s", diff)
	}
}

func TestMarksAreThoseOfCLMAndAreUndone(t *testing.T) {
	s := newSite(t)
	node := s.join("a")
	before := s.raw(node)

	s.must(s.kube.SetMark(t.Context(), node, drain.Mark{Stage: drain.Pending, Repel: true}))
	pending, taint := s.raw(node), corev1.Taint{Key: "decommission-pending", Value: "rolling-upgrade", Effect: corev1.TaintEffectPreferNoSchedule}
	// Cluster Autoscaler would copy a NoSchedule taint of any other name to the nodes that it imagines.
	for _, other := range pending.Spec.Taints {
		if (other.Effect == corev1.TaintEffectNoSchedule) != strings.HasPrefix(other.Key, "status-taint.cluster-autoscaler.kubernetes.io/") || len(pending.Spec.Taints) != 2 {
			t.Errorf("the taints are %v", pending.Spec.Taints)
		}
	}
	if pending.Labels["lifecycle-status"] != "decommission-pending" || !slices.Contains(pending.Spec.Taints, taint) || pending.Spec.Unschedulable ||
		pending.Annotations[drain.ScaleDownAnnotation] != "true" {
		t.Errorf("the pending node is %+v %+v", pending.ObjectMeta, pending.Spec)
	}

	node = cordon(t, s.kube, node)
	draining := s.raw(node)
	if draining.Labels["lifecycle-status"] != "draining" || draining.Labels[corev1.LabelNodeExcludeBalancers] != "" ||
		draining.Annotations[drainStart] != node.Mark.Started.Format(time.RFC3339) {
		t.Errorf("the draining node is %+v", draining.ObjectMeta)
	}
	node.Mark.Emptied = node.Mark.Started
	if s.must(s.kube.SetMark(t.Context(), node, node.Mark)); s.raw(node).Labels[corev1.LabelNodeExcludeBalancers] == "" {
		t.Error("the empty node stays in its load balancers")
	}
	s.mustRestore(node, before)
}

func TestWhatOthersSetOnANodeOutlivesAMark(t *testing.T) {
	s := newSite(t)
	node := s.join("a")
	s.patch(node, `{"spec": {"unschedulable": true, "taints": [{"key": "gpu", "effect": "NoSchedule"}]}, "metadata": {
		"labels": {"node.kubernetes.io/exclude-from-external-load-balancers": "mine"},
		"annotations": {"`+drain.ScaleDownAnnotation+`": "true", "`+drainStart+`": "2020-01-02T03:04:05Z"}}}`)
	before := s.raw(node)
	if started := cordon(t, s.kube, node).Mark.Started; started.Year() != 2020 {
		t.Errorf("a drain that began in 2020 now counts from %s", started)
	}
	s.mustRestore(node, before)
}

func TestANodeThatTheControllerIsDrainingIsLeftToIt(t *testing.T) {
	s := newSite(t)
	node := s.join("a")
	s.must(s.kube.SetMark(t.Context(), node, drain.Mark{Stage: drain.Delegated, NoReplacement: true}))
	s.patch(node, `{"metadata": {"labels": {"lifecycle-status": "draining"}}}`)
	handedOver := s.raw(node)
	if handedOver.Labels[drain.ReplacementLabel] != "none" {
		t.Errorf("the labels are %v", handedOver.Labels)
	}
	delete(handedOver.Annotations, drain.MarkAnnotation)
	s.mustRestore(node, handedOver)
}

func TestANodeThatReusesANameIsNotMarked(t *testing.T) {
	s := newSite(t)
	former := s.join("a")
	former.InstanceID = "i-gone"
	if node := cordon(t, s.kube, former); node.Cordoned || node.InstanceID != "i-"+node.Name {
		t.Errorf("the node is %+v", node)
	}
}
