package ec2api

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-dev/slipway/shared/cloud/awsapi"
)

// Filter matches any of the values.
func Filter(name string, values ...string) ec2types.Filter {
	return ec2types.Filter{Name: &name, Values: values}
}

// Instances lists those that match all filters. Unlike asking by ID, it does not fail for one that EC2 does not list yet.
func (c *Client) Instances(ctx context.Context, filters ...ec2types.Filter) ([]ec2types.Instance, error) {
	pages := ec2.NewDescribeInstancesPaginator(c, &ec2.DescribeInstancesInput{MaxResults: new(int32(1000)), Filters: filters})
	return awsapi.List(ctx, "instances", pages, func(page *ec2.DescribeInstancesOutput) (instances []ec2types.Instance) {
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
		return instances
	})
}
