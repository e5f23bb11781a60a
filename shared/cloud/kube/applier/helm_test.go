package applier_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-dev/slipway/sandbox/controlplane/controlplanetest"
	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

func (f *fixture) helm(kubeconfig string, args ...string) string {
	f.t.Helper()
	path, err := tools.Find(f.t.Context(), tools.Helm, nil)
	f.must(err)
	command := exec.CommandContext(f.t.Context(), path, append(args, "--namespace", f.name, "--no-hooks")...)
	var complaints bytes.Buffer
	command.Env, command.Stderr = []string{"HOME=" + f.t.TempDir(), "KUBECONFIG=" + kubeconfig}, &complaints
	output, err := command.Output()
	if err != nil {
		f.t.Fatalf("helm %q: %v\n%s", args, err, &complaints)
	}
	return string(output)
}

// specs has those of the workloads and Services.
func (f *fixture) specs() map[string]any {
	specs := map[string]any{}
	for _, resource := range []schema.GroupVersionResource{deployments, deployments.GroupVersion().WithResource("daemonsets"), services} {
		list, err := f.in(resource).List(f.t.Context(), metav1.ListOptions{})
		f.must(err)
		for _, object := range list.Items {
			specs[resource.Resource+"/"+object.GetName()] = object.Object["spec"]
		}
	}
	return specs
}

func TestTakingOverARealHelmReleaseChangesNoSpec(t *testing.T) {
	reference := os.Getenv("SLIPWAY_REFERENCE")
	if reference == "" {
		t.Skip("SLIPWAY_REFERENCE does not name a folder beside the real add-ons")
	}
	t.Parallel()
	// Helm 3 applies on the client's side, and Helm 4 on the server's.
	for _, mode := range []string{"--server-side=false", "--server-side=true"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			// The charts' webhooks and cluster-wide objects would be in the other tests' way.
			var own controlplanetest.Shared
			t.Cleanup(own.Stop)
			for chart, values := range map[string]string{
				"metrics-server": "replicas=2", "ingress-nginx": "controller.metrics.enabled=true",
				"aws-load-balancer-controller": "clusterName=shop", "karpenter": "settings.clusterName=shop",
			} {
				t.Run(chart, func(t *testing.T) {
					f := &fixture{t: t, name: chart, config: own.Config(t), admin: dynamic.NewForConfigOrDie(own.Config(t))}
					release := []string{chart, filepath.Join(reference, "..", "addons", chart), "--set", values}
					f.helm(own.Kubeconfig(t), append([]string{"install", mode, "--create-namespace"}, release...)...)
					file := f.helm(own.Kubeconfig(t), append([]string{"template", "--include-crds", "--dry-run=server", "--take-ownership"}, release...)...)
					before := f.specs()
					f.record()
					var planned sync.Map
					f.options.Compare = func(c applier.Comparison) { planned.Store(c.ID, cmp.Diff(c.Before["spec"], c.After["spec"])) }
					f.must(f.plan(file).Err())
					for id, diff := range planned.Range {
						if diff != "" {
							t.Errorf("the plan changes %s:\n%s", id, diff)
						}
					}
					for _, change := range f.sync(file).Changes {
						f.expectText(change.Detail, "taken over from Helm")
					}
					f.equal(f.specs(), before)
					f.equal(len(before) >= 2, true)
					f.settled(file)
				})
			}
		})
	}
}
