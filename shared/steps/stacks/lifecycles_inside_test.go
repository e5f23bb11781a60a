package stacks_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/sandbox/kubelet"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps"
	"github.com/slipway-dev/slipway/shared/steps/manifests"
	"github.com/slipway-dev/slipway/shared/steps/nodes"
)

// door leads a cluster to the shared API server. It counts writes, and can let the caller in as a user who may only read.
type door struct {
	writes   atomic.Int32
	readOnly atomic.Bool
}

func (d *door) count() int { return int(d.writes.Swap(0)) }

func (d *door) deny() (undo func()) {
	d.readOnly.Store(true)
	return func() { d.readOnly.Store(false) }
}

func (f *fleet) openDoor(c *cluster.Cluster) *door {
	config, d := plane.Config(f.t), &door{}
	rbac, reader := must(kubernetes.NewForConfig(config)).RbacV1(), metav1.ObjectMeta{Name: "reader-" + f.account}
	must(rbac.ClusterRoles().Create(f.t.Context(), &rbacv1.ClusterRole{ObjectMeta: reader,
		Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch"}}}}, metav1.CreateOptions{}))
	must(rbac.ClusterRoleBindings().Create(f.t.Context(), &rbacv1.ClusterRoleBinding{ObjectMeta: reader,
		RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: reader.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: reader.Name}}}, metav1.CreateOptions{}))

	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(config.Host)))
	proxy.Transport = must(rest.TransportFor(config))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Authorization")
		if d.readOnly.Load() {
			r.Header.Set("Impersonate-User", reader.Name)
		}
		if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
			d.writes.Add(1)
		}
		proxy.ServeHTTP(w, r)
	}))
	f.t.Cleanup(server.Close)
	must(0, os.WriteFile(f.env.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	c.APIServerURL, f.env.Token = server.URL, func(context.Context, *cluster.Cluster) (string, error) { return "token", nil }
	return d
}

func TestEveryLifecycleOfTheObjectsInACluster(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo")
	d := f.openDoor(c)
	const definition = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s}, spec: {group: %[2]s, scope: Cluster,
  names: {plural: %[1]s, kind: %[3]s},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
`
	const objects, provisioners = "manifests/app/objects.yaml", "node-pools/" + cluster.KarpenterProfile + "/provisioners.yaml"
	f.files[objects] = fmt.Sprintf(definition, "nodepools", "karpenter.sh", "NodePool") + fmt.Sprintf(definition, "ec2nodeclasses", "karpenter.k8s.aws", "EC2NodeClass") +
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: first, namespace: default}, data: {size: x}}\n"
	must(f.run(c, workflow.Provision, append(stackSteps[:len(stackSteps):len(stackSteps)], manifests.Step.Harness())...))
	d.count()
	grow := func(file string) func() {
		return func() { f.files[file] = strings.Replace(f.files[file], "size: x", "size: xx", 1) }
	}
	f.keepsPromises(c, subject{
		task: lifecycle.Manifests, steps: []run.Harness{steps.Begin.Harness(), manifests.Step.Harness()}, deny: d.deny, writes: d.count, change: grow(objects),
		remove: func() {
			f.files[objects] += fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: more-%d, namespace: default}}\n", f.runs)
		},
	})

	for _, name := range []string{"files.yaml", "userdata.yaml"} {
		f.files["node-pools/"+cluster.KarpenterProfile+"/"+name] = f.files["node-pools/worker/"+name]
	}
	f.files[provisioners] = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: {{ .NodePool.Name }} }, spec: {template: {metadata: {labels: {size: x}}}}}\n"
	f.keepsPromises(c, subject{
		task: lifecycle.KarpenterPools, steps: []run.Harness{steps.Begin.Harness(), nodes.Karpenter.Harness()}, deny: d.deny, writes: d.count, change: grow(provisioners),
		remove: func() {
			c.NodePools = append(c.NodePools, cluster.NodePool{
				Name: fmt.Sprint("batch-", f.runs), Profile: cluster.KarpenterProfile, InstanceTypes: []string{"m5.large"}, DiscountStrategy: "none",
			})
		},
	})
}

func TestEveryLifecycleOfTheRemovalOfAPool(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo")
	d := f.openDoor(c)
	leaveOne := func() {
		c.NodePools = f.cluster("demo", "general", "old").NodePools
		f.succeeds(c)
		c.NodePools = c.NodePools[:1]
	}
	f.keepsPromises(c, subject{task: lifecycle.PoolRemoval, steps: []run.Harness{steps.Begin.Harness(), nodes.RemovePools.Harness()}, deny: f.denying("DeleteStack"), writes: d.count, change: leaveOne})
	if !f.stack(c.PoolStackName("old")).Protected {
		t.Error("the stack that could not be deleted has lost its termination protection")
	}
}

// joinAll makes a node of each instance of the account, until the test ends.
func (f *fleet) joinAll() {
	kubelets, api := plane.Kubelets(f.t), must(kubernetes.NewForConfig(plane.Config(f.t)))
	var joining sync.WaitGroup
	joined := map[string]bool{}
	joining.Go(func() {
		for ctx := f.t.Context(); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			for _, instance := range f.cloud.Instances() {
				if instance.Account == f.account && !joined[instance.ID] {
					joined[instance.ID] = kubelets.Join(ctx, kubelet.Machine{Name: instance.ID, InstanceID: instance.ID, Zone: instance.Zone}) == nil
				}
			}
		}
	})
	f.t.Cleanup(func() {
		joining.Wait()
		for name := range joined {
			_ = api.CoreV1().Nodes().Delete(context.WithoutCancel(f.t.Context()), name, metav1.DeleteOptions{})
		}
	})
}

func TestEveryLifecycleOfTheRoll(t *testing.T) {
	f := newSerialFleet(t) // Other tests count the cordoned nodes of the shared API server.
	c := f.cluster("demo", "general", "spared")
	c.NodePools[0].MinSize, c.NodePools[1].MinSize = 1, 1
	d := f.openDoor(c)
	f.joinAll()
	f.succeeds(c)
	f.keepsPromises(c, subject{
		task: lifecycle.Roll, with: "node-pools/spared=Ignore", steps: []run.Harness{steps.Begin.Harness(), nodes.Roll.Harness()}, writes: d.count,
		deny: f.denying("CreateOrUpdateTags", "UpdateAutoScalingGroup", "SuspendProcesses", "SetInstanceProtection"),
		change: func() {
			f.files["node-pools/worker/userdata.yaml"] += "# changed\n"
			f.succeeds(c)
		},
	})
	for _, ended := range f.cloud.Terminations() {
		if ended.Instance.Account == f.account && ended.Instance.Tags[cluster.PoolNameTag] != "general" {
			t.Errorf("an instance of the ignored pool was ended: %+v", ended)
		}
	}
}
