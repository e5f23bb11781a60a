package health

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// A container that has failed so often, or for so long, is not just waiting for something else to start.
const (
	stuckRestarts = 3
	stuckAfter    = 45 * time.Second
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

var noSuchImage = regexp.MustCompile(`code = NotFound|: not found$|manifest unknown`)

// HasPods is false while a workload's pods are still those from before its change.
func (v Verdict) HasPods() bool { return v.Trouble != unobserved }

// Explain adds to the verdict on a workload the pod that tells most. Only a pod of the present template that was
// made since the change can make a failure certain: the others may be what the change is to mend.
func (v Verdict) Explain(whole *unstructured.Unstructured, changed time.Time, pods []corev1.Pod, replicaSets []metav1.PartialObjectMetadata) Verdict {
	o, worst, rank := object{whole}, "", 0
	for i := range pods {
		pod := &pods[i]
		owned, present := o.owns(pod, replicaSets)
		found := troubleOf(pod)
		if !owned || pod.DeletionTimestamp != nil || found.Trouble == "" {
			continue
		}
		certain := present && !pod.CreationTimestamp.Time.Before(changed)
		// A Job keeps its own count of failures.
		found.Hopeless, found.Stuck = found.Hopeless && certain, found.Stuck && certain && o.GetKind() != "Job"
		v.Hopeless, v.Stuck, v.Unplaced = v.Hopeless || found.Hopeless, v.Stuck || found.Stuck, v.Unplaced || found.Unplaced
		if score := weigh(true, found.Trouble != notReady, present, found.Stuck, found.Hopeless); score > rank {
			worst, rank = fmt.Sprintf("; pod %s %s", pod.Name, found.Trouble), score
		}
	}
	v.Trouble += worst
	return v
}

// weigh takes its signs in rising order of weight.
func weigh(signs ...bool) (score int) {
	for i, sign := range signs {
		if sign {
			score += 1 << i
		}
	}
	return score
}

// owns also says whether the pod has the object's present template.
func (o object) owns(pod *corev1.Pod, replicaSets []metav1.PartialObjectMetadata) (owned, present bool) {
	switch o.GetKind() {
	case "Pod":
		return pod.UID == o.GetUID(), true
	case "Deployment":
		at := slices.IndexFunc(replicaSets, func(set metav1.PartialObjectMetadata) bool {
			return metav1.IsControlledBy(pod, &set) && metav1.IsControlledBy(&set, o)
		})
		return at >= 0, at >= 0 && replicaSets[at].Annotations[revisionAnnotation] == o.GetAnnotations()[revisionAnnotation]
	case "StatefulSet":
		present = pod.Labels[appsv1.StatefulSetRevisionLabel] == o.text("status", "updateRevision")
	case "DaemonSet":
		present = pod.Labels["pod-template-generation"] == o.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
	default:
		present = true
	}
	return metav1.IsControlledBy(pod, o), present
}

const notReady = "is not ready"

func troubleOf(pod *corev1.Pod) Verdict {
	for _, condition := range pod.Status.Conditions {
		switch {
		case condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse:
			return Verdict{Trouble: fmt.Sprintf("is %s: %s", condition.Reason, condition.Message), Unplaced: true}
		case condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue, pod.Status.Phase == corev1.PodSucceeded:
			return Verdict{}
		}
	}
	lasting := pod.Status.StartTime != nil && time.Since(pod.Status.StartTime.Time) >= stuckAfter
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting, ended := container.State.Waiting, container.State.Terminated
		switch {
		case ended != nil && ended.ExitCode != 0:
			return Verdict{Trouble: fmt.Sprintf("has container %s, which exited with %d (%s)", container.Name, ended.ExitCode, ended.Reason)}
		case waiting == nil || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing":
			continue
		}
		found := Verdict{Trouble: strings.TrimSuffix(fmt.Sprintf("has container %s in %s: %s", container.Name, waiting.Reason, waiting.Message), ": ")}
		switch last := container.LastTerminationState.Terminated; waiting.Reason {
		case "InvalidImageName", "ErrImageNeverPull":
			found.Hopeless = true
		case "ErrImagePull", "ImagePullBackOff":
			found.Hopeless, found.Stuck = noSuchImage.MatchString(waiting.Message), lasting && waiting.Reason == "ImagePullBackOff"
		case "CrashLoopBackOff":
			if found.Stuck = lasting || container.RestartCount >= stuckRestarts; last != nil {
				found.Trouble = fmt.Sprintf("has container %s in %s: it exited with %d (%s)", container.Name, waiting.Reason, last.ExitCode, last.Reason)
			}
		}
		return found
	}
	return Verdict{Trouble: notReady}
}
