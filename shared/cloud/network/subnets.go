package network

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// The tag keys that guide the choice of subnets. Their values do not matter.
const (
	customTag       = "zalando.org/custom-subnet"
	nodeTag         = "kubernetes.io/role/node"
	loadBalancerTag = "kubernetes.io/role/elb"
	internalNodeTag = "kubernetes.io/role/internal-node"
	podTag          = "kubernetes.io/role/pod"
)

// Layout holds a subnet for each zone and purpose.
type Layout struct {
	Nodes, LoadBalancers, InternalNodes, Pods ByZone
	// Candidates are the sorted IDs of all subnets that the cluster may use.
	Candidates []string

	candidates []Subnet
}

// ByZone maps a zone's name to its subnet.
type ByZone map[string]Subnet

// Zones returns the zones in order.
func (b ByZone) Zones() []string { return slices.Sorted(maps.Keys(b)) }

// IDs maps each zone to its subnet's ID.
func (b ByZone) IDs() map[string]string {
	ids := make(map[string]string, len(b))
	for zone, subnet := range b {
		ids[zone] = subnet.ID
	}
	return ids
}

// ChooseSubnets applies the config items subnets and availability_zones to a VPC's subnets.
func ChooseSubnets(c *cluster.Cluster, vpc string, all []Subnet) (Layout, error) {
	usable, err := allowed(c.ConfigItems["subnets"], vpc, all)
	if err != nil {
		return Layout{}, err
	}
	if len(usable) == 0 {
		return Layout{}, fault.Invalid("NoSubnets", "VPC %s has no subnet without the tag %s: add one, or set the config item vpc_id", vpc, customTag)
	}
	slices.SortFunc(usable, func(a, b Subnet) int { return strings.Compare(a.ID, b.ID) })

	inZones := usable
	if item := c.ConfigItems["availability_zones"]; item != "" {
		zones := strings.Split(item, ",")
		inZones = slices.DeleteFunc(slices.Clone(usable), func(s Subnet) bool { return !slices.Contains(zones, s.Zone) })
		if len(inZones) == 0 {
			return Layout{}, fault.Invalid("NoSubnets", "config item availability_zones is %q, but the usable subnets of VPC %s are in %s",
				item, vpc, progress.Names(onePerZone(usable).Zones()))
		}
	}
	layout := Layout{
		Nodes:         onePerZone(inZones, nodeTag, loadBalancerTag),
		LoadBalancers: onePerZone(inZones, loadBalancerTag),
		InternalNodes: onePerZone(inZones, internalNodeTag),
		Pods:          onePerZone(usable, podTag),
		candidates:    inZones,
	}
	for _, subnet := range inZones {
		layout.Candidates = append(layout.Candidates, subnet.ID)
	}
	return layout, nil
}

func allowed(item, vpc string, all []Subnet) ([]Subnet, error) {
	if item == "" {
		return slices.DeleteFunc(slices.Clone(all), func(s Subnet) bool { return s.has(customTag) }), nil
	}
	var named []Subnet
	for id := range strings.SplitSeq(item, ",") {
		hasID := func(s Subnet) bool { return s.ID == id }
		switch i := slices.IndexFunc(all, hasID); {
		case i < 0:
			return nil, fault.Invalid("BadSubnets",
				"config item subnets names %q, which is not in VPC %s: list its subnets with commas and no spaces, or set vpc_id", id, vpc)
		case all[i].has(customTag):
			return nil, fault.Invalid("BadSubnets", "config item subnets names %s, which the tag %s reserves: remove one or the other", id, customTag)
		case slices.ContainsFunc(named, hasID):
			return nil, fault.Invalid("BadSubnets", "config item subnets names %s twice", id)
		default:
			named = append(named, all[i])
		}
	}
	return named, nil
}

// onePerZone prefers the earliest of the given tags, and then the earliest subnet.
func onePerZone(subnets []Subnet, preferred ...string) ByZone {
	rank := func(s Subnet) int {
		if i := slices.IndexFunc(preferred, s.has); i >= 0 {
			return i
		}
		return len(preferred)
	}
	chosen := ByZone{}
	for _, subnet := range subnets {
		if best, ok := chosen[subnet.Zone]; !ok || rank(subnet) < rank(best) {
			chosen[subnet.Zone] = subnet
		}
	}
	return chosen
}

func (s Subnet) has(tag string) bool {
	_, ok := s.Tags[tag]
	return ok
}
