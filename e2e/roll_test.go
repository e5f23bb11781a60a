package e2e

import (
	"maps"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/sandbox/cloud/scaling"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/asg"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// expectCleanedUp checks that no roll has left a trace, and that Auto Scaling never chose an instance to terminate.
func (s *site) expectCleanedUp(pool string, want nodegroup.Size) {
	s.t.Helper()
	groups, err := asg.New(s.aws, s.record).Groups(s.t.Context())
	s.must(err)
	for _, group := range groups {
		_, tagged := group.Tags[roll.LedgerTag]
		protected := slices.ContainsFunc(group.Instances, func(i nodegroup.Instance) bool { return i.Protected })
		if tagged || protected || len(group.Suspended) > 0 || group.Pool == pool && group.Size != want {
			s.t.Errorf("group %s is left as %+v", group.Name, group)
		}
	}
	nodes, err := s.kube().CoreV1().Nodes().List(s.t.Context(), metav1.ListOptions{})
	s.must(err)
	for _, node := range nodes.Items {
		if mark := node.Annotations[drain.MarkAnnotation]; mark != "" && isMember(groups, node.Spec.ProviderID) {
			s.t.Errorf("node %s is left with the mark %s", node.Name, mark)
		}
	}
	for _, termination := range s.Cloud.Terminations() {
		if termination.Instance.Account == s.account && termination.Cause != scaling.ByGroupCall {
			s.t.Errorf("instance %s was ended by %s", termination.Instance.ID, termination.Cause)
		}
	}
}

func isMember(groups []nodegroup.Group, providerID string) bool {
	return slices.ContainsFunc(groups, func(group nodegroup.Group) bool {
		return slices.ContainsFunc(group.Instances, func(i nodegroup.Instance) bool { return providerID == "aws:///"+i.Zone+"/"+i.ID })
	})
}

func fixedSize(nodes int) nodegroup.Size {
	return nodegroup.Size{Limits: nodegroup.Limits{Min: nodes, Max: nodes}, Desired: nodes}
}

func TestABadImageCostsNoNodeAndNoStackUpdateDropsOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, "roll").small()
	workers := &s.record.NodePools[1]
	workers.MinSize, workers.MaxSize = 4, 4
	s.create()
	checkWorkload, originals := s.guardWorkload(), s.instances()

	t.Log("a trial node that never joins is named and removed, and the old nodes stay")
	workers.ConfigItems = map[string]string{examples.ImageItem: badImage, "slipway_join_timeout": "3s"}
	s.write()
	failure := s.settles().Message
	trial := regexp.MustCompile(`trial node .*instance (i-\w+) is`).FindStringSubmatch(failure)
	if trial == nil || originals[trial[1]] != "" {
		t.Fatalf("the run ended with: %s", failure)
	}
	s.expectNodes(5, s.record.ConfigItems[examples.ImageItem])
	if diff := cmp.Diff(originals, s.instances()); diff != "" {
		t.Errorf("instances (-before +after):\n%s", diff)
	}
	s.expectCleanedUp(workers.Name, fixedSize(4))

	t.Log("a fix with a lower maximum overtakes the next try, whose surge is above both")
	workers.ConfigItems["slipway_join_timeout"] = "1h"
	s.write()
	s.waitsFor("tries one new node first")
	workers.ConfigItems, workers.MinSize, workers.MaxSize = map[string]string{examples.ImageItem: nextImage}, 3, 3
	s.write()
	s.succeeds()
	s.expectCleanedUp(workers.Name, fixedSize(3))
	if images := slices.Collect(maps.Values(s.instances())); slices.Contains(images, badImage) {
		t.Errorf("the images are %v", images)
	}
	checkWorkload()
}

const lifecycleController = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-lifecycle-controller, namespace: kube-system}
spec:
  selector: {matchLabels: {app: clc}}
  template:
    metadata: {labels: {app: clc}}
    spec:
      containers: [{name: controller, image: registry.example.org/cluster-lifecycle-controller:1}]
`

func TestAChannelWithTheLifecycleControllerOnlyHasItsNodesMarked(t *testing.T) {
	t.Parallel()
	s := newSite(t, "clc").small()
	s.files["manifests/clc/deployment.yaml"] = lifecycleController
	s.create()
	mark, originals := s.Calls.Mark(), s.instances()
	s.record.NodePools[1].InstanceTypes = []string{"c5.large", "c5a.large"}
	s.write()
	s.succeeds()
	rolled, _ := s.overview().State.Status.Conditions.Get("NodesRolled")
	s.contains(rolled.Message, "2 nodes replaced")
	if writes := s.writesSince(mark).Where(func(call calllog.Call) bool {
		return call.Function == string(workflow.RollNodes) && call.Service == "autoscaling"
	}); len(writes) > 0 {
		t.Errorf("the roll made the writes %v", writes)
	}
	s.expectNodes(len(originals), s.record.ConfigItems[examples.ImageItem])
}
