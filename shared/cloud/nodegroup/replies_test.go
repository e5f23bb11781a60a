package nodegroup_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// answering is an account with one group, none of whose instances and templates EC2 knows yet.
func answering(version string, states ...types.LifecycleState) cloudUnderTest {
	group := types.AutoScalingGroup{
		LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateId: new("lt-1"), Version: &version},
		Tags:           []types.TagDescription{{Key: new(shop.OwnerTag()), Value: new(cluster.Owned)}, {Key: new(cluster.PoolNameTag), Value: new("workers")}},
	}
	for i, state := range states {
		group.Instances = append(group.Instances, types.Instance{InstanceId: new(fmt.Sprint("i-", i)), LifecycleState: state})
	}
	return cloudOn(canned.Config(func(input any) any {
		switch input := input.(type) {
		case *ec2.DescribeLaunchTemplatesInput:
			return canned.Refusal("InvalidLaunchTemplateId.NotFound", "")
		case *ec2.DescribeInstancesInput:
			values := 0
			for _, filter := range input.Filters {
				values += len(filter.Values)
			}
			if values > 200 {
				return canned.Refusal("FilterLimitExceeded", "")
			}
			return &ec2.DescribeInstancesOutput{}
		}
		return &autoscaling.DescribeAutoScalingGroupsOutput{AutoScalingGroups: []types.AutoScalingGroup{group}}
	}))
}

func TestHundredsOfNewInstancesStayWithinEC2sFilterLimit(t *testing.T) {
	group := subject{answering("1", slices.Repeat([]types.LifecycleState{types.LifecycleStatePending}, 450)...), t}.group()
	if len(group.Instances) != 450 {
		t.Errorf("got %d instances", len(group.Instances))
	}
}

func TestInstancesOutOfServiceAreToldApart(t *testing.T) {
	group := subject{answering("1", types.LifecycleStateReplacingRootVolumeWait, types.LifecycleStateStandby,
		types.LifecycleStateEnteringStandby, types.LifecycleStateTerminatingWait, types.LifecycleStateWarmedPending), t}.group()
	if len(group.Instances) != 1 || group.Instances[0].ID != "i-0" || group.Instances[0].InService || !slices.Equal(group.Standby, []string{"i-1", "i-2"}) {
		t.Errorf("got %+v, and %v on standby", group.Instances, group.Standby)
	}
}

func TestALaunchTemplateThatEC2DoesNotKnowYetIsAwaited(t *testing.T) {
	if _, err := answering("$Latest").Groups(t.Context()); !fault.IsTransient(err) {
		t.Errorf("got %v", err)
	}
}
