package drain

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pageSize bounds the memory that a listing of all pods takes.
const pageSize = 2000

func eachPage[List metav1.ListInterface](ctx context.Context, what string, options metav1.ListOptions, list func(context.Context, metav1.ListOptions) (List, error), visit func(List)) error {
	for options.Limit = pageSize; ; {
		page, err := list(ctx, options)
		if err != nil {
			return fmt.Errorf("listing %s: %w", what, err)
		}
		if visit(page); page.GetContinue() == "" {
			return nil
		}
		options.Continue = page.GetContinue()
	}
}

// Workloads implements Cluster.
func (k *Kube) Workloads(ctx context.Context) (*Workloads, error) {
	w := &Workloads{Scales: map[Workload]Scale{}}
	unfinished := metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	err := eachPage(ctx, "pods", unfinished, k.core.Pods("").List, func(page *corev1.PodList) {
		for i := range page.Items {
			w.Pods = append(w.Pods, podFrom(&page.Items[i]))
		}
	})
	if err == nil {
		err = k.addScales(ctx, w)
	}
	if err == nil && slices.ContainsFunc(w.Pods, func(pod Pod) bool { return len(pod.Claims) > 0 }) {
		err = k.addVolumes(ctx, w)
	}
	return w, err
}

func (k *Kube) addScales(ctx context.Context, w *Workloads) error {
	add := func(kind string, object *metav1.ObjectMeta, replicas *int32, selector *metav1.LabelSelector) {
		if object.DeletionTimestamp == nil && replicas != nil {
			w.Scales[Workload{kind, object.Namespace, object.Name}] = Scale{int(*replicas), object.CreationTimestamp.Time, selector}
		}
	}
	err := eachPage(ctx, "Deployments", metav1.ListOptions{}, k.apps.Deployments("").List, func(page *appsv1.DeploymentList) {
		for _, item := range page.Items {
			add("Deployment", &item.ObjectMeta, item.Spec.Replicas, item.Spec.Selector)
		}
	})
	if err != nil {
		return err
	}
	err = eachPage(ctx, "StatefulSets", metav1.ListOptions{}, k.apps.StatefulSets("").List, func(page *appsv1.StatefulSetList) {
		for _, item := range page.Items {
			add("StatefulSet", &item.ObjectMeta, item.Spec.Replicas, item.Spec.Selector)
		}
	})
	// Most clusters have no ReplicaSet that is not a Deployment's.
	if err != nil || !slices.ContainsFunc(w.Pods, func(pod Pod) bool { return pod.OwnerKind == "ReplicaSet" }) {
		return err
	}
	own := metav1.ListOptions{LabelSelector: "!" + appsv1.DefaultDeploymentUniqueLabelKey}
	return eachPage(ctx, "ReplicaSets", own, k.apps.ReplicaSets("").List, func(page *appsv1.ReplicaSetList) {
		for _, item := range page.Items {
			add("ReplicaSet", &item.ObjectMeta, item.Spec.Replicas, item.Spec.Selector)
		}
	})
}

func (k *Kube) addVolumes(ctx context.Context, w *Workloads) error {
	reach := map[[2]string]*corev1.NodeSelector{}
	err := eachPage(ctx, "PersistentVolumes", metav1.ListOptions{}, k.core.PersistentVolumes().List, func(page *corev1.PersistentVolumeList) {
		for _, volume := range page.Items {
			// A released volume still names the claim that it once had.
			if claim, affinity := volume.Spec.ClaimRef, volume.Spec.NodeAffinity; claim != nil && affinity != nil && volume.Status.Phase != corev1.VolumeReleased {
				reach[[2]string{claim.Namespace, claim.Name}] = affinity.Required
			}
		}
	})
	for i := range w.Pods {
		pod := &w.Pods[i]
		for _, claim := range pod.Claims {
			// An ephemeral volume is made anew with its pod.
			if selector := reach[[2]string{pod.Namespace, claim}]; selector != nil && !slices.Contains(pod.Ephemeral, claim) {
				pod.Rules.Volumes = append(pod.Rules.Volumes, selector)
			}
		}
	}
	return err
}
