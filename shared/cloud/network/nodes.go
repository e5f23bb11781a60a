package network

import (
	"maps"
	"slices"
)

const internalLoadBalancerTag = "kubernetes.io/role/internal-elb"

// private leaves out a subnet that is tagged for both kinds of load balancer, since the public kind needs a public one.
func (s Subnet) private() bool { return s.has(internalLoadBalancerTag) && !s.has(loadBalancerTag) }

func (s Subnet) suitsNewNodes() bool { return s.private() || s.has(nodeTag) }

// OffersChoice reports whether NodeSubnets can give anything but Nodes.
func (l Layout) OffersChoice() bool {
	return len(l.candidates) > len(l.Nodes) || len(l.NodeSubnets(nil)) < len(l.Nodes)
}

// NodeSubnets keeps nodes in the subnets that they use. New nodes get private subnets, if there are any, and only their zones.
func (l Layout) NodeSubnets(inUse []string) ByZone {
	only := func(keep func(Subnet) bool) []Subnet {
		return slices.DeleteFunc(slices.Clone(l.candidates), func(s Subnet) bool { return !keep(s) })
	}
	used := only(func(s Subnet) bool { return slices.Contains(inUse, s.ID) })
	chosen := maps.Clone(l.Nodes)
	if slices.ContainsFunc(l.candidates, Subnet.private) && !slices.ContainsFunc(used, func(s Subnet) bool { return !s.suitsNewNodes() }) {
		chosen = onePerZone(only(Subnet.suitsNewNodes), nodeTag)
	}
	for zone, subnet := range onePerZone(used) {
		if !slices.Contains(inUse, chosen[zone].ID) {
			chosen[zone] = subnet
		}
	}
	return chosen
}
