package asg

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

const mostProtectedPerCall = 50

// Resize implements nodegroup.Scaler. Auto Scaling has no conditional write, so it reads once more just before.
func (a *Kind) Resize(ctx context.Context, group string, from, to nodegroup.Size) error {
	current, err := a.scaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{group}})
	if err != nil {
		return fmt.Errorf("describing group %s: %w", group, err)
	}
	if len(current.AutoScalingGroups) != 1 || sizeOf(current.AutoScalingGroups[0]) != from {
		return nodegroup.ErrBusy
	}
	changed := func(from, to int) *int32 {
		if from == to {
			return nil
		}
		return aws.Int32(int32(to))
	}
	_, err = a.scaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &group,
		MinSize:              changed(from.Min, to.Min),
		MaxSize:              changed(from.Max, to.Max),
		DesiredCapacity:      changed(from.Desired, to.Desired),
	})
	return explain(err, "resizing group "+group)
}

// Terminate implements nodegroup.Scaler.
func (a *Kind) Terminate(ctx context.Context, instance string, shrink bool) error {
	_, err := a.scaling.TerminateInstanceInAutoScalingGroup(ctx,
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &instance, ShouldDecrementDesiredCapacity: &shrink},
		// The call has no token, and a blind repeat might shrink the group twice.
		func(o *autoscaling.Options) { o.Retryer = aws.NopRetryer{} })
	// The instance has gone by itself, or the group has reached its minimum meanwhile.
	if fault.CodeOf(err) == "ValidationError" {
		return fmt.Errorf("terminating instance %s: %w: %w", instance, nodegroup.ErrBusy, err)
	}
	return explain(err, "terminating instance "+instance)
}

// SetTag implements nodegroup.Scaler.
func (a *Kind) SetTag(ctx context.Context, group, key string, tag nodegroup.Tag) error {
	written := groupTag(group, key)
	written.Value, written.PropagateAtLaunch = &tag.Value, &tag.Propagate
	_, err := a.scaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: []types.Tag{written}})
	return explain(err, "tagging group "+group)
}

// DeleteTag implements nodegroup.Scaler.
func (a *Kind) DeleteTag(ctx context.Context, group, key string) error {
	_, err := a.scaling.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: []types.Tag{groupTag(group, key)}})
	return explain(err, "untagging group "+group)
}

func groupTag(group, key string) types.Tag {
	return types.Tag{ResourceId: &group, ResourceType: aws.String("auto-scaling-group"), Key: &key}
}

// SuspendRebalance implements nodegroup.Scaler.
func (a *Kind) SuspendRebalance(ctx context.Context, group string, suspend bool) error {
	processes := []string{nodegroup.AZRebalance}
	if suspend {
		_, err := a.scaling.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &group, ScalingProcesses: processes})
		return explain(err, "suspending zone rebalancing in group "+group)
	}
	_, err := a.scaling.ResumeProcesses(ctx, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: &group, ScalingProcesses: processes})
	return explain(err, "resuming zone rebalancing in group "+group)
}

// Protect implements nodegroup.Scaler.
func (a *Kind) Protect(ctx context.Context, group string, instances []string, protect bool) error {
	for batch := range slices.Chunk(instances, mostProtectedPerCall) {
		_, err := a.scaling.SetInstanceProtection(ctx, &autoscaling.SetInstanceProtectionInput{
			AutoScalingGroupName: &group, InstanceIds: batch, ProtectedFromScaleIn: &protect,
		})
		// One of the instances has left service since it was listed.
		if fault.CodeOf(err) == "ValidationError" {
			err = fmt.Errorf("%w: %w", nodegroup.ErrBusy, err)
		}
		if err != nil {
			return explain(err, "changing scale-in protection in group "+group)
		}
	}
	return nil
}

// LaunchFailure implements nodegroup.Kind.
func (a *Kind) LaunchFailure(ctx context.Context, group string) (string, error) {
	out, err := a.scaling.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &group, MaxRecords: aws.Int32(20)})
	if err != nil {
		return "", fmt.Errorf("reading the activities of group %s: %w", group, err)
	}
	for _, activity := range out.Activities {
		if !strings.HasPrefix(aws.ToString(activity.Description), "Launching") {
			continue
		}
		if activity.StatusCode == types.ScalingActivityStatusCodeFailed || activity.StatusCode == types.ScalingActivityStatusCodeCancelled {
			return fault.Shorten(fault.Printable(aws.ToString(activity.StatusMessage)), 300), nil
		}
		break
	}
	return "", nil
}

func explain(err error, doing string) error {
	switch code := fault.CodeOf(err); {
	case err == nil:
		return nil
	case code == "ScalingActivityInProgress" || code == "ResourceContention":
		return fmt.Errorf("%s: %w: %w", doing, nodegroup.ErrBusy, err)
	default:
		return fmt.Errorf("%s: %w", doing, err)
	}
}
