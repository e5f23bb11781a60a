package kubelet

import (
	"context"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotations that script a pod.
const (
	// ExitCode is what its containers exit with. A pod that restarts them never becomes Ready.
	ExitCode = "sandbox.slipway.dev/exit-code"
	// StartAfter is how long it stays Pending, such as "30s".
	StartAfter = "sandbox.slipway.dev/start-after"
	// Waiting is the reason for which its containers never start, such as "InvalidImageName".
	Waiting = "sandbox.slipway.dev/waiting"
	// StopAfter is how long it takes to terminate, at most its grace period.
	StopAfter = "sandbox.slipway.dev/stop-after"
)

const (
	volumePollInterval = 100 * time.Millisecond
	// crashes is how often a container in a crash loop is said to have restarted. A real kubelet takes a minute to get there.
	crashes = 3
)

func (f *Fleet) syncPod(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	switch state := f.state(pod.Spec.NodeName); {
	case state == gone:
		return 0, f.removePod(ctx, pod)
	case state != healthy:
		return 0, nil
	case pod.DeletionTimestamp != nil:
		if left := time.Until(stopTime(pod)); left > 0 {
			return left, nil
		}
		return 0, f.removePod(ctx, pod)
	case finished(pod):
		return 0, nil
	}
	if left := time.Until(pod.CreationTimestamp.Add(duration(pod.Annotations[StartAfter]))); left > 0 {
		return left, nil
	}
	if pod.Status.Phase == corev1.PodPending {
		if attached, err := f.volumesAttached(ctx, pod); err != nil || !attached {
			return volumePollInterval, err
		}
		if exist, err := f.filesExist(ctx, pod); err != nil || !exist {
			return volumePollInterval, err
		}
	}
	return 0, f.reportPod(ctx, pod)
}

func (f *Fleet) removePod(ctx context.Context, pod *corev1.Pod) error {
	pods := f.core.Pods(pod.Namespace)
	// The Job controller keeps its finalizer on a pod, and waits to replace it, until the pod has a final phase.
	if len(pod.Finalizers) > 0 && !finished(pod) {
		pod.Status.Phase = corev1.PodFailed
		if _, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

func (f *Fleet) reportPod(ctx context.Context, pod *corev1.Pod) error {
	phase, ready, state := outcome(pod)
	if pod.Status.Phase == phase && len(pod.Status.ContainerStatuses) > 0 && conditionHolds(pod, corev1.PodReady) == ready {
		return nil
	}
	status := &pod.Status
	status.Phase = phase
	if status.PodIP == "" {
		n := f.addresses.Add(1)
		status.PodIP, status.StartTime = fmt.Sprintf("10.2.%d.%d", byte(n/250), n%250+1), new(metav1.Now())
	}
	setCondition(pod, corev1.PodInitialized, true)
	setCondition(pod, corev1.ContainersReady, ready)
	setCondition(pod, corev1.PodReady, ready)
	status.ContainerStatuses = nil
	var restarts int32
	if phase == corev1.PodRunning && !ready {
		restarts = crashes
	}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: ready, Started: &ready, State: state, RestartCount: restarts,
		})
	}
	_, err := f.core.Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// outcome is what becomes of a pod once it has started.
func outcome(pod *corev1.Pod) (phase corev1.PodPhase, ready bool, state corev1.ContainerState) {
	text, exits := pod.Annotations[ExitCode]
	code, err := strconv.ParseInt(text, 10, 32)
	if exits && err != nil {
		code = 1
	}
	exits = exits || belongsToJob(pod)
	now := metav1.Now()
	switch policy := pod.Spec.RestartPolicy; {
	case pod.Annotations[Waiting] != "":
		return corev1.PodPending, false, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: pod.Annotations[Waiting]}}
	case !exits:
		return corev1.PodRunning, true, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
	case policy == corev1.RestartPolicyAlways:
		return corev1.PodRunning, false, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	}
	ended := &corev1.ContainerStateTerminated{ExitCode: int32(code), Reason: "Completed", StartedAt: now, FinishedAt: now}
	phase = corev1.PodSucceeded
	if code != 0 {
		phase, ended.Reason = corev1.PodFailed, "Error"
	}
	return phase, false, corev1.ContainerState{Terminated: ended}
}

func stopTime(pod *corev1.Pod) time.Time {
	var grace time.Duration
	if pod.DeletionGracePeriodSeconds != nil {
		grace = time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
	}
	// The deletion timestamp is the end of the grace period.
	return pod.DeletionTimestamp.Add(min(duration(pod.Annotations[StopAfter]), grace) - grace)
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func conditionHolds(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

func setCondition(pod *corev1.Pod, kind corev1.PodConditionType, holds bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			pod.Status.Conditions[i] = condition
			return
		}
	}
	pod.Status.Conditions = append(pod.Status.Conditions, condition)
}

// duration reads an annotation. Anything but a duration means no delay.
func duration(text string) time.Duration {
	d, _ := time.ParseDuration(text)
	return d
}
