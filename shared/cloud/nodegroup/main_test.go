package nodegroup_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/cloud/cloudtest"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/asg"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

const deregistration = 2 * time.Second

func TestMain(m *testing.M) {
	cloudtest.Options.Transition, cloudtest.Options.Deregistration, cloudtest.Options.PageSize = 10*time.Millisecond, deregistration, 2
	cloudtest.Main(m)
}

var shop = &cluster.Cluster{ID: "shop"}

// cloudUnderTest is all that a roll asks of Auto Scaling groups.
type cloudUnderTest interface {
	nodegroup.Kind
	nodegroup.Scaler
	nodegroup.Balancers
}

type realCloud struct {
	*asg.Kind
	nodegroup.Balancers
}

func cloudOn(account aws.Config) cloudUnderTest {
	return realCloud{asg.New(account, shop), nodegroup.NewBalancers(account, shop)}
}

type subject struct {
	cloudUnderTest
	t *testing.T
}

func (s subject) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s subject) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s subject) group() nodegroup.Group {
	s.t.Helper()
	groups, err := s.Groups(s.t.Context())
	if s.must(err); len(groups) != 1 {
		s.t.Fatalf("there are %d groups", len(groups))
	}
	return groups[0]
}

// settled waits until the group has just so many instances in service.
func (s subject) settled(instances int) (group nodegroup.Group) {
	s.t.Helper()
	s.eventually(fmt.Sprint("the group has ", instances, " instances"), func() bool {
		group = s.group()
		for _, instance := range group.Instances {
			if !instance.InService {
				return false
			}
		}
		return len(group.Instances) == instances
	})
	return group
}

// account is one test's own, in the sandbox.
type account struct {
	subject
	sandbox *cloud.Cloud
	id      string
	config  aws.Config
}

func newAccount(t *testing.T) *account {
	t.Parallel()
	a := &account{sandbox: cloudtest.Shared(t), id: cloudtest.NewAccount()}
	a.config = a.sandbox.Config(a.id)
	a.subject = subject{cloudOn(a.config), t}
	return a
}

const plainTemplate = "LaunchTemplate: {LaunchTemplateId: !Ref Template, Version: !GetAtt Template.LatestVersionNumber}"

// deploy creates or updates the stack of a pool over three zones.
func (a *account) deploy(owner *cluster.Cluster, image, properties string) {
	a.t.Helper()
	ctx, stacks := a.t.Context(), cloudformation.NewFromConfig(a.config)
	vpc, err := a.sandbox.DefaultVPC(ctx, a.id)
	a.must(err)
	body := fmt.Sprintf(`
Resources:
  Template:
    Type: AWS::EC2::LaunchTemplate
    Properties: {LaunchTemplateData: {ImageId: %s, InstanceType: m5.large}}
  Targets:
    Type: AWS::ElasticLoadBalancingV2::TargetGroup
    Properties: {Port: 443, Protocol: TCP, VpcId: %s}
  Group:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties: {VPCZoneIdentifier: [%s], TargetGroupARNs: [!Ref Targets], %s}
`, image, vpc.ID, strings.Join(vpc.SubnetIDs(), ","), properties)
	tags := []types.Tag{{Key: new(owner.OwnerTag()), Value: new(cluster.Owned)}, {Key: new(cluster.LegacyPoolTag), Value: new("workers")}}
	if _, err = stacks.UpdateStack(ctx, &cloudformation.UpdateStackInput{StackName: &owner.ID, TemplateBody: &body, Tags: tags}); err != nil {
		_, err = stacks.CreateStack(ctx, &cloudformation.CreateStackInput{StackName: &owner.ID, TemplateBody: &body, Tags: tags})
	}
	a.must(err)
	a.eventually("the stack is deployed", func() bool {
		out, err := stacks.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &owner.ID})
		a.must(err)
		status := out.Stacks[0].StackStatus
		if strings.Contains(string(status), "ROLLBACK") {
			a.t.Fatalf("the stack is %s: %s", status, aws.ToString(out.Stacks[0].StackStatusReason))
		}
		return status == types.StackStatusCreateComplete || status == types.StackStatusUpdateComplete
	})
}

func outdated(group nodegroup.Group) (reasons []string) {
	for _, instance := range group.Instances {
		if reason := group.Launches.Outdated(instance); reason != "" {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}
