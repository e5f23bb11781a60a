package cloudformation

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/shared/cloud/awsapi"
)

// Resource is one that a stack has made.
type Resource struct {
	LogicalID, PhysicalID, Type string
	// Updated is when CloudFormation last worked on it.
	Updated      time.Time
	DeleteFailed bool
}

// Resources lists those of a stack, or none if it is gone.
func (c Client) Resources(ctx context.Context, stack string) ([]Resource, error) {
	pages := cfn.NewListStackResourcesPaginator(c.API, &cfn.ListStackResourcesInput{StackName: &stack})
	resources, err := awsapi.List(ctx, "the resources of stack "+stack, pages, func(page *cfn.ListStackResourcesOutput) (resources []Resource) {
		for _, r := range page.StackResourceSummaries {
			resources = append(resources, Resource{
				LogicalID: aws.ToString(r.LogicalResourceId), PhysicalID: aws.ToString(r.PhysicalResourceId), Type: aws.ToString(r.ResourceType),
				Updated: aws.ToTime(r.LastUpdatedTimestamp), DeleteFailed: r.ResourceStatus == types.ResourceStatusDeleteFailed,
			})
		}
		return resources
	})
	if refusedWith(err, "does not exist") {
		return nil, nil
	}
	return resources, err
}

// StackOf names the stack that has made a resource, or is empty.
func (c Client) StackOf(ctx context.Context, physicalID string) (string, error) {
	out, err := c.API.DescribeStackResources(ctx, &cfn.DescribeStackResourcesInput{PhysicalResourceId: &physicalID})
	switch {
	case refusedWith(err, "does not exist"):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("looking for the stack of %s: %w", physicalID, err)
	case len(out.StackResources) == 0:
		return "", nil
	}
	return aws.ToString(out.StackResources[0].StackName), nil
}
