package drain

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodePoolLabel is on the nodes that Karpenter made.
const NodePoolLabel = "karpenter.sh/nodepool"

// protectedUntil reads karpenter.sh/do-not-disrupt, which is "true", or how long it holds from the pod's start.
func protectedUntil(pod *corev1.Pod) time.Time {
	const ever = 100 * 365 * 24 * time.Hour
	value, since := pod.Annotations[ShieldAnnotation], pod.CreationTimestamp.Time
	if pod.Status.StartTime != nil {
		since = pod.Status.StartTime.Time
	}
	if value == "true" {
		return since.Add(ever)
	}
	if lasts, err := time.ParseDuration(value); err == nil {
		return since.Add(lasts)
	}
	return time.Time{}
}

// irreplaceable returns a blocker for a pod that must not be evicted, whatever its budget says.
func (r *round) irreplaceable(ctx context.Context, pod Pod) (*Blocker, error) {
	why := ""
	switch karpenters := r.node.Labels[NodePoolLabel] != ""; {
	case karpenters && r.node.Protected:
		why = "its node has the annotation " + ShieldAnnotation
	case karpenters && r.now.Before(pod.ProtectedUntil):
		why = "it has the annotation " + ShieldAnnotation
	case pod.OwnerKind == Bare:
		why = "no controller would bring it back"
	case pod.OwnerKind == "Job":
		retries, err := r.Cluster.Retries(ctx, pod)
		if err != nil {
			return nil, fmt.Errorf("reading Job %s/%s: %w", pod.Namespace, pod.Owner, err)
		}
		if retries <= 0 {
			why = fmt.Sprintf("%s has no retry left, and would fail", pod.Workload())
		}
	}
	if why == "" {
		return nil, nil
	}
	return &Blocker{Pod: pod.String(), Denial: why, Lasting: true, Irreplaceable: true}, nil
}

// Retries implements Cluster.
func (k *Kube) Retries(ctx context.Context, pod Pod) (int, error) {
	const plenty = 1 << 30
	job, err := k.batch.Jobs(pod.Namespace).Get(ctx, pod.Owner, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return plenty, nil
	} else if err != nil {
		return 0, err
	}
	switch onDisruption(job.Spec.PodFailurePolicy) {
	case batchv1.PodFailurePolicyActionIgnore:
		return plenty, nil
	case batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionFailIndex:
		return 0, nil
	default:
	}
	if limit := job.Spec.BackoffLimitPerIndex; limit != nil && pod.IndexFailures >= int(*limit) {
		return 0, nil
	}
	// The Job's status lags behind its pods, so those that are stopping or have failed are counted too.
	siblings, err := k.core.Pods(pod.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(job.Spec.Selector)})
	if err != nil || job.Spec.BackoffLimit == nil {
		return plenty, err
	}
	lost := int(job.Status.Failed)
	for _, sibling := range siblings.Items {
		uncounted := slices.Contains(sibling.Finalizers, batchv1.JobTrackingFinalizer)
		if uncounted && sibling.Status.Phase != corev1.PodSucceeded && (sibling.DeletionTimestamp != nil || sibling.Status.Phase == corev1.PodFailed) {
			lost++
		}
	}
	if pending := job.Status.UncountedTerminatedPods; pending != nil {
		lost = max(lost, int(job.Status.Failed)+len(pending.Failed))
	}
	return int(*job.Spec.BackoffLimit) - lost, nil
}

// onDisruption is the action of the first rule that an evicted pod is sure to match, or may match to its Job's harm.
func onDisruption(policy *batchv1.PodFailurePolicy) batchv1.PodFailurePolicyAction {
	if policy == nil {
		return batchv1.PodFailurePolicyActionCount
	}
	for _, rule := range policy.Rules {
		disrupted := slices.ContainsFunc(rule.OnPodConditions, func(p batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
			return p.Type == corev1.DisruptionTarget && p.Status != corev1.ConditionFalse
		})
		if disrupted || rule.Action != batchv1.PodFailurePolicyActionIgnore && matchesSignal(rule.OnExitCodes) {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

// matchesSignal reports whether the rule takes the exit code of a process that SIGKILL or SIGTERM has ended.
func matchesSignal(codes *batchv1.PodFailurePolicyOnExitCodesRequirement) bool {
	return codes != nil && slices.ContainsFunc([]int32{137, 143}, func(code int32) bool {
		return slices.Contains(codes.Values, code) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
	})
}

func indexFailures(pod *corev1.Pod) int {
	failures, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation])
	return failures
}
