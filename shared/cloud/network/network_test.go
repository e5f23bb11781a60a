package network

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func withItems(pairs ...string) *cluster.Cluster {
	c := &cluster.Cluster{InfrastructureAccount: "aws:123456789012", Region: "eu-central-1", ConfigItems: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		c.ConfigItems[pairs[i]] = pairs[i+1]
	}
	return c
}

// subnet is in the zone that the first letter of its ID names.
func subnet(id string, tags ...string) Subnet {
	made := Subnet{ID: id, Zone: id[:1], Tags: map[string]string{}}
	for _, tag := range tags {
		key, value, _ := strings.Cut(tag, "=")
		made.Tags[key] = value
	}
	return made
}

func TestChoiceOfVPC(t *testing.T) {
	for name, test := range map[string]struct {
		item string
		vpcs []VPC
		want string
	}{
		"the named one beats the default": {"b", []VPC{{ID: "a", Default: true}, {ID: "b"}}, "b"},
		"the only one needs no name":      {"", []VPC{{ID: "a"}}, "a"},
		"of several, the default":         {"", []VPC{{ID: "a"}, {ID: "b", Default: true}}, "b"},
		"no default asks for a name":      {"", []VPC{{ID: "b"}, {ID: "a"}}, "set the config item vpc_id to one of a, b"},
		"a wrong name never falls back":   {"c", []VPC{{ID: "a", Default: true}}, "has only a"},
		"none says how to make one":       {"", nil, "create-default-vpc`"},
	} {
		t.Run(name, func(t *testing.T) {
			vpc, err := ChooseVPC(withItems("vpc_id", test.item), test.vpcs)
			if (err == nil && vpc.ID != test.want) || (err != nil && (len(test.want) == 1 || !strings.HasSuffix(err.Error(), test.want))) {
				t.Errorf("got %q, %v", vpc.ID, err)
			}
		})
	}
}

func TestChoiceOfSubnets(t *testing.T) {
	all := []Subnet{
		subnet("a3", nodeTag), subnet("a2", loadBalancerTag), subnet("a1"), subnet("a0", customTag, nodeTag),
		subnet("b3", podTag), subnet("b2", loadBalancerTag), subnet("b1", internalNodeTag),
		subnet("c9"), subnet("c10"),
	}
	for name, test := range map[string]struct {
		cluster *cluster.Cluster
		// want lists nodes, load balancers, internal nodes, pods and candidates.
		want string
	}{
		"node beats elb beats the smallest ID": {withItems(), "a3 b2 c10 | a2 b2 c10 | a1 b1 c10 | a1 b3 c10 | a1 a2 a3 b1 b2 b3 c10 c9"},
		"the item subnets narrows all":         {withItems("subnets", "c9,a1,a2"), "a2 c9 | a2 c9 | a1 c9 | a1 c9 | a1 a2 c9"},
		"zones narrow all but pods":            {withItems("availability_zones", "b,x"), "b2 | b2 | b1 | a1 b3 c10 | b1 b2 b3"},
		"an unknown subnet is refused":         {withItems("subnets", "a1, a2"), `" a2", which is not in VPC vpc-1`},
		"a custom subnet is refused":           {withItems("subnets", "a0"), customTag},
		"a repeated subnet is refused":         {withItems("subnets", "a1,a1"), "a1 twice"},
		"no zone left lists the choices":       {withItems("availability_zones", "x"), "are in a, b, c"},
	} {
		t.Run(name, func(t *testing.T) {
			layout, err := ChooseSubnets(test.cluster, "vpc-1", all)
			if err != nil {
				if !strings.Contains(err.Error(), test.want) {
					t.Error(err)
				}
				return
			}
			var got []string
			for _, chosen := range []ByZone{layout.Nodes, layout.LoadBalancers, layout.InternalNodes, layout.Pods} {
				for _, zone := range chosen.Zones() {
					got = append(got, chosen[zone].ID)
				}
				got = append(got, "|")
			}
			if diff := cmp.Diff(test.want, strings.Join(append(got, layout.Candidates...), " ")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOnlyCandidatesGainTheTagAndOnlyOurOwnStaleTagsGo(t *testing.T) {
	const key = cluster.OwnerTagPrefix + "demo"
	subnets := []Subnet{
		subnet("bare"), subnet("neighbours", cluster.OwnerTagPrefix+"other=shared"), subnet("done", key+"=shared"), subnet("owned", key+"=owned"),
		subnet("stale", key+"=shared"), subnet("by-hand", key+"=shared"), subnet("unrelated"),
	}
	got := DecideTags(key, subnets, []string{"bare", "neighbours", "done", "owned"}, []string{"done", "stale", "unrelated"})
	if diff := cmp.Diff(TagPlan{Add: []string{"bare", "neighbours"}, First: []string{"bare"}, Remove: []string{"stale"}}, got, cmp.AllowUnexported(TagPlan{})); diff != "" {
		t.Error(diff)
	}
}

func TestNewNodesGetPrivateSubnetsAndRunningOnesStay(t *testing.T) {
	public := []Subnet{subnet("a1", loadBalancerTag), subnet("b1", loadBalancerTag), subnet("c1", loadBalancerTag, internalLoadBalancerTag)}
	mixed := append([]Subnet{subnet("a2", internalLoadBalancerTag), subnet("a3", internalLoadBalancerTag), subnet("b2", internalLoadBalancerTag)}, public...)
	for name, test := range map[string]struct {
		all         []Subnet
		inUse, want string
	}{
		"no private subnet":             {public, "", "a1 b1 c1"},
		"only zones with a private one": {mixed, "", "a2 b2"},
		"the tag for nodes wins":        {append([]Subnet{subnet("b3", nodeTag)}, mixed...), "", "a2 b3"},
		"public nodes stay public":      {mixed, "a1", "a1 b1 c1"},
		"a smaller ID moves nothing":    {mixed, "a3", "a3 b2"},
		"a mixture stays":               {mixed, "a2 b1", "a2 b1 c1"},
		"a former candidate is left":    {mixed, "a9", "a2 b2"},
	} {
		layout, err := ChooseSubnets(withItems(), "vpc-1", test.all)
		chosen := layout.NodeSubnets(strings.Fields(test.inUse))
		var got []string
		for _, zone := range chosen.Zones() {
			got = append(got, chosen[zone].ID)
		}
		if err != nil || strings.Join(got, " ") != test.want || layout.OffersChoice() != (len(test.all) > len(public)) {
			t.Errorf("%s: got %v, %v, want %s", name, got, err, test.want)
		}
	}
}
