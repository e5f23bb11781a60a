package stacks_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/cloud/discovery"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// twoTiers makes a VPC with public subnets in three zones and private ones in two, and has pools show where they are.
func (f *fleet) twoTiers(c *cluster.Cluster) (public, private string) {
	ctx := f.t.Context()
	vpc := must(f.ec2.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.9.0.0/16")})).Vpc.VpcId
	var ids []string
	for i, role := range []string{"elb", "elb", "elb", "internal-elb", "internal-elb"} {
		id := *must(f.ec2.CreateSubnet(ctx, &ec2.CreateSubnetInput{
			VpcId: vpc, CidrBlock: new(fmt.Sprintf("10.9.%d.0/24", i)), AvailabilityZone: new(cloud.Region + string("abc"[i%3])),
		})).Subnet.SubnetId
		must(f.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{{Key: new("kubernetes.io/role/" + role), Value: new("1")}}}))
		ids = append(ids, id)
	}
	c.ConfigItems["vpc_id"] = *vpc
	f.files[poolFile] += `Outputs: {In: {Value: '{{ index .Values.subnets "*" }}'}}` + "\n"
	return strings.Join(ids[:3], ","), strings.Join(ids[3:], ",")
}

func (f *fleet) useNodeSubnets() {
	f.files[poolFile] = strings.ReplaceAll(f.files[poolFile], ".Values.subnets", ".Values.node_subnets")
}

func (f *fleet) wantPoolIn(c *cluster.Cluster, pool, want string) {
	f.t.Helper()
	if got := f.stack(c.PoolStackName(pool)).Outputs["In"]; got != want {
		f.t.Errorf("pool %s is in %s, want %s", pool, got, want)
	}
}

func TestANewClustersNodesGetPrivateSubnetsAndKeepThem(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo", "general", "edge")
	public, private := f.twoTiers(c)
	f.files[poolFile] = strings.ReplaceAll(f.files[poolFile], ".Values.subnets", `(index .Values (or (index .NodePool.ConfigItems "tier") "node_subnets"))`)
	c.NodePools[1].ConfigItems["tier"] = "subnets"
	f.succeeds(c)
	f.wantPoolIn(c, "general", private)
	f.wantPoolIn(c, "edge", public)
	f.succeeds(c)
	f.wantNoWrites()
}

func TestAPoolNeedsAZoneWithAPrivateSubnet(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo", "general")
	f.twoTiers(c)
	f.useNodeSubnets()
	c.NodePools[0].ConfigItems["availability_zones"] = cloud.Region + "c"
	f.fails(c, "", "no zone with a private subnet", cloud.Region+"a,"+cloud.Region+"b")
	f.wantNoWrites()
}

func TestARunningClusterDoesNotMoveEvenIfNoStateKnowsIt(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo", "general")
	public, _ := f.twoTiers(c)
	f.succeeds(c)
	f.wantPoolIn(c, "general", public)

	f.env.Store = &store.Memory{}
	f.useNodeSubnets()
	c.NodePools = f.cluster("demo", "general", "added").NodePools
	f.succeeds(c)
	f.wantPoolIn(c, "general", public)
	f.wantPoolIn(c, "added", public)
}

func TestKarpentersNodesStayWhereItsInstancesAre(t *testing.T) {
	f := newFleet(t)
	c := f.eksCluster("demo")
	public, private := f.twoTiers(c)
	c.NodePools[0].Profile = cluster.KarpenterProfile
	nodeSubnets := func() string {
		var found render.Discovered
		must(0, discovery.Gather(t.Context(), f.env.AWS, nil, c, false, &found))
		return found.Values.NodeSubnets[render.AllZones]
	}
	for _, step := range []struct{ owner, want string }{{"another", private}, {"demo", public}} {
		must(f.ec2.RunInstances(t.Context(), &ec2.RunInstancesInput{
			ImageId: new("ami-12c6146b"), MinCount: new(int32(1)), MaxCount: new(int32(1)), SubnetId: &strings.Split(public, ",")[0],
			TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: []types.Tag{
				{Key: new(cluster.OwnerTagPrefix + step.owner), Value: new(cluster.Owned)}, {Key: new("karpenter.sh/nodepool"), Value: new("general")},
			}}},
		}))
		if got := nodeSubnets(); got != step.want {
			t.Errorf("with an instance of %s: %s, want %s", step.owner, got, step.want)
		}
	}
}
