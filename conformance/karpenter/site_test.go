package karpenter

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/sandbox"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/controllers"
	"github.com/slipway-dev/slipway/sandbox/sandboxtest"
	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/sandbox/witness"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/fleet/api/client"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

const firstImage, nextImage = "ami-0123456789abcdef0", "ami-0fedcba9876543210"

var (
	box     = sandboxtest.Shared{Options: sandbox.Options{MaxWait: time.Second, SweepEvery: -1}}
	sites   = map[string]*site{"real": {account: "200000000001"}, "stand-in": {account: "200000000002"}}
	running []*tools.Process
)

func TestMain(m *testing.M) {
	box.Main(m)
	for _, process := range running {
		process.Stop()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is a cluster that the scenarios use one after the other, each with pools of its own.
type site struct {
	*sandbox.Sandbox
	t                   *testing.T
	account, kubeconfig string
	registry            *client.Client
	record              *cluster.Cluster
	ec2                 *ec2.Client
	kube                kubernetes.Interface
}

// onBoth runs a scenario against the real Karpenter and against the stand-in.
func onBoth(t *testing.T, scenario func(*site)) {
	if _, err := build(); err != nil {
		t.Fatal(err)
	}
	for name, s := range sites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if s.t = t; s.kube == nil {
				s.create(name)
			}
			s.record.NodePools = s.record.NodePools[:1]
			defer s.tidy()
			scenario(s)
		})
	}
}

// profile is the ready one, with an image by ID and with items for a static pool and a startup taint.
func profile(t *testing.T) string {
	text := string(must(fs.ReadFile(examples.Addons(), "karpenter/node-pools/worker-karpenter/provisioners.yaml")))
	for _, edit := range [][2]string{
		{"  amiSelectorTerms:\n", "  amiFamily: AL2023\n  amiSelectorTerms:\n"},
		{"- alias: al2023@latest", "- id: {{ $items.node_image }}"},
		{"  limits:\n", "  {{- if index $items `replicas` }}\n  replicas: {{ $items.replicas }}\n  {{- else }}\n  limits:\n"},
		{"  disruption:\n", "  {{- end }}\n  disruption:\n"},
		{"      requirements:\n", "      startupTaints: [{{ with index $items `startup_taint` }}{key: {{ . }}, effect: NoSchedule}{{ end }}]\n      requirements:\n"},
	} {
		if strings.Count(text, edit[0]) != 1 {
			t.Fatalf("the ready profile no longer has %q once", edit[0])
		}
		text = strings.Replace(text, edit[0], edit[1], 1)
	}
	return text
}

func (s *site) create(name string) {
	ctx := s.t.Context()
	s.Sandbox = box.Get(s.t)
	s.ec2, s.registry = ec2.NewFromConfig(s.Cloud.Config(s.account)), must(client.New(s.RegistryURL, client.Options{}))
	must(s.Cloud.SeedCertificate(ctx, cloud.Certificate{Account: s.account, Names: []string{"*." + cloud.Domain}}))
	record, snapshot, err := examples.Load(examples.SmallEKS())
	must(0, err)
	record.InfrastructureAccount = "aws:" + s.account
	record.ID, record.Alias, record.LocalID, record.Channel = record.InfrastructureAccount+":"+record.Region+":"+name, name, name, name
	record.ConfigItems[examples.ImageItem], record.ConfigItems["karpenter_security_groups"], record.NodePools[0].MinSize = firstImage, "sg-0123456789abcdef0", 1
	s.record = record

	files := snapshot.Sources[0].Files
	delete(files, "network.yaml")
	delete(files, "manifests/hello/hello.yaml")
	files["manifests/karpenter/definitions.yaml"], files["node-pools/worker-karpenter/provisioners.yaml"] = definitions(), profile(s.t)
	must(s.registry.PushChannel(ctx, name, &channel.Snapshot{Sources: []channel.Source{must(channel.NewSource("main", channel.DirectoryVersion, files))}}))
	s.succeeds()

	s.kubeconfig = s.Path(name + ".kubeconfig")
	must(0, os.WriteFile(s.kubeconfig, must(s.Kubeconfig(ctx, record.ID)), 0o600))
	s.kube = kubernetes.NewForConfigOrDie(must(s.Kube(ctx, record.ID)))
	if name == "real" {
		s.startKarpenter()
	}
}

// tidy leaves the pools empty, for the next scenario's first run to remove.
func (s *site) tidy() {
	if s.t.Failed() {
		s.t.Log(s.kubectl("", "get", "nodepools,nodeclaims,nodes,pods", "--all-namespaces", "--output=wide"))
	}
	s.kubectl("", "delete", "deployments,poddisruptionbudgets", "--all", "--wait=false")
	s.kubectl("", "annotate", "nodes", "--all", "karpenter.sh/do-not-disrupt-")
}

// addPool returns the pool's config items.
func (s *site) addPool(name string) map[string]string {
	items := map[string]string{"labels": "team=" + name, "slipway_join_timeout": "90s", "slipway_drain_timeout": "90s"}
	s.record.NodePools = append(s.record.NodePools, cluster.NodePool{
		Name: name, Profile: cluster.KarpenterProfile, InstanceTypes: []string{"m5.4xlarge"}, DiscountStrategy: "none", ConfigItems: items,
	})
	return items
}

// run writes the record, and returns the condition Ready once no run is going or due.
func (s *site) run() (ready cluster.Condition) {
	s.t.Helper()
	began := time.Now()
	must(s.registry.Put(s.t.Context(), s.record, registry.Options{}))
	sandboxtest.Eventually(s.t, func() error {
		time.Sleep(300 * time.Millisecond)
		overview := must(s.registry.Overview(s.t.Context(), s.record.ID))
		if ready, _ = overview.State.Status.Conditions.Get(cluster.ReadyCondition); overview.Due || overview.State.Lock != nil || overview.Behind != nil {
			return fmt.Errorf("still %s: %s", ready.Reason, ready.Message)
		}
		return nil
	})
	s.t.Logf("after %s: %s: %s", time.Since(began).Round(time.Second), ready.Reason, ready.Message)
	return ready
}

func (s *site) succeeds() {
	s.t.Helper()
	if s.run().Status != cluster.True {
		s.t.Fatal("the run did not succeed")
	}
}

func (s *site) fails(fragment string) {
	s.t.Helper()
	if ready := s.run(); ready.Status != cluster.False || !strings.Contains(ready.Message, fragment) {
		s.t.Errorf("want a failure that says %q", fragment)
	}
}

func (s *site) kubectl(stdin string, args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(must(tools.Find(s.t.Context(), tools.Kubectl, os.Stderr)), append([]string{"--kubeconfig", s.kubeconfig, "--cache-dir", s.kubeconfig + ".cache"}, args...)...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("kubectl %v: %v: %s", args, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// get reads without kubectl, which is too costly to poll with.
func (s *site) get(path string) string {
	return string(must(s.kube.CoreV1().RESTClient().Get().RequestURI(path).DoRaw(s.t.Context())))
}

const workload = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {application: %[1]s}}
  template:
    metadata: {labels: {application: %[1]s}}
    spec:
      nodeSelector: {team: %[1]s}
      containers: [{name: main, image: main, resources: {requests: {cpu: 10}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s}
spec: {maxUnavailable: 1, selector: {matchLabels: {application: %[1]s}}}
---
`

// deploy gives each team so many pods, which need a node each. Check fails the test if any team ever lacked two.
func (s *site) deploy(replicas map[string]int) (check func()) {
	s.t.Helper()
	var manifests string
	for team, n := range replicas {
		manifests += fmt.Sprintf(workload, team, n)
	}
	s.kubectl(manifests, "apply", "--validate=false", "-f", "-")
	stops := map[string]func() int{}
	for team := range replicas {
		_, stop, err := witness.Deployment(s.t.Context(), s.kube, "default", team, 2*time.Minute)
		if stops[team] = stop; err != nil {
			s.t.Fatal(err)
		}
	}
	return func() {
		s.t.Helper()
		for team, stop := range stops {
			if fewest := stop(); fewest < replicas[team]-1 {
				s.t.Errorf("only %d of the %d pods of %s were ready", fewest, replicas[team], team)
			}
		}
	}
}

func (s *site) instances(pools ...string) (ids []string) {
	for _, instance := range s.Cloud.Instances() {
		if instance.Account == s.account && slices.Contains(pools, instance.Tags[controllers.KarpenterPool]) {
			ids = append(ids, instance.ID)
		}
	}
	return ids
}

// pods changes whenever a workload's pod is evicted.
func (s *site) pods() string { return s.kubectl("", "get", "pods", "--output=name") }

// replaced waits until the pools have as many instances as they had, and none of the old ones.
func (s *site) replaced(old []string, pools ...string) {
	s.t.Helper()
	if kept := slices.DeleteFunc(s.instances(pools...), func(id string) bool { return !slices.Contains(old, id) }); len(kept) > 0 {
		s.t.Fatalf("%v were not replaced", kept)
	}
	sandboxtest.Eventually(s.t, func() error {
		// An instance whose claim was deleted during its launch is for AWS's provider to collect, which does not run here.
		claims := s.get("/apis/karpenter.sh/v1/nodeclaims")
		if now := slices.DeleteFunc(s.instances(pools...), func(id string) bool { return !strings.Contains(claims, id) }); len(now) != len(old) {
			return fmt.Errorf("there were %v, and there are %v", old, now)
		}
		return nil
	})
}

// unclaimed waits until no NodeClaim or Node is left of the instances.
func (s *site) unclaimed(instances []string) {
	s.t.Helper()
	sandboxtest.Eventually(s.t, func() error {
		objects := s.get("/apis/karpenter.sh/v1/nodeclaims") + s.get("/api/v1/nodes")
		if i := slices.IndexFunc(instances, func(id string) bool { return strings.Contains(objects, id) }); i >= 0 {
			return fmt.Errorf("%s still has a NodeClaim or Node", instances[i])
		}
		return nil
	})
}

func (s *site) equal(what string, got, want any) {
	s.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
