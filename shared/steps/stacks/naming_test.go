package stacks_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/cloud/network"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// eksCluster has the alias "shop" and the local ID "demo". Its main stack gives the control plane that name.
func (f *fleet) eksCluster(name string) *cluster.Cluster {
	f.files[mainFile] = strings.Replace(smallChannel[mainFile], "Outputs:", `  Cluster:
    Type: AWS::EKS::Cluster
    Properties: {Name: `+name+`, RoleArn: role, ResourcesVpcConfig: {SubnetIds: [{{ index .Values.subnets "*" }}]}}
Outputs:`, 1)
	c := f.cluster("demo", "general")
	c.Alias, c.Provider, c.APIServerURL = "shop", cluster.ProviderEKS, ""
	return c
}

func (f *fleet) wantOwners(tags map[string]string, want ...string) {
	f.t.Helper()
	var got []string
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if name, ok := strings.CutPrefix(key, cluster.OwnerTagPrefix); ok {
			got = append(got, name)
		}
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("tagged for %v, want %v", got, want)
	}
}

func (f *fleet) subnetTags() map[string]string {
	return network.TagMap(must(f.ec2.DescribeSubnets(f.t.Context(), &ec2.DescribeSubnetsInput{})).Subnets[0].Tags)
}

func TestNeitherTheWordEKSIDNorSpellingNorLabelsRenameACluster(t *testing.T) {
	f := newFleet(t)
	c := f.eksCluster("{{ .Cluster.Alias }}")
	f.files[poolFile] += "Outputs: {Seen: {Value: '{{ .Cluster.Provider }} {{ eksID .Cluster.ID }}'}}\n"
	f.succeeds(c)
	f.wantOwners(f.stack(c.PoolStackName("general")).Tags, "shop")
	f.wantOwners(f.subnetTags(), c.ID, "shop")

	c.Provider, c.Labels = "zalando-eks", map[string]string{"team": "shop"}
	f.succeeds(c)
	f.wantNoWrites()
}

func TestANewClusterOfA2024ChannelGoesByItsIDFromTheFirstWrite(t *testing.T) {
	f := newFleet(t)
	c := f.eksCluster("{{ eksID .Cluster.ID }}")
	f.succeeds(c)
	f.wantOwners(f.stack(c.PoolStackName("general")).Tags, c.ID)
	f.wantOwners(f.subnetTags(), c.ID, "demo")
	f.succeeds(c)
	f.wantNoWrites()
}

func TestPoolsThatAreTaggedByTheIDStaySoThoughTheAliasIsTheEKSName(t *testing.T) {
	f := newFleet(t)
	c := f.eksCluster("{{ eksID .Cluster.ID }}")
	f.succeeds(c)

	f.env.Store, c.Alias = &store.Memory{}, "demo"
	f.succeeds(c)
	f.wantCalls(0, "cloudformation", "UpdateStack")
	f.wantOwners(f.stack(c.PoolStackName("general")).Tags, c.ID)
}
