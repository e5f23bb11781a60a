package resources

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/slipway-dev/slipway/sandbox/cloud/eks"
)

// Relaunch implements eks.Machines.
func (n NodeGroups) Relaunch(ctx context.Context, group eks.NodeGroup, update eks.VersionUpdate) (eks.Work, error) {
	spec := group.Spec
	cluster, _ := n.EKS.Find(group.Cluster)
	next, asked := group, update.LaunchTemplate
	next.Version = cmp.Or(update.Version, cluster.Version)
	switch {
	case next.Version != group.Version && next.Version != cluster.Version:
		return nil, invalidParameter("Requested Nodegroup Kubernetes version %s is not the cluster's version %s", next.Version, cluster.Version)
	case asked == eks.LaunchTemplate{}:
	case (asked.ID == "") == (asked.Name == ""):
		return nil, invalidParameter("Either provide launch template ID or launch template name in the request.")
	case asked.ID != "" && asked.ID != group.Given.ID, asked.Name != "" && asked.Name != group.Given.Name:
		return nil, invalidParameter("A node group keeps the launch template that it was created with")
	default:
		spec.LaunchTemplate.Version = asked.Version
	}
	next.Launches = launches(spec, next.Version)
	sent := spec
	sent.Version, sent.ReleaseVersion = update.Version, update.ReleaseVersion
	if _, err := n.launchData(ctx, sent, new(next)); err != nil {
		return nil, err
	}
	sent.ForceUpdateEnabled, group.Status = update.Force, "UPDATING"
	n.EKS.PutNodeGroup(group)
	return func(ctx context.Context) error {
		err := n.renew(ctx, sent, &next)
		if next.Spec = spec; err == nil {
			group = next
		}
		group.Status = "ACTIVE"
		n.EKS.PutNodeGroup(group)
		return err
	}, nil
}

// Repointed reports whether the group's Auto Scaling group has another launch template than EKS has given it.
func (n NodeGroups) Repointed(ctx context.Context, group eks.NodeGroup) bool {
	out, err := n.Scaling.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{group.Group}})
	if err != nil || len(out.AutoScalingGroups) == 0 {
		return false
	}
	has := out.AutoScalingGroups[0].LaunchTemplate
	return has == nil || aws.ToString(has.LaunchTemplateId) != group.Template || aws.ToString(has.Version) != group.Expected
}
