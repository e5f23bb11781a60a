package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// withPoolThatFollowsTheVersion adds a Karpenter pool whose class selects images by name too.
func (s *site) withPoolThatFollowsTheVersion() {
	const file = "node-pools/worker-karpenter/provisioners.yaml"
	s.withKarpenter("v1")
	s.files[file] = strings.Replace(s.files[file], "[{id: {{ .NodePool.ConfigItems.node_image }}}]", "[{id: "+firstImage+"}, {name: amazon-eks-node-*}]", 1)
	s.record.NodePools = append(s.record.NodePools, karpenterPool("batch"))
}

func (s *site) expectShields(kubectl func(string, ...string) string, want bool) {
	s.t.Helper()
	annotations := kubectl("", "get", "nodes", `--output=jsonpath={.items[*].metadata.annotations.karpenter\.sh/do-not-disrupt}`)
	warned := slices.Contains(s.overview().State.Status.Warnings, state.ShieldsWarning)
	if (annotations == "true") != want || warned != want {
		s.t.Fatalf("the nodes' annotations are %q, and the status warns of them: %t", annotations, warned)
	}
}

func TestShieldsPrecedeAnUpgradeAndGoWithAReleaseToCLM(t *testing.T) {
	t.Parallel()
	s := newSiteFrom(t, "shielded", examples.SmallEKS())
	s.withPoolThatFollowsTheVersion()
	s.record.NodePools[0].MinSize = 1
	s.create()
	s.guardBatch()()
	kubectl := s.kubectl()
	s.expectShields(kubectl, false)

	s.Cloud.FailNextUpdate(s.account, "shielded", "InsufficientFreeAddresses")
	s.record.ConfigItems[versionItem] = "1.35"
	s.write()
	s.fails("InsufficientFreeAddresses")
	s.expectShields(kubectl, true)

	t.Log("a run that fails before it has touched a node still warns")
	s.record.ConfigItems[versionItem] = "1.40"
	s.write()
	s.fails("1.40")
	s.expectShields(kubectl, true)

	s.slipway(t.TempDir(), 0, "release", "shielded")
	s.until(func(overview api.Overview) error {
		if !overview.State.Released {
			return fmt.Errorf("the handover is %+v", overview.State.Handover)
		}
		return nil
	})
	s.expectShields(kubectl, false)
}

func TestShieldsPrecedeAnAttachedClustersUpgradeAndStayWhenItIsLetGo(t *testing.T) {
	t.Parallel()
	o := newOtherTool(t, "lent", "addons,nodes,version")
	o.record.Channel = "lent"
	o.withPoolThatFollowsTheVersion()
	maps.DeleteFunc(o.files, func(path, _ string) bool {
		return !strings.Contains(path, "karpenter") && !strings.Contains(path, "batch")
	})
	o.create()
	o.guardBatch()()
	kubectl := o.kubectl()

	o.Cloud.FailNextUpdate(o.account, "lent", "InsufficientFreeAddresses")
	o.record.ConfigItems[versionItem] = "1.34"
	o.write()
	o.fails("InsufficientFreeAddresses")
	o.expectShields(kubectl, true)

	o.record.LifecycleStatus = cluster.DecommissionRequested
	o.write()
	o.contains(o.succeeds().Message, state.ShieldsWarning)
	if kubectl("", "get", "nodes", "--selector=slipway.dev/shielded", "--output=name") == "" {
		t.Error("the node was left to Karpenter")
	}
}
