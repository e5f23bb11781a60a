package teardown

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/slipway-dev/slipway/shared/cloud/awsapi"
	"github.com/slipway-dev/slipway/shared/cloud/ec2api"
)

// AWS says only that something "has dependencies". This file finds them.

// mostExplained bounds the calls that only serve an error's message.
const mostExplained = 10

// blockers names what is in the way of the resources that these stacks failed to delete.
func (t *Teardown) blockers(ctx context.Context, stacks []string) (blockers []string, _ error) {
	explained := 0
	for _, stack := range stacks {
		resources, err := t.stacks.Resources(ctx, stack)
		if err != nil {
			return nil, err
		}
		for _, resource := range resources {
			explain := map[string]func(context.Context, string) ([]string, error){
				"AWS::EC2::SecurityGroup": t.usersOfGroup, "AWS::EC2::Subnet": t.usersOfSubnet, "AWS::EC2::VPC": t.usersOfVPC, "AWS::IAM::Role": t.usersOfRole,
			}[resource.Type]
			if !resource.DeleteFailed || explain == nil || explained == mostExplained {
				continue
			}
			found, err := explain(ctx, resource.PhysicalID)
			if err != nil {
				return nil, err
			}
			blockers, explained = append(blockers, found...), explained+1
		}
	}
	return blockers, nil
}

var groupID = regexp.MustCompile(`\bsg-[0-9a-f]+\b`)

// blockersOfStrays does the same for the security groups among what controllers left.
func (t *Teardown) blockersOfStrays(ctx context.Context, strays string) (blockers []string, _ error) {
	for _, id := range groupID.FindAllString(strays, mostExplained) {
		found, err := t.usersOfGroup(ctx, id)
		if err != nil {
			return nil, err
		}
		blockers = append(blockers, found...)
	}
	return blockers, nil
}

func (t *Teardown) interfacesThat(ctx context.Context, filter, id, relation string) (names []string, _ error) {
	interfaces, err := t.interfaces(ctx, ec2api.Filter(filter, id))
	for _, found := range interfaces {
		of := ""
		if found.Attachment != nil && found.Attachment.InstanceId != nil {
			of = " of instance " + *found.Attachment.InstanceId
		}
		names = append(names, fmt.Sprintf("network interface %s%s (%s, %q) %s %s", aws.ToString(found.NetworkInterfaceId), of, found.Status, aws.ToString(found.Description), relation, id))
	}
	return names, err
}

func (t *Teardown) usersOfSubnet(ctx context.Context, id string) ([]string, error) {
	return t.interfacesThat(ctx, "subnet-id", id, "is in subnet")
}

func (t *Teardown) groupsWhere(ctx context.Context, filters ...types.Filter) ([]types.SecurityGroup, error) {
	return awsapi.List(ctx, "security groups", ec2.NewDescribeSecurityGroupsPaginator(t.ec2, &ec2.DescribeSecurityGroupsInput{Filters: filters}),
		func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
}

func (t *Teardown) usersOfGroup(ctx context.Context, id string) ([]string, error) {
	users, err := t.interfacesThat(ctx, "group-id", id, "uses security group")
	if err != nil {
		return nil, err
	}
	groups, err := t.groupsWhere(ctx)
	for _, group := range groups {
		names := slices.ContainsFunc(slices.Concat(group.IpPermissions, group.IpPermissionsEgress), func(rule types.IpPermission) bool {
			return slices.ContainsFunc(rule.UserIdGroupPairs, func(pair types.UserIdGroupPair) bool { return aws.ToString(pair.GroupId) == id })
		})
		if names && aws.ToString(group.GroupId) != id {
			users = append(users, fmt.Sprintf("a rule of security group %s (%s) names security group %s", aws.ToString(group.GroupId), aws.ToString(group.GroupName), id))
		}
	}
	return users, err
}

func (t *Teardown) usersOfVPC(ctx context.Context, id string) (users []string, _ error) {
	inVPC := ec2api.Filter("vpc-id", id)
	groups, err := t.groupsWhere(ctx, inVPC)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		if name := aws.ToString(group.GroupName); name != "default" {
			users = append(users, fmt.Sprintf("security group %s (%s) is in VPC %s", aws.ToString(group.GroupId), name, id))
		}
	}
	subnets, err := awsapi.List(ctx, "subnets", ec2.NewDescribeSubnetsPaginator(t.ec2, &ec2.DescribeSubnetsInput{Filters: []types.Filter{inVPC}}),
		func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
	if err != nil {
		return nil, err
	}
	for _, subnet := range subnets {
		users = append(users, fmt.Sprintf("subnet %s is in VPC %s", aws.ToString(subnet.SubnetId), id))
	}
	tables, err := awsapi.List(ctx, "route tables", ec2.NewDescribeRouteTablesPaginator(t.ec2, &ec2.DescribeRouteTablesInput{Filters: []types.Filter{inVPC}}),
		func(page *ec2.DescribeRouteTablesOutput) []types.RouteTable { return page.RouteTables })
	for _, table := range tables {
		if !slices.ContainsFunc(table.Associations, func(a types.RouteTableAssociation) bool { return aws.ToBool(a.Main) }) {
			users = append(users, fmt.Sprintf("route table %s is in VPC %s", aws.ToString(table.RouteTableId), id))
		}
	}
	return users, err
}

func (t *Teardown) usersOfRole(ctx context.Context, name string) (users []string, _ error) {
	profiles, err := t.listProfiles(ctx)
	for _, profile := range profiles {
		if slices.ContainsFunc(profile.Roles, func(role iamtypes.Role) bool { return aws.ToString(role.RoleName) == name }) {
			users = append(users, fmt.Sprintf("instance profile %s holds role %s", aws.ToString(profile.InstanceProfileName), name))
		}
	}
	return users, err
}
