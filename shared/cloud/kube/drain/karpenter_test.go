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
			if got, _ := nodeFrom(node); got.Shielded != ours || (node.Labels[ShieldedLabel] != "") != ours {
				t.Errorf("after %+v on %q, Shielded is %t and the labels are %v", step.mark, before, got.Shielded, node.Labels)
			}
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
