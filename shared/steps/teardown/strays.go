package teardown

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/cloud/awsapi"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/ec2api"
	"github.com/slipway-dev/slipway/shared/cloud/network"
)

// stray is something that a controller made for the cluster and did not take back.
type stray struct {
	name   string
	remove func(context.Context) error
}

// strays lists each before those that it uses.
func (t *Teardown) strays(ctx context.Context) (all []stray, _ error) {
	for _, list := range []func(context.Context) ([]stray, error){t.loadBalancers, t.targetGroups, t.detachedInterfaces, t.controllerGroups, t.launchTemplates, t.instanceProfiles} {
		strays, err := list(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, strays...)
	}
	return all, nil
}

// sweep deletes strays, and names all that it found.
func (t *Teardown) sweep(ctx context.Context) (found []string, _ error) {
	strays, err := t.strays(ctx)
	for _, stray := range strays {
		found = append(found, stray.name)
		zerolog.Ctx(ctx).Info().Str("resource", stray.name).Msg("deleting what a controller left")
		if err := unlessGone(stray.remove(ctx)); err != nil && !isInUse(err) {
			return nil, fmt.Errorf("deleting %s: %w", stray.name, err)
		}
	}
	return found, err
}

func (t *Teardown) detachedInterfaces(ctx context.Context) ([]stray, error) {
	interfaces, err := t.interfaces(ctx, ec2api.Filter("status", string(types.NetworkInterfaceStatusAvailable)))
	var strays []stray
	for _, found := range interfaces {
		if id := found.NetworkInterfaceId; isLoose(t.cluster, network.TagMap(found.TagSet)) {
			strays = append(strays, stray{"network interface " + aws.ToString(id), func(ctx context.Context) error {
				_, err := t.ec2.DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: id})
				return err
			}})
		}
	}
	return strays, err
}

// isControllers goes by name too: people put the owner mark on their own security groups,
// because that is how the cloud controller finds the one to open ports in.
func (t *Teardown) isControllers(group types.SecurityGroup) bool {
	return strings.HasPrefix(aws.ToString(group.GroupName), "k8s-") && isLoose(t.cluster, network.TagMap(group.Tags))
}

// securityStackHoldsStrays reports whether a controller has left a rule in one of that stack's groups
// that names a group of its own. EC2 deletes no group while another's rule names it.
func (t *Teardown) securityStackHoldsStrays(ctx context.Context) (bool, error) {
	groups, err := t.securityGroups(ctx)
	named := map[string]bool{}
	for _, group := range groups {
		if network.TagMap(group.Tags)[cloudformation.StackNameTag] != t.cluster.SecurityStackName() {
			continue
		}
		for _, rule := range slices.Concat(group.IpPermissions, group.IpPermissionsEgress) {
			for _, pair := range rule.UserIdGroupPairs {
				named[aws.ToString(pair.GroupId)] = true
			}
		}
	}
	return slices.ContainsFunc(groups, func(group types.SecurityGroup) bool {
		return named[aws.ToString(group.GroupId)] && t.isControllers(group)
	}), err
}

func (t *Teardown) controllerGroups(ctx context.Context) ([]stray, error) {
	groups, err := t.securityGroups(ctx)
	var strays []stray
	for _, group := range groups {
		if name := aws.ToString(group.GroupName); t.isControllers(group) {
			strays = append(strays, stray{fmt.Sprintf("security group %s (%s)", aws.ToString(group.GroupId), name), func(ctx context.Context) error {
				_, err := t.ec2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: group.GroupId})
				return err
			}})
		}
	}
	return strays, err
}

func (t *Teardown) interfaces(ctx context.Context, only types.Filter) ([]types.NetworkInterface, error) {
	input := &ec2.DescribeNetworkInterfacesInput{Filters: []types.Filter{only}, MaxResults: new(int32(1000))}
	return awsapi.List(ctx, "network interfaces", ec2.NewDescribeNetworkInterfacesPaginator(t.ec2, input),
		func(page *ec2.DescribeNetworkInterfacesOutput) []types.NetworkInterface {
			return page.NetworkInterfaces
		})
}

func (t *Teardown) securityGroups(ctx context.Context) ([]types.SecurityGroup, error) {
	return t.groupsWhere(ctx, t.marked(loadBalancerControllerTag))
}
