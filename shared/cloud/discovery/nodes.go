package discovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/ec2api"
	"github.com/slipway-dev/slipway/shared/cloud/network"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// gatherNodeSubnets goes by AWS alone, so that a cluster stays where it is under any state folder, and whoever made it.
func gatherNodeSubnets(ctx context.Context, account aws.Config, c *cluster.Cluster, layout network.Layout, into *render.Discovered) error {
	if !layout.OffersChoice() {
		return nil
	}
	inUse, err := subnetsInUse(ctx, account, c)
	if fault.IsDenied(err) {
		into.SetMissing(render.ValueNodeSubnets, err.Error()) // A channel that does not read it needs no such right.
		return nil
	} else if err != nil {
		return err
	}
	common := layout.NodeSubnets(slices.Concat(slices.Collect(maps.Values(inUse))...)).IDs()
	into.Values.NodeSubnets, into.PoolSubnets = render.WithAllZones(common), map[string]map[string]string{}
	for _, pool := range c.PoolNames() {
		if own := layout.NodeSubnets(inUse[pool]).IDs(); len(inUse[pool]) > 0 && !maps.Equal(own, common) {
			into.PoolSubnets[pool] = own
		}
	}
	return nil
}

var subnetID = regexp.MustCompile(`subnet-[0-9a-f]+`)

// subnetsInUse lists them by pool. A stack also tells those of a group without instances.
func subnetsInUse(ctx context.Context, account aws.Config, c *cluster.Cluster) (map[string][]string, error) {
	stacks, err := poolStacks(ctx, account, c)
	if err != nil {
		return nil, err
	}
	inUse, untold := map[string][]string{}, slices.ContainsFunc(c.NodePools, cluster.NodePool.IsKarpenter)
	for _, stack := range stacks {
		tree, err := cloudformation.New(account).Tree(ctx, &stack)
		if err != nil {
			return nil, err
		}
		pool := poolOf(stack.Tags)
		for _, id := range slices.Concat(tree.OfType("AWS::AutoScaling::AutoScalingGroup"), tree.OfType("AWS::EKS::Nodegroup")) {
			inUse[pool] = append(inUse[pool], subnetID.FindAllString(fmt.Sprint(tree.Resource(id)), -1)...)
		}
		untold = untold || len(inUse[pool]) == 0
	}
	if !untold {
		return inUse, nil
	}
	// Which name EKS knows the cluster by is found out later.
	byID := *c
	byID.Naming.NamedByID = true
	instances, err := ec2api.New(account).Instances(ctx, ec2api.Filter("tag-key", slices.Concat(c.OwnerTags(), byID.OwnerTags()[1:])...),
		ec2api.Filter("instance-state-name", "pending", "running", "stopping", "stopped"))
	for _, instance := range instances {
		tags := network.TagMap(instance.Tags)
		pool := cmp.Or(tags["karpenter.sh/nodepool"], tags["karpenter.sh/provisioner-name"], poolOf(tags))
		if subnet := aws.ToString(instance.SubnetId); (c.Owns(tags) || byID.Owns(tags)) && !slices.Contains(inUse[pool], subnet) {
			inUse[pool] = append(inUse[pool], subnet)
		}
	}
	return inUse, err
}
