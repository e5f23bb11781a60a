package karpenter

import (
	"fmt"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/sandboxtest"
)

// bySlipway counts the calls that Slipway's functions have made to the cluster's account since the mark.
func (s *site) bySlipway(mark calllog.Mark) calllog.Calls {
	return s.Calls.Since(mark).Where(func(call calllog.Call) bool { return call.Function != "" && call.Account == s.account })
}

func TestScenarioEachKindOfDriftIsRolledBySlipwayAlone(t *testing.T) {
	onBoth(t, func(s *site) {
		template, class, _ := s.addPool("template"), s.addPool("class"), s.addPool("requirements")
		s.addPool("unchanged")
		s.succeeds()
		check := s.deploy(map[string]int{"template": 2, "class": 1, "requirements": 1, "unchanged": 1})
		old, unchanged, mark := s.instances("template", "class", "requirements"), s.instances("unchanged"), s.Calls.Mark()

		template["labels"] += ",stage=next"
		class["root_volume_gib"] = "80"
		s.record.NodePools[3].InstanceTypes = []string{"m6i.4xlarge"}
		s.succeeds()
		s.replaced(old, "template", "class", "requirements")
		s.equal("the unchanged pool", s.instances("unchanged"), unchanged)
		s.equal("Slipway's terminations", len(s.bySlipway(mark).To("ec2", "TerminateInstances")), len(old))
		s.equal("the placeholders", s.kubectl("", "get", "pods", "--namespace=kube-system", "--output=name"), "")
		s.unclaimed(old)
		check()

		s.t.Log("what Karpenter writes into its objects is no change to the next run")
		mark, s.record.ConfigItems["unread"] = s.Calls.Mark(), "1"
		s.succeeds()
		s.equal("the writes", s.bySlipway(mark).To(calllog.Kubernetes).Writes(), "[]")
	})
}

func TestScenarioKarpenterReplacesOnlyTheDriftedNodeThatIsNotShielded(t *testing.T) {
	onBoth(t, func(s *site) {
		s.addPool("edited")
		s.succeeds()
		check := s.deploy(map[string]int{"edited": 2})
		old := s.instances("edited")
		shielded := s.kubectl("", "get", "nodes", `--output=jsonpath={.items[?(@.spec.providerID=="aws:///`+s.zoneOf(old[0])+"/"+old[0]+`")].metadata.name}`)
		s.kubectl("", "annotate", "node", shielded, "karpenter.sh/do-not-disrupt=true")

		// The budget would let both go at once.
		s.kubectl("", "patch", "nodepool", "edited", "--type=merge",
			`--patch={"spec": {"disruption": {"budgets": [{"nodes": "100%"}]}, "template": {"metadata": {"labels": {"stage": "next"}}}}}`)
		s.unclaimed(old[1:])
		s.equal("the shielded node's taints", s.kubectl("", "get", "node", shielded, "--output=jsonpath={.spec.taints}"), "")
		s.equal("the drifted claims", s.kubectl("", "get", "nodeclaims", "--selector=team=edited", `--output=jsonpath={.items[*].status.conditions[?(@.type=="Drifted")].reason}`), "NodePoolDrifted")
		check()
	})
}

func (s *site) zoneOf(id string) string {
	all := s.Cloud.Instances()
	return all[slices.IndexFunc(all, func(instance cloud.Instance) bool { return instance.ID == id })].Zone
}

func TestScenarioAFailedTrialMovesNoPodAndItsCorrectionRollsAtOnce(t *testing.T) {
	onBoth(t, func(s *site) {
		pool := s.addPool("tried")
		s.succeeds()
		check := s.deploy(map[string]int{"tried": 1})
		old, pods := s.instances("tried"), s.pods()

		pool[examples.ImageItem], pool["slipway_join_timeout"] = cloud.BadImage, "8s"
		s.fails("has not registered as a node")

		s.t.Log("the claim of the instance that never joined does not pass for the next trial node")
		pool[examples.ImageItem], pool["startup_taint"], pool["slipway_join_timeout"] = nextImage, "example.com/agent", "15s"
		s.fails("Karpenter has not initialized it")
		s.equal("the pods", s.pods(), pods)

		pool["startup_taint"], pool["slipway_join_timeout"] = "", "90s"
		s.succeeds()
		s.replaced(old, "tried")
		check()
	})
}

func TestScenarioKarpenterDoesNotCarryOnARollThatHasFailed(t *testing.T) {
	onBoth(t, func(s *site) {
		pool := s.addPool("stopped")
		s.addPool("witness")
		s.succeeds()
		check := s.deploy(map[string]int{"stopped": 1, "witness": 1})
		old, witness := s.instances("stopped"), s.instances("witness")

		pool["karpenter_cpu_limit"], pool[examples.ImageItem], pool["slipway_join_timeout"] = "16", nextImage, "3s"
		s.fails("is at its limit of 16 cpu")

		s.t.Log("with room again, Karpenter passes the node over, and replaces one that has drifted later")
		s.kubectl("", "patch", "nodepool", "stopped", "--type=merge", `--patch={"spec": {"limits": {"cpu": 200}}}`)
		s.kubectl("", "patch", "nodepool", "witness", "--type=merge", `--patch={"spec": {"template": {"metadata": {"labels": {"stage": "next"}}}}}`)
		s.unclaimed(witness)
		s.equal("the instances", s.instances("stopped"), old)

		s.t.Log("the command that the status gives leaves the node to Karpenter")
		s.kubectl("", "annotate", "nodes", "-l", "slipway.dev/shielded", "karpenter.sh/do-not-disrupt-")
		s.unclaimed(old)
		check()
	})
}

func TestScenarioALimitHoldsARollAndIsNamed(t *testing.T) {
	onBoth(t, func(s *site) {
		pool := s.addPool("limited")
		pool["karpenter_cpu_limit"] = "32"
		s.succeeds()
		check := s.deploy(map[string]int{"limited": 2})
		old, pods := s.instances("limited"), s.pods()

		pool[examples.ImageItem], pool["slipway_join_timeout"] = nextImage, "3s"
		s.fails("is at its limit of 32 cpu")
		pool["karpenter_cpu_limit"] = "40"
		s.fails("only 8 of its limit of 40 cpu")
		s.equal("the pods", s.pods(), pods)
		s.equal("the instances", s.instances("limited"), old)

		s.t.Log("room for one node more is enough for all")
		pool["karpenter_cpu_limit"], pool["slipway_join_timeout"] = "48", "90s"
		s.succeeds()
		s.replaced(old, "limited")
		check()
	})
}

func TestScenarioAStaticPoolIsRolledWithOneNodeMore(t *testing.T) {
	onBoth(t, func(s *site) {
		pool := s.addPool("static")
		pool["replicas"] = "2"
		s.succeeds()
		check := s.deploy(map[string]int{"static": 2})
		old := s.instances("static")

		pool[examples.ImageItem] = nextImage
		s.succeeds()
		pods := s.pods()
		s.equal("the replicas", s.kubectl("", "get", "nodepool", "static", "--output=jsonpath={.spec.replicas}"), 2)
		s.replaced(old, "static")
		s.equal("the pods, after the spare has gone", s.pods(), pods)
		check()
	})
}

func TestScenarioARemovedPoolIsClosedAndDrainedIntoItsSuccessor(t *testing.T) {
	onBoth(t, func(s *site) {
		s.addPool("leaving")
		s.succeeds()
		check := s.deploy(map[string]int{"leaving": 2})
		old, pods := s.instances("leaving"), s.pods()

		s.t.Log("without a successor it keeps its nodes, launches none, and gets its limit back")
		s.record.NodePools, s.record.ConfigItems["slipway_drain_timeout"] = s.record.NodePools[:1], "4s"
		s.fails("has nowhere to go")
		delete(s.record.ConfigItems, "slipway_drain_timeout")
		s.equal("the pods", s.pods(), pods)
		s.equal("the instances", s.instances("leaving"), old)
		s.equal("the limit", s.kubectl("", "get", "nodepool", "leaving", "--output=jsonpath={.spec.limits.cpu}"), 200)

		// Karpenter prefers the name that sorts last, so only the closing sends the pods here.
		s.addPool("heir")["labels"] = "team=leaving"
		s.succeeds()
		s.equal("the objects", s.kubectl("", "get", "nodepools,ec2nodeclasses", "--output=jsonpath={.items[*].metadata.name}"), "heir heir")
		s.unclaimed(old)
		sandboxtest.Eventually(s.t, func() error {
			if left, heirs := s.instances("leaving"), s.instances("heir"); len(left) > 0 || len(heirs) != len(old) {
				return fmt.Errorf("the pool has %v, and its successor %v", left, heirs)
			}
			return nil
		})
		check()
	})
}
