package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/sandbox/sandboxtest"
	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/sandbox/witness"
	"github.com/slipway-dev/slipway/shared/cloud/eks"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

const firstImage = "ami-0123456789abcdef0"

const karpenterDefinition = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.%[3]s}
spec:
  group: %[3]s
  scope: Cluster
  names: {plural: %[2]s, kind: %[4]s}
  versions:
    - {name: %[1]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

const provisioners = `apiVersion: karpenter.k8s.aws/%[1]s
kind: EC2NodeClass
metadata: {name: {{ .NodePool.Name }}}
spec:
  amiFamily: Custom
  amiSelectorTerms: [{id: {{ .NodePool.ConfigItems.node_image }}}]
  tags: {node.kubernetes.io/node-pool: {{ .NodePool.Name }}}
  userData: |
{{ .Values.UserData | indent 4 }}
---
apiVersion: karpenter.sh/%[1]s
kind: NodePool
metadata: {name: {{ .NodePool.Name }}}
spec:
  limits: {cpu: 100}
  template:
    metadata: {labels: {node.kubernetes.io/node-pool: {{ .NodePool.Name }}, team: batch, lifecycle-status: ready}}
    spec:
      nodeClassRef: {name: {{ .NodePool.Name }}}
      taints: [{key: batch, effect: NoSchedule}]
`

const batchWorkload = `apiVersion: apps/v1
kind: Deployment
metadata: {name: batch, namespace: default}
spec:
  replicas: 2
  selector: {matchLabels: {application: batch}}
  template:
    metadata: {labels: {application: batch}}
    spec:
      nodeSelector: {team: batch}
      tolerations: [{key: batch, operator: Exists}]
      containers: [{name: main, image: main}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: batch, namespace: default}
spec: {maxUnavailable: 1, selector: {matchLabels: {application: batch}}}
`

// withKarpenter adds the profile, the CRDs in one version, and a workload that fits only such pools.
func (s *site) withKarpenter(version string) *site {
	const profile = "node-pools/worker-karpenter/"
	s.files[profile+"files.yaml"] = s.files["node-pools/worker-default/files.yaml"]
	s.files[profile+"userdata.yaml"] = "#cloud-config\nfiles: {{ .Values.S3GeneratedFilesPath }}\nmotd: {{ index .NodePool.ConfigItems \"motd\" }}\n"
	s.files[profile+"provisioners.yaml"] = fmt.Sprintf(provisioners, version)
	s.files["manifests/karpenter/definitions.yaml"] = fmt.Sprintf(karpenterDefinition, version, "nodepools", "karpenter.sh", "NodePool") +
		fmt.Sprintf(karpenterDefinition, version, "ec2nodeclasses", "karpenter.k8s.aws", "EC2NodeClass")
	s.files["manifests/batch/batch.yaml"] = batchWorkload
	return s
}

func karpenterPool(name string) cluster.NodePool {
	return cluster.NodePool{
		Name: name, Profile: cluster.KarpenterProfile, InstanceTypes: []string{"default-for-karpenter"}, DiscountStrategy: "none",
		ConfigItems: map[string]string{},
	}
}

// kubectl returns a function that repeats a command until it succeeds, and gives its output.
func (s *site) kubectl() func(stdin string, args ...string) string {
	s.t.Helper()
	program, err := tools.Find(s.t.Context(), tools.Kubectl, os.Stderr)
	s.must(err)
	dir := s.t.TempDir()
	sandboxtest.Eventually(s.t, func() error {
		config, err := s.Kubeconfig(s.t.Context(), s.record.ID)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, "kubeconfig"), config, 0o600)
	})
	return func(stdin string, args ...string) (stdout string) {
		s.t.Helper()
		sandboxtest.Eventually(s.t, func() error {
			var stderr strings.Builder
			cmd := exec.CommandContext(s.t.Context(), program, append([]string{"--kubeconfig", filepath.Join(dir, "kubeconfig"), "--cache-dir", dir}, args...)...)
			cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
			output, err := cmd.Output()
			if stdout = strings.TrimSpace(string(output)); err != nil {
				return fmt.Errorf("kubectl %v: %w: %s", args, err, &stderr)
			}
			return nil
		})
		return stdout
	}
}

// guardBatch is like guardWorkload.
func (s *site) guardBatch() (check func()) {
	s.t.Helper()
	replicas, stop, err := witness.Deployment(s.t.Context(), s.kube(), "default", "batch", 5*time.Minute)
	s.must(err)
	return func() {
		s.t.Helper()
		if fewest := stop(); fewest < replicas-1 {
			s.t.Errorf("only %d of %d batch pods were ready, and the budget lets one go", fewest, replicas)
		}
	}
}

// karpenterInstances gives the IDs of a pool's instances.
func (s *site) karpenterInstances(pool string) (ids []string) {
	for _, instance := range s.Cloud.Instances() {
		if instance.Account == s.account && instance.Tags["karpenter.sh/nodepool"] == pool {
			ids = append(ids, instance.ID)
		}
	}
	return ids
}

func (s *site) equal(what, got, want string) {
	s.t.Helper()
	if got != want {
		s.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func (s *site) subnetsSharedWith(name string) int {
	s.t.Helper()
	out, err := ec2.NewFromConfig(s.aws).DescribeSubnets(s.t.Context(), &ec2.DescribeSubnetsInput{
		Filters: []ec2types.Filter{{Name: aws.String("tag:kubernetes.io/cluster/" + name), Values: []string{"shared"}}},
	})
	s.must(err)
	return len(out.Subnets)
}

func TestAnEKSClusterAndAKarpenterPoolAreCreatedUpdatedAndRemoved(t *testing.T) {
	t.Parallel()
	s := newSiteFrom(t, "eks", examples.SmallEKS()).withKarpenter("v1")
	delete(s.files, "network.yaml") // As a channel of CLM has none.
	s.record.ConfigItems[examples.ImageItem] = firstImage
	s.record.NodePools = append(s.record.NodePools, karpenterPool("batch"))
	batch := s.record.NodePools[1].ConfigItems
	s.files["cluster.yaml"] += "# {{ with index .Cluster.ConfigItems \"eks_oidc_issuer_url\" }}\n  Issuer: {Value: \"{{ . }}\"}\n# {{ end }}\n"

	t.Log("a new record creates both, and a second run gives the main stack the control plane's items")
	s.create()
	s.expectStacks("eks", s.record.PoolStackName("general"))
	s.expectNodes(3, firstImage)
	main, err := cloudformation.NewFromConfig(s.aws).DescribeStacks(t.Context(), &cloudformation.DescribeStacksInput{StackName: &s.record.LocalID})
	s.must(err)
	var outputs []string
	for _, output := range main.Stacks[0].Outputs {
		outputs = append(outputs, *output.OutputKey+"="+*output.OutputValue)
	}
	s.contains(strings.Join(outputs, " "), "Issuer=https://oidc.eks.")
	if byID, byName := s.taggedSubnets(), s.subnetsSharedWith("eks"); byID != 3 || byName != 3 {
		t.Errorf("%d subnets are tagged with the ID and %d with the name, want 3", byID, byName)
	}
	checkWorkload, checkBatch, kubectl := s.guardWorkload(), s.guardBatch(), s.kubectl()

	t.Log("provisioning it again writes nothing")
	mark := s.Calls.Mark()
	if ended := s.execute(workflow.Provision); ended.Status != types.ExecutionStatusSucceeded {
		t.Fatalf("it ended as %s: %s", ended.Status, aws.ToString(ended.Cause))
	}
	if writes := s.writesSince(mark); len(writes) > 0 {
		t.Errorf("there were writes: %v", writes)
	}

	t.Log("if no replacement joins, the run stops before any pod has moved")
	old := s.karpenterInstances("batch")
	batch[examples.ImageItem], batch["slipway_join_timeout"] = badImage, "5s"
	s.write()
	s.fails("slipway_join_timeout", "the trial node")
	s.equal("cordons, taints and shields", kubectl("", "get", "nodes", "--selector=team=batch,slipway.dev/shielded",
		`--output=jsonpath={.items[*].spec.unschedulable}{.items[*].spec.taints[*].key} {.items[*].metadata.annotations.karpenter\.sh/do-not-disrupt}`), "batch true")
	s.contains(strings.Join(s.overview().State.Status.Warnings, "\n"), "kubectl annotate nodes -l slipway.dev/shielded karpenter.sh/do-not-disrupt-")
	if _, kept := s.instances()[old[0]]; !kept {
		t.Errorf("instance %s is gone", old[0])
	}

	t.Log("a new image replaces every node of both kinds, and the instance that never joined")
	clear(batch)
	s.record.ConfigItems[examples.ImageItem] = nextImage
	s.write()
	s.succeeds()
	s.expectNodes(3, nextImage)
	s.equal("shielded nodes", kubectl("", "get", "nodes", "--selector=slipway.dev/shielded", "--output=name")+strings.Join(s.overview().State.Status.Warnings, ""), "")

	t.Log("a pool that leaves the record is drained into its successor; one that someone else made stays")
	kubectl("---\n{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: theirs}, spec: {limits: {cpu: 0}}}", "apply", "--validate=false", "-f", "-")
	s.record.NodePools[1].Name = "jobs"
	s.write()
	s.succeeds()
	s.equal("objects", kubectl("", "get", "nodepools,ec2nodeclasses", "--output=jsonpath={.items[*].metadata.name}"), "jobs theirs jobs")
	if left := s.karpenterInstances("batch"); len(left) > 0 {
		t.Errorf("instances %v are left", left)
	}
	checkWorkload()
	checkBatch()

	t.Log("pods that fit nowhere else hold the removal of the last pool, which then gets its limit back")
	s.record.NodePools, s.record.ConfigItems["slipway_drain_timeout"] = s.record.NodePools[:1], "2s"
	s.write()
	s.fails("pod default/batch-", "has nowhere to go")
	s.equal("the limit", kubectl("", "get", "nodepool", "jobs", `--output=jsonpath={.spec.limits}{.metadata.annotations.slipway\.dev/closed}`), `{"cpu":100}`)

	t.Log("without them it is removed, and from then on the step is skipped")
	s.files["manifests/batch/batch.yaml"] = strings.Replace(batchWorkload, "replicas: 2", "replicas: 0", 1)
	delete(s.record.ConfigItems, "slipway_drain_timeout")
	s.push()
	s.write()
	s.succeeds()
	s.equal("objects", kubectl("", "get", "nodepools,ec2nodeclasses", "--output=jsonpath={.items[*].metadata.name}"), "theirs")
	s.expectNodes(2, nextImage)
	if s.overview().State.Karpenter {
		t.Error("later runs would still look for Karpenter pools")
	}

	s.record.LifecycleStatus = cluster.DecommissionRequested
	s.write()
	s.succeeds()
	s.expectStacks()
	if left, tagged := s.instances(), s.taggedSubnets()+s.subnetsSharedWith("eks"); len(left) > 0 || tagged > 0 {
		t.Errorf("instances %v and %d subnet tags are left", left, tagged)
	}
}

func TestAnEKSChannelOf2024KeepsItsNamesAndTags(t *testing.T) {
	t.Parallel()
	s := newSiteFrom(t, "early", examples.SmallEKS()).withKarpenter("v1beta1")
	s.record.Alias = "early-alias"
	s.record.ConfigItems[examples.ImageItem] = firstImage
	s.record.NodePools[0].MinSize = 1
	s.record.NodePools = append(s.record.NodePools, karpenterPool("batch"))
	s.files["cluster.yaml"] = strings.Replace(s.files["cluster.yaml"], `Name: "{{ .Cluster.Alias }}"`, `Name: "{{ eksID .Cluster.ID }}"`, 1)

	s.create()
	s.guardBatch()()
	old := s.karpenterInstances("batch")
	owners := map[string]bool{}
	for _, stack := range s.Cloud.Stacks() {
		for key := range stack.Tags {
			if stack.Account == s.account && strings.HasPrefix(key, "kubernetes.io/cluster/") {
				owners[key] = true
			}
		}
	}
	s.equal("the stacks' owner tags", strings.Join(slices.Sorted(maps.Keys(owners)), " "), "kubernetes.io/cluster/"+s.record.ID)

	t.Log("the account's other clusters can see its OIDC provider, though no record holds it")
	sibling, _, err := s.registry.Record(t.Context(), s.record.ID)
	s.must(err)
	s.equal("the stored issuer", sibling.ConfigItems["eks_oidc_issuer_url"], "")
	s.must(eks.AddItems(t.Context(), s.aws, sibling))
	s.contains(sibling.ConfigItems["eks_oidc_issuer_url"], "https://oidc.eks.")

	t.Log("new user data replaces a node that bears only the EKS name")
	s.record.NodePools[1].ConfigItems["motd"] = "changed"
	s.write()
	s.succeeds()
	if now := s.karpenterInstances("batch"); len(old) != 1 || len(now) != 1 || now[0] == old[0] {
		t.Errorf("the pool had %v and has %v", old, now)
	}

	s.record.LifecycleStatus = cluster.DecommissionRequested
	s.write()
	s.succeeds()
	s.expectStacks()
	if left, tagged := s.karpenterInstances("batch"), s.subnetsSharedWith("early"); len(left) > 0 || tagged > 0 {
		t.Errorf("instances %v and %d subnet tags are left", left, tagged)
	}
}

func (s *site) awaitKarpenter(pool string) {
	sandboxtest.Eventually(s.t, func() error {
		if !slices.ContainsFunc(s.nodes(), func(node corev1.Node) bool { return node.Labels["karpenter.sh/nodepool"] == pool }) {
			return fmt.Errorf("pool %s has no node yet", pool)
		}
		return nil
	})
}
