package cloudformation

import (
	"slices"

	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// OfRemovedPool admits the stacks of the cluster's pools that its record no longer lists.
func OfRemovedPool(c *cluster.Cluster) Guard {
	return func(tags map[string]string) bool {
		pool := tags[cluster.PoolNameTag]
		return c.Owns(tags) && tags[cluster.PoolRoleTag] == "true" && pool != "" &&
			!slices.ContainsFunc(c.NodePools, func(p cluster.NodePool) bool { return p.Name == pool && !p.IsKarpenter() })
	}
}
