package kube

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const probeTimeout = 10 * time.Second

// Probe returns nil if the API server is ready and accepts a write. The write is a dry run.
func Probe(ctx context.Context, core corev1client.CoreV1Interface) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := core.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
		return fmt.Errorf("asking for /readyz: %w", err)
	}
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "slipway-probe-"}}
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	if _, err := core.ConfigMaps(metav1.NamespaceSystem).Create(ctx, probe, options); err != nil {
		return fmt.Errorf("trying a write: %w", err)
	}
	return nil
}
