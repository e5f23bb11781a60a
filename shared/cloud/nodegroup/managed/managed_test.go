package managed

import (
	"testing"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

func TestANodeGroupAcceptsNoUpdateThatEndsItsNodes(t *testing.T) {
	for name, test := range map[string]struct {
		nodes  int
		change cloudformation.NodeGroupChange
		want   string
	}{
		"a roll":                    {3, cloudformation.NodeGroupChange{Rolls: "its Version changes"}, ""},
		"a replacement":             {3, cloudformation.NodeGroupChange{Hazard: "it leaves the template"}, "PoolWouldBeReplaced"},
		"one of an empty group":     {0, cloudformation.NodeGroupChange{Hazard: "it leaves the template"}, ""},
		"a maximum that fits":       {3, cloudformation.NodeGroupChange{Max: new(3)}, ""},
		"a maximum that does not":   {3, cloudformation.NodeGroupChange{Max: new(2)}, "PoolTooLarge"},
		"a version that has others": {0, cloudformation.NodeGroupChange{AlongWithVersion: []string{"Labels"}}, "VersionNotAlone"},
	} {
		group := nodegroup.Group{Size: nodegroup.Size{Desired: test.nodes}, Instances: make([]nodegroup.Instance, test.nodes)}
		if err := refusal(group, test.change); fault.ReasonOf(err) != test.want {
			t.Errorf("%s: %v, want %q", name, err, test.want)
		}
	}
}
