package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/sandbox/sandboxtest"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/asg"
)

func (s *site) groupOf(pool string) nodegroup.Group {
	groups, err := asg.New(s.aws, s.record).Groups(s.t.Context())
	s.must(err)
	return groups[slices.IndexFunc(groups, func(g nodegroup.Group) bool { return g.Pool == pool })]
}

func (s *site) changeByHand(pool string, change autoscaling.UpdateAutoScalingGroupInput) {
	change.AutoScalingGroupName = new(s.groupOf(pool).Name)
	_, err := autoscaling.NewFromConfig(s.aws).UpdateAutoScalingGroup(s.t.Context(), &change)
	s.must(err)
}

func TestAGroupIsWhatItsTemplateWorksOutToAndNotWhatAHandHasMadeIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, "groups").small()
	const stack = "node-pools/worker-default/stack.yaml"
	sizes := regexp.MustCompile(`(M(?:in|ax)Size): .*`)
	s.files[stack] = "Transform: AWS::LanguageExtensions\nParameters: {Size: {Type: Number, Default: \"{{ .NodePool.ConfigItems.size }}\"}}\n" + sizes.ReplaceAllString(s.files[stack], "$1: !Ref Size")
	items := map[string]string{"size": "2", "slipway_drain_timeout": "3s"}
	s.record.NodePools[1].ConfigItems = items
	r := s.rehearse()
	r.mustSucceed()

	t.Log("a group that was pointed at another version goes back, and its nodes stay")
	was, instances := s.groupOf("general"), s.instanceIDs()
	made, err := ec2.NewFromConfig(s.aws).CreateLaunchTemplateVersion(t.Context(), &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateId: &was.Launches.Template.ID, LaunchTemplateData: &ec2types.RequestLaunchTemplateData{ImageId: new(nextImage)},
	})
	s.must(err)
	s.changeByHand("general", autoscaling.UpdateAutoScalingGroupInput{LaunchTemplate: &types.LaunchTemplateSpecification{
		LaunchTemplateId: &was.Launches.Template.ID, Version: new(fmt.Sprint(*made.LaunchTemplateVersion.VersionNumber)),
	}})
	p, _ := r.keepsItsWord()
	s.contains(textOf(p), "update group general/Group: it was changed outside its stack", "version 2, not launch template")
	s.equal("what it launches", fmt.Sprint(s.groupOf("general").Launches), fmt.Sprint(was.Launches))
	s.equal("the instances", s.instanceIDs(), instances)

	t.Log("one that was emptied gets its nodes back")
	s.changeByHand("general", autoscaling.UpdateAutoScalingGroupInput{MinSize: new(int32(0)), MaxSize: new(int32(0)), DesiredCapacity: new(int32(0))})
	sandboxtest.Eventually(t, func() error {
		if nodes := len(s.nodes()); nodes > 1 {
			return fmt.Errorf("there are %d nodes", nodes)
		}
		return nil
	})
	p, _ = r.keepsItsWord()
	s.contains(textOf(p), "its size is 0 to 0, not 2 to 2")
	s.expectNodes(3, s.record.ConfigItems[examples.ImageItem])

	t.Log("a maximum that falls through a parameter waits for the drain")
	checkWorkload := s.guardWorkload()
	s.kubectl()(strings.Replace(unbudgeted("pinned", 2, ""), "      containers:", onePerNode+"      containers:", 1), "apply", "-f", "-")
	s.keepsReady("pinned", 2)()
	items["size"] = "1"
	r.failsHarmlessly("pod default/pinned-", "anti-affinity keeps it from every other node")
	s.kubectl()("", "delete", "deployment/pinned")
	items["slipway_drain_timeout"] = "5m"
	r.keepsItsWord()
	s.equal("the size", fmt.Sprint(s.groupOf("general").Size), fmt.Sprint(fixedSize(1)))
	checkWorkload()

	t.Log("an image in an override is rolled")
	s.files[stack] = strings.Replace(s.files[stack], `- InstanceType: "{{ . }}"`, `- {InstanceType: "{{ . }}", ImageId: `+nextImage+`}`, 1)
	r.keepsItsWord()
	s.equal("the image", s.groupOf("general").Instances[0].Image, nextImage)
}

const onePerNode = "      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {application: pinned}}}]}}\n"
