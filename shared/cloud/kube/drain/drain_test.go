package drain_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
)

func TestBudgetsHoldAlikeOnARealServerAndInMemory(t *testing.T) {
	t.Run("real", func(t *testing.T) {
		s := newSite(t)
		node := s.join("a")
		for _, app := range []string{"db", "cache", "web"} {
			s.run(s.template(app))
		}
		s.runDaemon(s.template("logs"))
		s.guard("db", "db", 1)
		s.guard("cache", "cache", 0)
		s.guard("cache-too", "cache", 0)
		budgetsHold(t, s.kube, node, s.name)
	})
	t.Run("in memory", func(t *testing.T) {
		world := rolltest.New(1)
		group := world.AddGroup(nodegroup.Group{Name: "workers", Size: nodegroup.Size{Desired: 1}})
		world.AddWorkload(rolltest.Workload{Name: "db", Replicas: 1, Budgets: 1})
		world.AddWorkload(rolltest.Workload{Name: "cache", Replicas: 1, Budgets: 2, MaxUnavailable: 1})
		world.AddWorkload(rolltest.Workload{Name: "web", Replicas: 1})
		world.AddWorkload(rolltest.Workload{Name: "logs", Daemon: true})
		budgetsHold(t, world, *group.Members[0].Node, "shop")
	})
}

// budgetsHold takes a node with a daemon, a free pod, a pod under a strict budget and one under two budgets.
func budgetsHold(t *testing.T, cluster drain.Cluster, node drain.Node, namespace string) {
	ctx, drainer := t.Context(), withRoom(cluster)
	must := func(load drain.Load, err error) drain.Load {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return load
	}
	mustBeBlocked := func(load drain.Load, pods int) {
		t.Helper()
		var budgets [][]string
		for _, blocker := range load.Blocked {
			budgets = append(budgets, blocker.Budgets)
		}
		slices.SortFunc(budgets, slices.Compare)
		want := [][]string{{namespace + "/cache", namespace + "/cache-too"}, {namespace + "/db"}}
		if diff := cmp.Diff(want, budgets); diff != "" || load.Pods != pods || !load.Lasting() {
			t.Fatalf("got %+v; budgets (-want +got):\n%s", load, diff)
		}
	}
	mustBeBlocked(must(drainer.Inspect(ctx, node)), 3)

	if node = cordon(t, cluster, node); !node.Cordoned || node.Mark.Stage != drain.Draining {
		t.Fatalf("the node is %+v", node)
	}
	first := must(drainer.Evict(ctx, node))
	if mustBeBlocked(first, 3); first.Evicted != 1 {
		t.Errorf("%d pods were evicted", first.Evicted)
	}
	eventually(t, "the free pod has gone", func() bool { return must(drainer.Evict(ctx, node)).Stuck() })
	mustBeBlocked(must(drainer.Finish(ctx, node)), 2)

	drainer.Force.Now = true
	eventually(t, "the node is empty", func() bool { return must(drainer.Evict(ctx, node)).Pods == 0 })
	if pods, err := cluster.PodsOn(ctx, node.Name); err != nil || len(pods) != 1 || pods[0].Owner != "logs" || pods[0].Terminating() {
		t.Errorf("the node is left with %+v, error %v", pods, err)
	}
}

func TestANamesakeOnAnotherNodeIsLeftAlone(t *testing.T) {
	s := newSite(t)
	node := s.join("a")
	original := s.run(s.template("db"))
	s.join("b")
	node = cordon(t, s.kube, node)
	s.must(s.kube.Evict(t.Context(), original))
	namesake := s.readyPod("db", original.UID)

	_ = s.kube.Evict(t.Context(), original) // What matters is that it has no effect.
	s.must(s.kube.Delete(t.Context(), original))
	load, err := withRoom(s.kube).Evict(t.Context(), node)
	if now := s.readyPod("db", ""); err != nil || load.Pods > 0 || now.UID != namesake.UID || now.Name != original.Name {
		t.Errorf("got %+v and error %v; the pod is %+v", load, err, now)
	}
}

func TestAPodThatReturnsToTheCordonedNodeIsEvictedLastAndNotAwaited(t *testing.T) {
	s := newSite(t)
	node := s.join("a")
	template := s.template("agent")
	template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	s.run(template)
	node = cordon(t, s.kube, node)
	drainer := withRoom(s.kube)
	s.eventually("the drain ends although the pod is back", func() bool {
		s.readyPod("agent", "")
		load, err := drainer.Evict(t.Context(), node)
		return err == nil && load.Pods == 0 && load.Evicted == 0
	})
	back := s.readyPod("agent", "")
	if load, err := drainer.Finish(t.Context(), node); err != nil || back.Node != node.Name || load.Pods > 0 || load.Evicted != 1 {
		t.Errorf("got %+v, error %v", load, err)
	}
}

func (s *site) withVolume(app, detachAfter string) corev1.PodTemplateSpec {
	name, modes := s.name+"-"+app, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	_, err := s.CoreV1().PersistentVolumes().Create(s.t.Context(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"sandbox.slipway.dev/detach-after": detachAfter}},
		Spec: corev1.PersistentVolumeSpec{Capacity: size, AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{
			CSI: &corev1.CSIPersistentVolumeSource{Driver: "ebs.csi.aws.com", VolumeHandle: "vol-" + name},
		}},
	}, metav1.CreateOptions{})
	s.must(err)
	_, err = s.CoreV1().PersistentVolumeClaims(s.name).Create(s.t.Context(), &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{})
	s.must(err)
	template := s.template(app)
	template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: app},
	}}}
	return template
}

func TestOnlyTheVolumesOfEvictedPodsAreAwaited(t *testing.T) {
	s := newSite(t)
	node := s.join("a")
	s.run(s.withVolume("db", "1h"))
	s.run(s.withVolume("cache", "0s"))
	s.runDaemon(s.withVolume("logs", "0s"))
	if node = cordon(t, s.kube, node); !node.HasVolumes {
		t.Error("the node is not seen to have volumes")
	}
	s.eventually("only the slow volume is left", func() bool {
		load, err := withRoom(s.kube).Evict(t.Context(), node)
		return err == nil && load.Pods == 0 && slices.Equal(load.Volumes, []string{s.name + "-db"})
	})
}

func TestForcingByCLMsRules(t *testing.T) {
	const day = 24 * time.Hour
	met := drain.Rules{GracePeriod: time.Hour, Interval: 5 * time.Minute, MinPodLifetime: 3 * day, MinHealthySiblingLifetime: time.Hour, MinUnhealthySiblingLifetime: 6 * time.Hour}
	for promise, c := range map[string]struct {
		change func(node *drain.Node, pod, sibling *rolltest.Pod)
		want   int
	}{
		"one pod goes when all conditions hold": {func(*drain.Node, *rolltest.Pod, *rolltest.Pod) {}, 1},
		"not within the grace period":           {func(n *drain.Node, _, _ *rolltest.Pod) { n.Mark.Started = time.Now().Add(-time.Minute) }, 0},
		"not soon after another":                {func(n *drain.Node, _, _ *rolltest.Pod) { n.Mark.Forced = time.Now().Add(-time.Minute) }, 0},
		"not a young pod":                       {func(_ *drain.Node, p, _ *rolltest.Pod) { p.Created = time.Now().Add(-day) }, 0},
		"not beside a young sibling":            {func(_ *drain.Node, _, s *rolltest.Pod) { s.Created = time.Now().Add(-time.Minute) }, 0},
		"an unready sibling must be older":      {func(_ *drain.Node, _, s *rolltest.Pod) { s.Created, s.Ready = time.Now().Add(-2*time.Hour), false }, 0},
		"a ready one of that age is no bar":     {func(_ *drain.Node, _, s *rolltest.Pod) { s.Created = time.Now().Add(-2 * time.Hour) }, 1},
		"the pod of a Job is no sibling":        {func(_ *drain.Node, _, s *rolltest.Pod) { s.Created, s.OwnerKind = time.Now(), "Job" }, 1},
	} {
		t.Run(promise, func(t *testing.T) {
			world := rolltest.New(1)
			group := world.AddGroup(nodegroup.Group{Name: "workers", Size: nodegroup.Size{Desired: 2}})
			db := world.AddWorkload(rolltest.Workload{Name: "db", Replicas: 2, Budgets: 1})
			later := world.AddWorkload(rolltest.Workload{Name: "later", Replicas: 2, Budgets: 1})
			node := cordon(t, world, *group.Members[0].Node)
			node.Mark.Started = time.Now().Add(-2 * time.Hour)
			c.change(&node, db.Pods[0], db.Pods[1])
			drainer := withRoom(world)
			drainer.Force.Rules = &met
			_, err := drainer.Evict(t.Context(), node)
			if err != nil || db.Deletions != c.want || db.Deletions+later.Deletions > 1 {
				t.Errorf("%d and %d deletions, error %v", db.Deletions, later.Deletions, err)
			}
		})
	}
}
