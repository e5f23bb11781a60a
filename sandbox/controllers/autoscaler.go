package controllers

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/sandbox/cloud"
)

const (
	autoscalerTag = "k8s.io/cluster-autoscaler/"
	// settlingTime lets pods land on the nodes that were launched for them. One that fits none gets mostLaunches tries.
	settlingTime = 3 * time.Second
	mostLaunches = 4
)

// autoscale adds an instance to the smallest group that suits a pod which fits nowhere. It never scales in.
func (c *controllers) autoscale(ctx context.Context) error {
	unplaced, err := c.unplaced(ctx)
	if err != nil {
		return err
	}
	waiting := slices.DeleteFunc(unplaced, func(pod corev1.Pod) bool { return c.launches[pod.UID] >= mostLaunches })
	if len(waiting) == 0 {
		return nil
	}
	if running, err := c.runs(ctx, "cluster-autoscaler"); !running {
		return err
	}
	nodes, err := c.nodes(ctx)
	if slices.ContainsFunc(c.Instances(), func(instance cloud.Instance) bool { return nodes[providerID(instance)] == nil }) {
		c.scaled = time.Now()
	}
	if err != nil || time.Since(c.scaled) < settlingTime {
		return err
	}
	var groups []types.AutoScalingGroup
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(c.groups, &autoscaling.DescribeAutoScalingGroupsInput{Filters: []types.Filter{
		{Name: new("tag-key"), Values: []string{c.OwnerTag}}, {Name: new("tag-key"), Values: []string{autoscalerTag + "enabled"}},
	}}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		groups = append(groups, slices.DeleteFunc(page.AutoScalingGroups, func(group types.AutoScalingGroup) bool { return *group.DesiredCapacity >= *group.MaxSize })...)
	}
	slices.SortStableFunc(groups, func(a, b types.AutoScalingGroup) int { return int(*a.DesiredCapacity - *b.DesiredCapacity) })
	var grown []types.AutoScalingGroup
	for _, pod := range waiting {
		suits := func(group types.AutoScalingGroup) bool { return templateOf(group).admits("", &pod) }
		if at := slices.IndexFunc(groups, suits); at >= 0 {
			if c.launches[pod.UID]++; !slices.ContainsFunc(grown, suits) {
				grown = append(grown, groups[at])
			}
		}
	}
	for _, group := range grown {
		c.scaled = time.Now()
		if _, err := c.groups.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: group.AutoScalingGroupName, DesiredCapacity: new(*group.DesiredCapacity + 1)}); err != nil {
			return err
		}
	}
	return nil
}

// templateOf reads the tags that tell what a group's nodes are like.
func templateOf(group types.AutoScalingGroup) (pool poolSpec) {
	pool.Template.Metadata.Labels = map[string]string{}
	if len(group.AvailabilityZones) == 1 {
		pool.Template.Metadata.Labels[corev1.LabelTopologyZone] = group.AvailabilityZones[0]
	}
	for _, tag := range group.Tags {
		if key, isLabel := strings.CutPrefix(aws.ToString(tag.Key), autoscalerTag+"node-template/label/"); isLabel {
			pool.Template.Metadata.Labels[key] = aws.ToString(tag.Value)
		} else if key, isTaint := strings.CutPrefix(key, autoscalerTag+"node-template/taint/"); isTaint {
			value, effect, _ := strings.Cut(aws.ToString(tag.Value), ":")
			pool.Template.Spec.Taints = append(pool.Template.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
	}
	return pool
}

// runs reports whether a pod in kube-system has the controller's name in its own.
func (c *controllers) runs(ctx context.Context, controller string) (bool, error) {
	pods, err := c.core.Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"})
	return err == nil && slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return strings.Contains(pod.Name, controller) }), err
}
