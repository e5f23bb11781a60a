package teardown

import (
	"context"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/shared/cloud/kube"
)

// nodeSample is how many nodes are looked at to recognise a cluster.
const nodeSample = 100

// nodeInstances returns the instance IDs of some nodes.
func nodeInstances(ctx context.Context, api kubernetes.Interface) ([]string, error) {
	nodes, err := api.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: nodeSample})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	ids := make([]string, len(nodes.Items))
	for i, node := range nodes.Items {
		ids[i] = path.Base(node.Spec.ProviderID)
	}
	return ids, nil
}

// reclaimPolicies returns the policies by EBS volume ID.
func reclaimPolicies(ctx context.Context, api kubernetes.Interface) (map[string]string, error) {
	policies := map[string]string{}
	err := kube.Each(ctx, api.CoreV1().PersistentVolumes().List, func(volume *corev1.PersistentVolume) {
		var id string
		switch source := volume.Spec.PersistentVolumeSource; {
		case source.CSI != nil:
			id = source.CSI.VolumeHandle
		case source.AWSElasticBlockStore != nil:
			id = path.Base(source.AWSElasticBlockStore.VolumeID)
		default:
			return
		}
		if volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
			policies[id] = policyRetain
		} else if policies[id] == "" {
			policies[id] = policyDelete
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	return policies, nil
}
