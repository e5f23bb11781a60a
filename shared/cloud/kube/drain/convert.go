package drain

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/kube/placement"
)

// startupTaints keep pods off a node whose kubelet already reports Ready.
var startupTaints = []string{
	corev1.TaintNodeNotReady,
	corev1.TaintNodeUnreachable,
	corev1.TaintNodeNetworkUnavailable,
	"node.cloudprovider.kubernetes.io/uninitialized",
	"node.cilium.io/agent-not-ready",
	"ebs.csi.aws.com/agent-not-ready",
	"efs.csi.aws.com/agent-not-ready",
	"zalando.org/node-not-ready",
}

// isDisruptionTaint knows Karpenter's taint in v1 and in v1beta1.
func isDisruptionTaint(taint corev1.Taint) bool {
	return taint.Key == "karpenter.sh/disrupted" || taint.Key == "karpenter.sh/disruption"
}

// instanceID reads aws:///<zone>/<instance>.
func instanceID(providerID string) string {
	if !strings.HasPrefix(providerID, "aws://") {
		return ""
	}
	return providerID[strings.LastIndexByte(providerID, '/')+1:]
}

func nodeFrom(node *corev1.Node) (Node, error) {
	stored, err := readMark(node)
	n := Node{
		Name:        node.Name,
		InstanceID:  instanceID(node.Spec.ProviderID),
		Labels:      node.Labels,
		Kubelet:     node.Status.NodeInfo.KubeletVersion,
		Since:       node.CreationTimestamp.Time,
		Trouble:     "its kubelet has not reported",
		Cordoned:    node.Spec.Unschedulable,
		HasVolumes:  len(node.Status.VolumesAttached) > 0,
		Disrupted:   node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, isDisruptionTaint),
		Mark:        stored.Mark,
		Allocatable: placement.ResourcesOf(node.Status.Allocatable),
		// The cordon's taint comes and goes some time after the cordon.
		Taints: slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
			return stored.Tainted && isPendingTaint(t) || t.Key == corev1.TaintNodeUnschedulable
		}),
	}
	_, shielded := stored.Annotations[ShieldAnnotation]
	annotated := node.Annotations[ShieldAnnotation] == "true"
	// Someone may have lifted the shield by hand.
	n.Protected, n.Mark.Shielded = annotated && !shielded, annotated && stored.Shielded
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		if !condition.LastTransitionTime.IsZero() {
			n.Since = condition.LastTransitionTime.Time
		}
		if n.Ready, n.Trouble = condition.Status == corev1.ConditionTrue, ""; !n.Ready {
			n.Trouble = fault.Shorten(fault.Printable(cmp.Or(condition.Message, condition.Reason, "no reason given")), 200)
		}
	}
	for _, taint := range node.Spec.Taints {
		if n.Ready && slices.Contains(startupTaints, taint.Key) {
			n.Ready, n.Trouble = false, "it has the taint "+taint.Key
		}
	}
	return n, err
}

func podFrom(pod *corev1.Pod) Pod {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	p := Pod{
		Namespace:       pod.Namespace,
		Name:            pod.Name,
		UID:             string(pod.UID),
		Node:            pod.Spec.NodeName,
		Labels:          pod.Labels,
		Created:         pod.CreationTimestamp.Time,
		Finished:        pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
		Mirror:          mirror,
		ToleratesCordon: slices.ContainsFunc(pod.Spec.Tolerations, toleratesCordon),
		Unstarted:       pod.Status.Phase == corev1.PodPending,
		Task:            pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure,
		Failure:         failureOf(pod),
		Rules:           placement.RulesOf(pod),
		ProtectedUntil:  protectedUntil(pod),
		IndexFailures:   indexFailures(pod),
		StandsFor:       pod.Annotations[placeholderKey],
	}
	if pod.Namespace != SystemNamespace {
		p.StandsFor = ""
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			p.Ready, p.ReadySince = true, condition.LastTransitionTime.Time
		}
	}
	if pod.DeletionTimestamp != nil {
		p.Deadline = pod.DeletionTimestamp.Time
	}
	p.OwnerKind, p.Owner = workloadOf(pod)
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			p.Claims = append(p.Claims, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			p.Claims, p.Ephemeral = append(p.Claims, pod.Name+"-"+volume.Name), append(p.Ephemeral, pod.Name+"-"+volume.Name)
		}
	}
	return p
}

func toleratesCordon(t corev1.Toleration) bool {
	return (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
}

func workloadOf(pod *corev1.Pod) (kind, name string) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return "static pod", strings.TrimSuffix(pod.Name, "-"+pod.Spec.NodeName)
	}
	if owner == nil {
		return Bare, pod.Name
	}
	if deployment, found := strings.CutSuffix(owner.Name, "-"+pod.Labels["pod-template-hash"]); found && owner.Kind == "ReplicaSet" {
		return "Deployment", deployment
	}
	return owner.Kind, owner.Name
}

func failureOf(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			return fault.Shorten(fault.Printable(cmp.Or(condition.Message, condition.Reason)), 200)
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting := container.State.Waiting; {
		case container.Ready:
		case waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing":
			return fault.Shorten(fault.Printable(waiting.Reason), 100)
		case container.RestartCount > 0:
			return "container " + container.Name + " has restarted"
		}
	}
	return ""
}
