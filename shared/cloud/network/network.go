// Package network finds a cluster's VPC and subnets, and tags the subnets for its controllers.
package network

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Reader is the part of EC2 that finds a network.
type Reader interface {
	ec2.DescribeVpcsAPIClient
	ec2.DescribeSubnetsAPIClient
}

// VPC is a virtual network.
type VPC struct {
	ID        string
	Default   bool
	IPv4CIDR  string
	IPv6CIDRs []string
	// Stack is the one that made it, if any.
	Stack string
}

// Subnet is one subnet of a VPC.
type Subnet struct {
	ID, Zone  string
	IPv6CIDRs []string
	Tags      map[string]string
}

// Find looks up the network of a cluster whose config items include the channel's defaults.
func Find(ctx context.Context, api Reader, c *cluster.Cluster) (VPC, Layout, error) {
	vpcs, err := listVPCs(ctx, api)
	if err != nil {
		return VPC{}, Layout{}, err
	}
	vpc, err := ChooseVPC(c, vpcs)
	if err != nil {
		return VPC{}, Layout{}, err
	}
	subnets, err := listSubnets(ctx, api, "vpc-id", vpc.ID)
	if err != nil {
		return VPC{}, Layout{}, err
	}
	layout, err := ChooseSubnets(c, vpc.ID, subnets)
	return vpc, layout, err
}

// ChooseVPC takes the VPC that the item vpc_id names, else that of the network stack, else the only one, else the default one.
func ChooseVPC(c *cluster.Cluster, vpcs []VPC) (VPC, error) {
	wanted := c.ConfigItems["vpc_id"]
	if i := slices.IndexFunc(vpcs, func(vpc VPC) bool { return vpc.Stack == c.NetworkStackName() }); i >= 0 && wanted == "" {
		return vpcs[i], nil
	}
	ids := make([]string, len(vpcs))
	for i, vpc := range vpcs {
		if vpc.ID == wanted || (wanted == "" && (vpc.Default || len(vpcs) == 1)) {
			return vpc, nil
		}
		ids[i] = vpc.ID
	}
	slices.Sort(ids)
	where := fmt.Sprintf("account %s in %s", c.AccountID(), c.Region)
	switch {
	case len(vpcs) == 0:
		return VPC{}, fault.Invalid("NoVPC", "%s has no VPC: have a cluster/network.yaml make one, or create one with `aws ec2 create-default-vpc`", where)
	case wanted != "":
		return VPC{}, fault.Invalid("NoVPC", "config item vpc_id names %q, but %s has only %s", wanted, where, progress.Names(ids))
	default:
		return VPC{}, fault.Invalid("NoVPC", "%s has no default VPC: set the config item vpc_id to one of %s", where, progress.Names(ids))
	}
}

func listVPCs(ctx context.Context, api Reader) ([]VPC, error) {
	var vpcs []VPC
	for pages := ec2.NewDescribeVpcsPaginator(api, &ec2.DescribeVpcsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing VPCs: %w", err)
		}
		for _, found := range page.Vpcs {
			vpc := VPC{ID: aws.ToString(found.VpcId), Default: aws.ToBool(found.IsDefault), IPv4CIDR: aws.ToString(found.CidrBlock)}
			vpc.Stack = TagMap(found.Tags)["aws:cloudformation:stack-name"]
			for _, block := range found.Ipv6CidrBlockAssociationSet {
				if block.Ipv6CidrBlockState == nil || block.Ipv6CidrBlockState.State == types.VpcCidrBlockStateCodeAssociated {
					vpc.IPv6CIDRs = append(vpc.IPv6CIDRs, aws.ToString(block.Ipv6CidrBlock))
				}
			}
			vpcs = append(vpcs, vpc)
		}
	}
	return vpcs, nil
}

func listSubnets(ctx context.Context, api ec2.DescribeSubnetsAPIClient, filter string, values ...string) ([]Subnet, error) {
	var subnets []Subnet
	input := &ec2.DescribeSubnetsInput{Filters: []types.Filter{{Name: &filter, Values: values}}}
	for pages := ec2.NewDescribeSubnetsPaginator(api, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing subnets: %w", err)
		}
		for _, found := range page.Subnets {
			subnet := Subnet{ID: aws.ToString(found.SubnetId), Zone: aws.ToString(found.AvailabilityZone), Tags: TagMap(found.Tags)}
			for _, block := range found.Ipv6CidrBlockAssociationSet {
				if block.Ipv6CidrBlockState == nil || block.Ipv6CidrBlockState.State == types.SubnetCidrBlockStateCodeAssociated {
					subnet.IPv6CIDRs = append(subnet.IPv6CIDRs, aws.ToString(block.Ipv6CidrBlock))
				}
			}
			subnets = append(subnets, subnet)
		}
	}
	return subnets, nil
}

// TagMap converts EC2's tags.
func TagMap(tags []types.Tag) map[string]string {
	byKey := make(map[string]string, len(tags))
	for _, tag := range tags {
		byKey[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return byKey
}
