package drain

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAShieldKeepsKarpenterAwayAndLeavesThePoolsOwn(t *testing.T) {
	for _, before := range []string{"", "true"} {
		node := &corev1.Node{}
		if before != "" {
			node.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": before}
		}
		for _, step := range []struct {
			mark Mark
			want string
		}{{Mark{Stage: Draining, Shielded: true}, "true"}, {Mark{Stage: Draining, Shielded: true}.Lasting(), "true"}, {Mark{}, before}} {
			if err := writeMark(node, step.mark); err != nil || node.Annotations["karpenter.sh/do-not-disrupt"] != step.want {
				t.Errorf("after %+v the annotations are %v, with the error %v", step.mark, node.Annotations, err)
			}
			// The command that lifts the shields must spare the pool's own annotation.
			ours := step.mark.Shielded && before == ""
			if (node.Labels[ShieldedLabel] != "") != ours {
				t.Errorf("after %+v on %q, the labels are %v", step.mark, before, node.Labels)
			}
		}
	}
}

func TestAShieldCanBeLiftedOrAdoptedByHand(t *testing.T) {
	for name, test := range map[string]struct {
		edit                func(*corev1.Node)
		shielded, protected bool
	}{
		"untouched": {func(*corev1.Node) {}, true, false},
		"lifted":    {func(node *corev1.Node) { delete(node.Annotations, ShieldAnnotation) }, false, false},
		"adopted":   {func(node *corev1.Node) { delete(node.Labels, ShieldedLabel) }, true, true},
	} {
		node := &corev1.Node{}
		err := writeMark(node, Mark{Stage: Staying, Shielded: true})
		if test.edit(node); err != nil {
			t.Fatal(err)
		}
		if got, _ := nodeFrom(node); got.Mark.Shielded != test.shielded || got.Protected != test.protected {
			t.Errorf("%s: Shielded is %t, and Protected %t", name, got.Mark.Shielded, got.Protected)
		}
		if err := writeMark(node, Mark{}); err != nil || len(node.Labels) > 0 || (len(node.Annotations) > 0) != test.protected {
			t.Errorf("%s: without the mark it has %v and %v: %v", name, node.Labels, node.Annotations, err)
		}
	}
}

func TestANodeThatKarpenterIsRemovingIsRecognised(t *testing.T) {
	tainted := func(key string) *corev1.Node {
		return &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: key}}}}
	}
	for node, want := range map[*corev1.Node]bool{
		tainted("karpenter.sh/disrupted"):                                     true,
		tainted("karpenter.sh/disruption"):                                    true,
		tainted("karpenter.sh/unregistered"):                                  false,
		{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.Now())}}: true,
	} {
		if got, err := nodeFrom(node); err != nil || got.Disrupted != want {
			t.Errorf("with the taints %v, Disrupted is %t and the error %v", node.Spec.Taints, got.Disrupted, err)
		}
	}
}
