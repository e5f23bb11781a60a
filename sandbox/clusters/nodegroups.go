package clusters

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/controllers"
)

// managedNodes is how EKS reaches the nodes of a cluster's managed node groups.
type managedNodes struct{ *Cluster }

func (s *Set) nodesOf(account, region, name string) cloud.Nodes {
	found := s.where(func(f *footprint) bool {
		return f.eks != nil && f.account == account && f.region == region && f.eks.Name == name
	})
	if len(found) == 0 {
		return nil
	}
	return managedNodes{found[0]}
}

func (m managedNodes) AwaitAPIServer(ctx context.Context) error { return m.awaitStart(ctx) }

var errNoNode = errors.New("the instance has no node")

func (m managedNodes) find(ctx context.Context, instance string) (coreclient.CoreV1Interface, *corev1.Node, error) {
	config, err := m.Admin(ctx)
	if err != nil {
		return nil, nil, err
	}
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	nodes, err := core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, err
	}
	for _, node := range nodes.Items {
		if strings.HasSuffix(node.Spec.ProviderID, "/"+instance) {
			return core, &node, nil
		}
	}
	return nil, nil, errNoNode
}

func (m managedNodes) Joined(ctx context.Context, instance string) bool {
	_, _, err := m.find(ctx, instance)
	return err == nil
}

func (m managedNodes) Cordon(ctx context.Context, instance string, cordon bool) error {
	core, node, err := m.find(ctx, instance)
	if err == nil {
		_, err = core.Nodes().Patch(ctx, node.Name, types.MergePatchType, fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, cordon), metav1.PatchOptions{})
	}
	return err
}

func (m managedNodes) Evict(ctx context.Context, instance string) (int, error) {
	core, node, err := m.find(ctx, instance)
	switch {
	case errors.Is(err, errNoNode):
		return 0, nil
	case err != nil:
		return 0, err
	}
	return controllers.Evict(ctx, core, node.Name)
}
