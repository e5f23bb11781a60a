package nodegroup

import (
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/slipway-dev/slipway/shared/model/cluster"
)

var registered = map[string]func(aws.Config, *cluster.Cluster) Kind{}

// Register is called from a kind's init, so that importing its package adds it to every roll.
func Register[K Kind](name string, open func(account aws.Config, c *cluster.Cluster) K) {
	if registered[name] != nil {
		panic("two kinds of pool are named " + name)
	}
	registered[name] = func(account aws.Config, c *cluster.Cluster) Kind { return open(account, c) }
}

// Registered opens every kind for one cluster, in the order of their names.
func Registered(account aws.Config, c *cluster.Cluster) (kinds Kinds) {
	for _, name := range slices.Sorted(maps.Keys(registered)) {
		kinds = append(kinds, registered[name](account, c))
	}
	return kinds
}
