package render

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-dev/slipway/shared/model/cluster"
)

const (
	splitZoneProfile = "worker-splitaz"
	combinedProfile  = "worker-combined"
	zonesItem        = "availability_zones"
)

func asgSize(size int64, groups int) (int, error) {
	switch {
	case groups == 0:
		return 0, errors.New("the number of groups is 0")
	case size%int64(groups) != 0:
		return 0, fmt.Errorf("the size does not divide among %d groups: make min_size and max_size multiples of %[1]d", groups)
	}
	return int(size / int64(groups)), nil
}

// poolGroups sorts worker pools by their dedicated label. The pools that any pod can use are under "".
func poolGroups(pools []*NodePool) map[string][]*NodePool {
	groups := map[string][]*NodePool{}
	for _, pool := range pools {
		var group string
		for label := range strings.SplitSeq(pool.ConfigItems["labels"], ",") {
			if value, ok := strings.CutPrefix(label, "dedicated="); ok {
				group = value
			}
		}
		_, tainted := pool.ConfigItems["taints"]
		if !strings.HasPrefix(pool.Profile, "master") && (group != "" || !tainted) {
			groups[group] = append(groups[group], pool)
		}
	}
	return groups
}

func zoneDistributedNodePoolGroups(pools []*NodePool) map[string]bool {
	distributed := map[string]bool{}
	for group, members := range poolGroups(pools) {
		uneven := func(pool *NodePool) bool {
			_, pinned := pool.ConfigItems[zonesItem]
			return pinned || pool.Profile != splitZoneProfile && !pool.IsKarpenter() ||
				group != "" && pool.ConfigItems["taints"] != "dedicated="+group+":NoSchedule"
		}
		if !slices.ContainsFunc(members, uneven) {
			distributed[group] = true
		}
	}
	return distributed
}

func nodeLifeCycleProviderPerNodePoolGroup(pools []*NodePool) map[string]string {
	byProfile := map[string]string{cluster.KarpenterProfile: "karpenter", splitZoneProfile: "zalando", combinedProfile: "zalando"}
	groups := poolGroups(pools)
	// Both would get the key "default", and the result must not depend on map order.
	if _, clash := groups["default"]; clash {
		delete(groups, "")
	}
	providers := map[string]string{}
	for group, members := range groups {
		provider := byProfile[members[0].Profile]
		if slices.ContainsFunc(members, func(pool *NodePool) bool { return pool.Profile != members[0].Profile }) {
			provider = ""
		}
		providers[cmp.Or(group, "default")] = provider
	}
	return providers
}

// Buffer is the result of autoscalingBufferSettings.
type Buffer struct{ CPU, Memory string }

const bufferItem = "autoscaling_buffer_"

// itemsAndPools lets a function take either .Cluster or the root, which embeds it.
func (c *Cluster) itemsAndPools() (map[string]string, []*NodePool) { return c.ConfigItems, c.NodePools }

func (e *execution) autoscalingBufferSettings(subject any) (Buffer, error) {
	c, ok := subject.(interface {
		itemsAndPools() (map[string]string, []*NodePool)
	})
	if !ok {
		return Buffer{}, errors.New("it takes the cluster")
	}
	items, pools := c.itemsAndPools()
	cpu, hasCPU := items[bufferItem+"cpu"]
	memory, hasMemory := items[bufferItem+"memory"]
	if hasCPU && hasMemory {
		return Buffer{cpu, memory}, nil
	} else if hasCPU || hasMemory {
		return Buffer{}, fmt.Errorf("set both %scpu and %[1]smemory, or neither", bufferItem)
	}
	largest, err := e.largestType(items, pools)
	if err != nil {
		return Buffer{}, err
	}
	millicores, err := bufferSize(items, "cpu", largest.VCPU*1000, (*resource.Quantity).MilliValue)
	if err != nil {
		return Buffer{}, err
	}
	bytes, err := bufferSize(items, "memory", largest.Memory, (*resource.Quantity).Value)
	return Buffer{
		resource.NewMilliQuantity(millicores, resource.DecimalSI).String(),
		resource.NewQuantity(bytes, resource.BinarySI).String(),
	}, err
}

func (e *execution) largestType(items map[string]string, pools []*NodePool) (InstanceType, error) {
	expression, set := items[bufferItem+"pools"]
	pattern, err := regexp.Compile(expression)
	if !set || err != nil {
		return InstanceType{}, fmt.Errorf("set %spools to a regular expression", bufferItem)
	}
	var types []InstanceType
	var cpu, memory int64
	for _, pool := range pools {
		if !pattern.MatchString(pool.Name) {
			continue
		}
		found, err := e.instanceType(pool.InstanceType)
		if err != nil {
			return found, err
		}
		types, cpu, memory = append(types, found), max(cpu, found.VCPU), max(memory, found.Memory)
	}
	if len(types) == 0 {
		return InstanceType{}, fmt.Errorf("%spools matches no pool", bufferItem)
	}
	for _, found := range types {
		if found.VCPU == cpu && found.Memory == memory {
			return found, nil
		}
	}
	return InstanceType{}, fmt.Errorf("no instance type is the largest in both CPU and memory: set %scpu and %[1]smemory", bufferItem)
}

func bufferSize(items map[string]string, name string, size int64, unit func(*resource.Quantity) int64) (int64, error) {
	scale, err := strconv.ParseFloat(items[bufferItem+name+"_scale"], 64)
	if err != nil {
		return 0, fmt.Errorf("set %s%s_scale to a number", bufferItem, name)
	}
	reserved, err := parseQuantity(items[bufferItem+name+"_reserved"])
	if err != nil {
		return 0, fmt.Errorf("%s%s_reserved: %w", bufferItem, name, err)
	}
	scaled, err := toInt64(float64(size) * scale)
	return min(scaled, size-unit(&reserved)), err
}
