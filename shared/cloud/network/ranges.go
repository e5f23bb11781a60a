package network

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Space is the IPv4 addresses of one VPC.
type Space struct {
	VPC string
	// Stack is the one that made the VPC, if any.
	Stack string
	// Ranges start with the primary one.
	Ranges []netip.Prefix
}

// Spaces lists those of the named VPCs that exist, or of all.
func Spaces(ctx context.Context, api ec2.DescribeVpcsAPIClient, ids ...string) ([]Space, error) {
	var spaces []Space
	input := &ec2.DescribeVpcsInput{}
	if len(ids) > 0 {
		input.Filters = []types.Filter{{Name: new("vpc-id"), Values: ids}}
	}
	for pages := ec2.NewDescribeVpcsPaginator(api, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing VPCs: %w", err)
		}
		for _, found := range page.Vpcs {
			space := Space{VPC: aws.ToString(found.VpcId), Stack: TagMap(found.Tags)["aws:cloudformation:stack-name"]}
			space.add(found.CidrBlock)
			for _, block := range found.CidrBlockAssociationSet {
				if block.CidrBlockState == nil || block.CidrBlockState.State == types.VpcCidrBlockStateCodeAssociated {
					space.add(block.CidrBlock)
				}
			}
			spaces = append(spaces, space)
		}
	}
	return spaces, nil
}

func (s *Space) add(text *string) {
	if block, err := netip.ParsePrefix(aws.ToString(text)); err == nil && !slices.Contains(s.Ranges, block) {
		s.Ranges = append(s.Ranges, block)
	}
}
