// Package shutdown does what a teardown does inside a cluster, and takes it back if the teardown is withdrawn.
// All that it needs for that is kept in the cluster itself.
package shutdown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/shared/cloud/kube"
)

// stoppedLabel holds the replicas that a Deployment had.
const stoppedLabel = "slipway.dev/stopped-replicas"

// awsControllers make AWS resources, and their charts may be given any namespace. These are their labels app.kubernetes.io/name.
// Other add-ons keep running: one may be a webhook, without which no Deployment could be scaled down or up again.
var awsControllers = []string{"karpenter", "aws-load-balancer-controller", "aws-cluster-autoscaler", "aws-ebs-csi-driver"}

// StopControllers scales to zero what could make AWS resources again. Scaling is no eviction, so no budget delays it.
func StopControllers(ctx context.Context, api kubernetes.Interface) (stopped int, err error) {
	var firstProblem error
	err = kube.Each(ctx, api.AppsV1().Deployments("").List, func(deployment *appsv1.Deployment) {
		controller := deployment.Namespace == metav1.NamespaceSystem || slices.Contains(awsControllers, deployment.Labels["app.kubernetes.io/name"])
		if !controller || deployment.Spec.Replicas == nil || *deployment.Spec.Replicas == 0 {
			return
		}
		switch err := patch(ctx, api, deployment, fmt.Sprintf(`{"metadata":{"labels":{%q:"%d"}},"spec":{"replicas":0}}`, stoppedLabel, *deployment.Spec.Replicas)); {
		case err == nil:
			stopped++
		case firstProblem == nil:
			firstProblem = err
		}
	})
	return stopped, errors.Join(err, firstProblem)
}

func patch(ctx context.Context, api kubernetes.Interface, deployment *appsv1.Deployment, body string) error {
	_, err := api.AppsV1().Deployments(deployment.Namespace).Patch(ctx, deployment.Name, types.MergePatchType, []byte(body), metav1.PatchOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("scaling Deployment %s/%s: %w", deployment.Namespace, deployment.Name, err)
	}
	return nil
}

// Stopped lists the Deployments that StopControllers has scaled down.
func Stopped(ctx context.Context, api kubernetes.Interface) ([]appsv1.Deployment, error) {
	list, err := api.AppsV1().Deployments("").List(ctx, metav1.ListOptions{LabelSelector: stoppedLabel})
	if err != nil {
		return nil, fmt.Errorf("listing the Deployments that a teardown has stopped: %w", err)
	}
	return list.Items, nil
}

// Restart gives one its replicas back, unless someone has scaled it up since.
func Restart(ctx context.Context, api kubernetes.Interface, deployment *appsv1.Deployment) error {
	spec := "{}"
	if replicas, err := strconv.Atoi(deployment.Labels[stoppedLabel]); err == nil && deployment.Spec.Replicas != nil && *deployment.Spec.Replicas == 0 {
		spec = fmt.Sprintf(`{"replicas":%d}`, replicas)
	}
	return patch(ctx, api, deployment, fmt.Sprintf(`{"metadata":{"labels":{%q:null}},"spec":%s}`, stoppedLabel, spec))
}
