package drain_test

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

// The server has no controllers here, so a budget's status stays as the test writes it.
func TestABudgetIsReadAsTheServerReadsIt(t *testing.T) {
	t.Parallel()
	unconfirmed := map[string]metav1.Time{}
	for n := range 2001 {
		unconfirmed[fmt.Sprint("pod-", n)] = metav1.Now()
	}
	for name, c := range map[string]struct {
		status        policyv1.PodDisruptionBudgetStatus
		held, lasting bool
	}{
		"open":                 {status: policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, ExpectedPods: 1, DisruptionsAllowed: 1}},
		"strict":               {status: policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, ExpectedPods: 1, DesiredHealthy: 1}, held: true, lasting: true},
		"open before an edit":  {status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: 1, DisruptionsAllowed: 1}, held: true},
		"shut before an edit":  {status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: 1, DesiredHealthy: 1}, held: true},
		"too many unconfirmed": {status: policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, ExpectedPods: 1, DisruptionsAllowed: 1, DisruptedPods: unconfirmed}, held: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := siteOn(t, bare.Config(t))
			pod := s.podUnder(c.status)

			load, err := drain.Drainer{Cluster: s.kube}.Inspect(t.Context(), drain.Node{Name: s.name})
			if err != nil || load.Pods != 1 || load.Stuck() != c.held || load.Lasting() != c.lasting {
				t.Errorf("an inspection gave %+v and error %v", load, err)
			}
			if err := s.kube.Evict(t.Context(), pod); c.held && !errors.Is(err, drain.ErrBudget) || !c.held && err != nil {
				t.Errorf("the eviction gave %v", err)
			}
		})
	}
}

func TestAnUnreadyPodIsHeldAsItsBudgetsPolicySays(t *testing.T) {
	t.Parallel()
	for policy, held := range map[policyv1.UnhealthyPodEvictionPolicyType]bool{policyv1.AlwaysAllow: false, policyv1.IfHealthyBudget: true} {
		s := siteOn(t, bare.Config(t))
		pod := s.podUnder(policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 2, ExpectedPods: 1, DesiredHealthy: 1})
		_, err := s.PolicyV1().PodDisruptionBudgets(s.name).Patch(t.Context(), "db", types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unhealthyPodEvictionPolicy":%q}}`, policy), metav1.PatchOptions{})
		s.must(err)
		_, err = s.CoreV1().Pods(s.name).Patch(t.Context(), "db", types.MergePatchType, []byte(`{"status":{"conditions":null}}`), metav1.PatchOptions{}, "status")
		s.must(err)
		load, err := drain.Drainer{Cluster: s.kube}.Inspect(t.Context(), drain.Node{Name: s.name})
		if refusal := s.kube.Evict(t.Context(), pod); err != nil || load.Stuck() != held || (refusal != nil) != held {
			t.Errorf("under %s an inspection gave %+v and error %v, and the eviction %v", policy, load, err, refusal)
		}
	}
}

// podUnder makes a ready pod on a node named after the site, and a budget for it with this status.
func (s *site) podUnder(status policyv1.PodDisruptionBudgetStatus) drain.Pod {
	s.t.Helper()
	ctx, pods, budgets := s.t.Context(), s.CoreV1().Pods(s.name), s.PolicyV1().PodDisruptionBudgets(s.name)
	template := s.template("db")
	template.Name, template.Spec.NodeName, template.OwnerReferences = "db", s.name, ownedBy("StatefulSet")
	pod, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
	s.must(err)
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	s.must(err)

	budget, err := budgets.Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector("db"), MinAvailable: new(intstr.FromInt(1))},
	}, metav1.CreateOptions{})
	s.must(err)
	budget.Status = status
	_, err = budgets.UpdateStatus(ctx, budget, metav1.UpdateOptions{})
	s.must(err)
	return s.readyPod("db", "")
}
