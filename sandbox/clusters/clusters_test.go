package clusters

import (
	"bytes"
	"compress/gzip"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

const id = "aws:123456789012:eu-central-1:kube-1"

func instance(name, owner, profile string) cloud.Instance {
	return cloud.Instance{ID: name, Account: cloud.Account, Region: cloud.Region, Tags: map[string]string{
		cluster.OwnerTagPrefix + owner: cluster.Owned, cluster.PoolNameTag: "pool", cluster.PoolProfileTag: profile,
	}}
}

func only(t *testing.T, found map[identity]*footprint) *footprint {
	t.Helper()
	if len(found) != 1 {
		t.Fatalf("found clusters %v", slices.Collect(maps.Keys(found)))
	}
	return slices.Collect(maps.Values(found))[0]
}

func TestAClusterIsServedOnlyByAMasterThatCanJoin(t *testing.T) {
	main := []cloud.Stack{{Name: "main", Account: cloud.Account, Region: cloud.Region, Tags: map[string]string{
		cluster.OwnerTagPrefix + id: cluster.Owned, cluster.MainStackTag: "true",
	}}}
	master := instance("master", id, "master-default")
	broken := master
	broken.Image = cloud.BadImage
	for name, test := range map[string]struct {
		instance cloud.Instance
		serving  bool
	}{
		"a master":                 {master, true},
		"a worker":                 {instance("worker", id, "worker-default"), false},
		"a master that won't join": {broken, false},
	} {
		f := only(t, observe(main, nil, []cloud.Instance{test.instance}))
		if f.serving() != test.serving {
			t.Errorf("with %s, serving is %v", name, f.serving())
		}
		if !f.answersTo("main.example.org") || f.answersTo("main") || f.answersTo("main-2.example.org") {
			t.Errorf("with %s, it answers to the wrong hosts", name)
		}
	}
}

func TestAnEKSClusterOwnsTheInstancesTaggedWithItsName(t *testing.T) {
	managed := cloud.EKSCluster{
		Name: "shop", Account: cloud.Account, Region: cloud.Region, Endpoint: "https://shop.eks.sandbox.test",
		Tags: map[string]string{cluster.OwnerTagPrefix + id: cluster.Owned},
	}
	f := only(t, observe(nil, []cloud.EKSCluster{managed}, []cloud.Instance{instance("new", "shop", ""), instance("old", id, "")}))
	if len(f.instances) != 2 || !f.serving() || !f.answersTo("shop.eks.sandbox.test") || f.answersTo("kube-1.sandbox.test") {
		t.Errorf("got %+v", f)
	}
}

func TestNamesakesInTwoAccountsAreNeverConfused(t *testing.T) {
	other := instance("other", "aws:210987654321:eu-central-1:kube-1", "master")
	other.Account = "210987654321"
	s := &Set{clusters: map[identity]*Cluster{}}
	for key, f := range observe(nil, nil, []cloud.Instance{instance("one", id, "master"), other}) {
		s.clusters[key] = newCluster(t.Context(), s, f)
	}
	if _, err := s.Resolve("kube-1.sandbox.test"); err == nil || !strings.Contains(err.Error(), "its own local_id") {
		t.Errorf("got %v", err)
	}
}

func TestLabelsAndTaintsComeFromTheUserData(t *testing.T) {
	const flags = `kubelet --node-labels="team=shop,bare" --register-with-taints=dedicated=shop:NoSchedule,gpu:NoExecute --v=2`
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write([]byte(flags))
	_ = writer.Close()
	for name, userData := range map[string]string{
		"flags":      flags,
		"compressed": zipped.String(),
		"variables":  "NODEPOOL_TAINTS=,dedicated=shop:NoSchedule,gpu:NoExecute\nNODE_LABELS=team=shop,bare\nkubelet --node-labels=${NODE_LABELS}",
	} {
		worker := instance("i-1", id, "worker-default")
		worker.UserData = userData
		machine := machineOf(worker)
		labels := map[string]string{poolLabel: "pool", roleLabel: "worker", "team": "shop", "bare": ""}
		taints := []corev1.Taint{{Key: "dedicated", Value: "shop", Effect: "NoSchedule"}, {Key: "gpu", Effect: "NoExecute"}}
		if diff := cmp.Diff(labels, machine.Labels) + cmp.Diff(taints, machine.Taints); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
