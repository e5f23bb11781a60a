// Package health says what is unwell in a cluster, and which CloudWatch alarms are firing.
package health

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/shared/cloud/kube"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

// A cached list is cheap for the server, and fresh enough for troubles that must last minutes to count.
var cached = metav1.ListOptions{ResourceVersion: "0"}

// Troubles names the nodes that are not Ready, and the workloads of kube-system and of add-ons that are down.
// Each trouble keeps its words for as long as it lasts.
func Troubles(ctx context.Context, client kubernetes.Interface) ([]string, error) {
	if err := kube.Probe(ctx, client.CoreV1()); err != nil {
		return nil, err
	}
	troubles, err := systemWorkloads(ctx, client)
	if err != nil {
		return nil, err
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, cached)
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	for _, node := range nodes.Items {
		ready := func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}
		// A cordoned node is on its way out, by someone's choice.
		if !node.Spec.Unschedulable && !slices.ContainsFunc(node.Status.Conditions, ready) {
			troubles = append(troubles, "node "+node.Name+" is not Ready")
		}
	}
	return troubles, nil
}

// systemWorkloads lists a page at a time, as add-ons may be in any namespace of a large cluster.
func systemWorkloads(ctx context.Context, client kubernetes.Interface) (troubles []string, err error) {
	apps := client.AppsV1()
	down := func(kind string, workload metav1.Object) {
		if workload.GetNamespace() == metav1.NamespaceSystem || applier.IsOfAddon(appsv1.GroupName, kind, workload) {
			troubles = append(troubles, fmt.Sprintf("%s %s/%s is not available", kind, workload.GetNamespace(), workload.GetName()))
		}
	}
	err = kube.Each(ctx, apps.Deployments("").List, func(deployment *appsv1.Deployment) {
		// A deployment whose new pods never start stays Available on its old ones, and says so only as Progressing.
		if slices.ContainsFunc(deployment.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
			return c.Status == corev1.ConditionFalse && (c.Type == appsv1.DeploymentAvailable || c.Type == appsv1.DeploymentProgressing)
		}) || deployment.Status.UpdatedReplicas < deployment.Status.Replicas && deployment.Status.UnavailableReplicas > 0 {
			down("Deployment", deployment)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing deployments: %w", err)
	}
	err = kube.Each(ctx, apps.DaemonSets("").List, func(set *appsv1.DaemonSet) {
		// In a large cluster some node is always starting. An update that sticks at its first pod is no such case.
		stuck := set.Status.NumberUnavailable > 0 && set.Status.UpdatedNumberScheduled <= set.Status.NumberUnavailable
		if stuck || 4*set.Status.NumberUnavailable > set.Status.DesiredNumberScheduled {
			down("DaemonSet", set)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing daemon sets: %w", err)
	}
	err = kube.Each(ctx, apps.StatefulSets("").List, func(set *appsv1.StatefulSet) {
		if set.Status.ReadyReplicas < set.Status.Replicas {
			down("StatefulSet", set)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing stateful sets: %w", err)
	}
	return troubles, nil
}
