package drain

import (
	"context"
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const temporaryLabel = "slipway.dev/temporary"

// LendBudgets gives a disruption budget to each workload that has several pods, one of them on these nodes, and no budget.
// That holds another drainer to the pace of Slipway's own.
func (k *Kube) LendBudgets(ctx context.Context, workloads *Workloads, nodes []string) error {
	known := map[string][]Budget{}
	for _, r := range workloads.All() {
		if r.Scale == nil || r.Wanted < 2 || !slices.ContainsFunc(r.Pods, func(pod *Pod) bool { return slices.Contains(nodes, pod.Node) }) {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(r.Scale.Selector)
		if _, listed := known[r.Namespace]; !listed && err == nil {
			known[r.Namespace], err = k.Budgets(ctx, r.Namespace)
		}
		if err != nil {
			return fmt.Errorf("reading the disruption budgets of %s: %w", r.Workload, err)
		}
		// No pod can be evicted that two budgets select.
		lent := Budget{Namespace: r.Namespace, Name: "slipway-temporary-" + r.Key, Selector: selector}
		if slices.ContainsFunc(workloads.Pods, func(pod Pod) bool { return lent.Selects(pod) && len(selecting(known[r.Namespace], pod)) > 0 }) {
			continue
		}
		_, err = k.policy.PodDisruptionBudgets(r.Namespace).Create(ctx, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: lent.Name, Labels: map[string]string{temporaryLabel: "true"}},
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector: r.Scale.Selector, MaxUnavailable: new(intstr.FromInt(Unavailable(r.Wanted))), UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
			},
		}, metav1.CreateOptions{FieldManager: fieldManager})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("giving %s a disruption budget: %w", r.Workload, err)
		}
		known[r.Namespace] = append(known[r.Namespace], lent)
	}
	return nil
}

// RecallBudgets deletes those that LendBudgets made.
func (k *Kube) RecallBudgets(ctx context.Context) error {
	list, err := k.policy.PodDisruptionBudgets("").List(ctx, metav1.ListOptions{LabelSelector: temporaryLabel})
	if err != nil {
		return fmt.Errorf("listing temporary disruption budgets: %w", err)
	}
	for _, budget := range list.Items {
		if err := k.policy.PodDisruptionBudgets(budget.Namespace).Delete(ctx, budget.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting budget %s/%s: %w", budget.Namespace, budget.Name, err)
		}
	}
	return nil
}
