package e2e

import (
	"context"
	"flag"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/lock"
	"github.com/slipway-dev/slipway/shared/fleet/dispatch"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

var (
	chaos = flag.Bool("chaos", false, "try every file beyond the limits, and not a sample")
	seed  = flag.Uint64("seed", 1, "the seed of the first life under random faults, and of the sample of writes")
)

var stages = []string{"create", "update", "remove-pool", "decommission"}

func TestAClustersLifeSurvivesASampleOfFailedWrites(t *testing.T) {
	t.Parallel()
	b := newSite(t, "sample").sabotage(eachWrite(oneIn(8, *seed)))
	b.live(selfManaged)
	if len(b.struck) == 0 {
		t.Error("no write was struck")
	}
}

// course takes a cluster through the stages. Pass makes a change, and waits until a run has applied it.
type course func(s *site, pass func(stage string, change func()))

// live returns what exists after each stage.
func (b *saboteur) live(course course) map[string][]string {
	ctx, stop := context.WithCancel(b.t.Context())
	var clock sync.WaitGroup
	clock.Go(func() { b.hurry(ctx) })
	defer b.report()
	defer clock.Wait()
	defer stop()

	life := map[string][]string{}
	neighbour := b.runInstance(cluster.OwnerTagPrefix + b.record.ID + "-two")
	course(b.site, func(stage string, change func()) {
		b.mu.Lock()
		b.stage = stage
		b.mu.Unlock()
		change()
		b.write()
		b.converges()
		life[stage] = b.inventory(stage != "decommission")
	})
	if left, tagged := b.instances(), b.taggedSubnets(); len(left) > 0 || tagged > 0 {
		b.t.Errorf("instances %v and %d subnet tags are left", left, tagged)
	}
	if !slices.ContainsFunc(b.allInstances(), func(i ec2types.Instance) bool { return *i.InstanceId == neighbour }) {
		b.t.Error("another cluster's instance is gone")
	}
	return life
}

const obsolete = `{{ if not (index .Cluster.ConfigItems "retired") }}{apiVersion: v1, kind: ConfigMap, metadata: {name: obsolete, namespace: hello}}{{ end }}`

func selfManaged(s *site, pass func(string, func())) {
	pools, items := s.record.NodePools, s.record.ConfigItems
	pools[0].MinSize, pools[0].MaxSize = 1, 1
	pools[2].MinSize, pools[2].ConfigItems = 1, map[string]string{examples.ImageItem: nextImage}
	items["slipway_prune"], s.files["manifests/hello/obsolete.yaml"] = "on", obsolete
	pass("create", s.push)

	_, err := s.kube().CoreV1().ConfigMaps("hello").Create(s.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "by-hand"}}, metav1.CreateOptions{})
	s.must(err)
	checkWorkload := s.guardWorkload()
	pass("update", func() { items[examples.ImageItem], items["retired"] = nextImage, "true" })
	s.expectNodes(4, nextImage)
	s.expectCleanedUp("general", nodegroup.Size{Limits: nodegroup.Limits{Min: 2, Max: 10}, Desired: 2})

	pass("remove-pool", func() { s.record.NodePools = pools[:2] })
	s.expectNodes(3, nextImage)
	s.expectCleanedUp("master", fixedSize(1))
	checkWorkload()

	s.runInstance(s.record.OwnerTag())
	pass("decommission", func() { s.record.LifecycleStatus = cluster.DecommissionRequested })
	s.expectStacks(s.record.LocalID + "-etcd")
}

// onEKS has a network stack and a Karpenter pool.
func onEKS(s *site, pass func(string, func())) {
	s.withKarpenter("v1").record.ConfigItems[examples.ImageItem] = firstImage
	s.record.NodePools[0].MinSize = 1
	s.record.NodePools = append(s.record.NodePools, karpenterPool("batch"))
	pass("create", s.push)
	s.expectNodes(2, firstImage)

	checkWorkload, checkBatch := s.guardWorkload(), s.guardBatch()
	pass("update", func() { s.record.ConfigItems[examples.ImageItem] = nextImage })
	s.expectNodes(2, nextImage)
	pass("remove-pool", func() { s.record.NodePools[1].Name = "jobs" })
	s.expectNodes(2, nextImage)
	checkWorkload()
	checkBatch()

	pass("decommission", func() { s.record.LifecycleStatus = cluster.DecommissionRequested })
	s.expectStacks()
}

// runInstance launches one as Karpenter would, outside all stacks.
func (s *site) runInstance(ownerTag string) (id string) {
	s.t.Helper()
	out, err := ec2.NewFromConfig(s.aws).RunInstances(s.t.Context(), &ec2.RunInstancesInput{
		ImageId: aws.String(nextImage), MinCount: aws.Int32(1), MaxCount: aws.Int32(1),
		TagSpecifications: []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeInstance, Tags: []ec2types.Tag{
			{Key: &ownerTag, Value: aws.String(cluster.Owned)}, {Key: aws.String("karpenter.sh/nodepool"), Value: aws.String("stray")},
		}}},
	})
	s.must(err)
	return *out.Instances[0].InstanceId
}

// hurry ends the rest after a failed run, and does for this cluster what the sweep's schedule would.
func (b *saboteur) hurry(ctx context.Context) {
	env := b.FunctionEnv(workflow.Sweep)
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		var held *state.Lock
		b.age(ctx, func(known *state.Cluster) {
			if held = known.Lock; held == nil && known.Delay != nil {
				known.Delay.Until = time.Now().UTC()
			}
		})
		// Whatever fails here is tried again at the next tick.
		if held == nil {
			_ = dispatch.Cluster(ctx, env, b.record.ID)
		} else {
			_, _ = lock.ReleaseDead(ctx, env, b.record.ID, *held)
		}
	}
}

// converges waits through failed runs for one that succeeds.
func (b *saboteur) converges() {
	b.t.Helper()
	for deadline := time.Now().Add(15 * time.Minute); ; time.Sleep(500 * time.Millisecond) {
		overview := b.overview()
		ready, _ := overview.State.Status.Conditions.Get(cluster.ReadyCondition)
		if !overview.Due && overview.State.Lock == nil && overview.Behind == nil && (ready.Reason == "Provisioned" || ready.Reason == "Decommissioned") {
			return
		}
		if delay := overview.State.Delay; time.Now().After(deadline) || delay != nil && delay.Failures > 12 {
			b.t.Fatalf("%s does not end. It is %s: %s", b.currentStage(), ready.Reason, ready.Message)
		}
	}
}

func (b *saboteur) report() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, finding := range b.findings {
		b.t.Error(finding)
	}
	points := 0
	for count := range maps.Values(b.struck) {
		points += count
	}
	if b.struck["throttled"] > 0 {
		b.t.Logf("%d random faults: %v", points, b.struck)
		return
	}
	b.t.Logf("%d fault points in %d runs: %v", points, len(b.writers), b.struck)
}
