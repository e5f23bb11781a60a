package cluster

import (
	"slices"
	"strings"
)

// KarpenterProfile is the profile of pools that have no Auto Scaling group.
const KarpenterProfile = "worker-karpenter"

// NodePool is a set of like nodes.
type NodePool struct {
	Name             string            `json:"name"`
	Profile          string            `json:"profile"`
	InstanceTypes    []string          `json:"instance_types"`
	DiscountStrategy string            `json:"discount_strategy"`
	MinSize          int64             `json:"min_size"`
	MaxSize          int64             `json:"max_size"`
	ConfigItems      map[string]string `json:"config_items,omitempty"`
}

// IsMaster reports whether the pool runs the control plane.
func (p NodePool) IsMaster() bool { return strings.Contains(p.Profile, "master") }

// IsKarpenter reports whether Karpenter makes the pool's nodes.
func (p NodePool) IsKarpenter() bool { return p.Profile == KarpenterProfile }

// IsSpot reports whether the pool buys spot instances.
func (p NodePool) IsSpot() bool {
	return p.DiscountStrategy == "spot" || p.DiscountStrategy == "spot_max_price"
}

// LeavesOut reports whether a listed pool gets no nodes: EKS needs no masters.
func (c *Cluster) LeavesOut(pool NodePool) bool { return pool.IsMaster() && c.IsEKS() }

// Pools returns the others, in listed order.
func (c *Cluster) Pools() []NodePool {
	return slices.DeleteFunc(slices.Clone(c.NodePools), c.LeavesOut)
}

// StackPools returns the Pools that have a stack.
func (c *Cluster) StackPools() []NodePool { return slices.DeleteFunc(c.Pools(), NodePool.IsKarpenter) }

// KarpenterPools returns the others.
func (c *Cluster) KarpenterPools() []NodePool {
	return slices.DeleteFunc(c.Pools(), func(p NodePool) bool { return !p.IsKarpenter() })
}

// MasterPools names the Pools that run the control plane.
func (c *Cluster) MasterPools() []string {
	return Names(slices.DeleteFunc(c.Pools(), func(p NodePool) bool { return !p.IsMaster() }))
}

// Names lists those of pools.
func Names(pools []NodePool) (names []string) {
	for _, pool := range pools {
		names = append(names, pool.Name)
	}
	return names
}
