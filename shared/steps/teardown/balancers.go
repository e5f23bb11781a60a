package teardown

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

// tagBatch is the most resources whose tags one call to Elastic Load Balancing returns.
const tagBatch = 20

// loadBalancers lists those of the cluster's load balancers that no stack would delete.
func (t *Teardown) loadBalancers(ctx context.Context) ([]stray, error) {
	classic, err := t.classicBalancers(ctx)
	if err != nil {
		return nil, err
	}
	names := map[string]string{}
	for pages := elbv2.NewDescribeLoadBalancersPaginator(t.elbv2, &elbv2.DescribeLoadBalancersInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing load balancers: %w", err)
		}
		for _, balancer := range page.LoadBalancers {
			names[aws.ToString(balancer.LoadBalancerArn)] = "load balancer " + aws.ToString(balancer.LoadBalancerName)
		}
	}
	modern, err := t.looseByARN(ctx, names, func(ctx context.Context, arn string) error {
		_, err := t.elbv2.DeleteLoadBalancer(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: &arn})
		return err
	})
	return append(classic, modern...), err
}

func (t *Teardown) targetGroups(ctx context.Context) ([]stray, error) {
	names := map[string]string{}
	for pages := elbv2.NewDescribeTargetGroupsPaginator(t.elbv2, &elbv2.DescribeTargetGroupsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing target groups: %w", err)
		}
		for _, group := range page.TargetGroups {
			names[aws.ToString(group.TargetGroupArn)] = "target group " + aws.ToString(group.TargetGroupName)
		}
	}
	return t.looseByARN(ctx, names, func(ctx context.Context, arn string) error {
		_, err := t.elbv2.DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: &arn})
		return err
	})
}

func (t *Teardown) looseByARN(ctx context.Context, names map[string]string, remove func(context.Context, string) error) ([]stray, error) {
	var strays []stray
	for arns := range slices.Chunk(slices.Sorted(maps.Keys(names)), tagBatch) {
		out, err := t.elbv2.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: arns})
		if err != nil {
			return nil, retryIfGone(err, "reading the tags of load balancers")
		}
		for _, described := range out.TagDescriptions {
			tags := map[string]string{}
			for _, tag := range described.Tags {
				tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
			if arn := aws.ToString(described.ResourceArn); isLoose(t.cluster, tags) {
				strays = append(strays, stray{names[arn], func(ctx context.Context) error { return remove(ctx, arn) }})
			}
		}
	}
	return strays, nil
}

func (t *Teardown) classicBalancers(ctx context.Context) ([]stray, error) {
	var names []string
	for pages := elb.NewDescribeLoadBalancersPaginator(t.elb, &elb.DescribeLoadBalancersInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing classic load balancers: %w", err)
		}
		for _, balancer := range page.LoadBalancerDescriptions {
			names = append(names, aws.ToString(balancer.LoadBalancerName))
		}
	}
	var strays []stray
	for batch := range slices.Chunk(names, tagBatch) {
		out, err := t.elb.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: batch})
		if err != nil {
			return nil, retryIfGone(err, "reading the tags of load balancers")
		}
		for _, described := range out.TagDescriptions {
			tags := map[string]string{}
			for _, tag := range described.Tags {
				tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
			if name := described.LoadBalancerName; isLoose(t.cluster, tags) {
				strays = append(strays, stray{"load balancer " + aws.ToString(name), func(ctx context.Context) error {
					_, err := t.elb.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: name})
					return err
				}})
			}
		}
	}
	return strays, nil
}
