// Package clustertest makes records for tests.
package clustertest

import "github.com/slipway-dev/slipway/shared/model/cluster"

// New returns a valid record of a cluster that is yet to be made. The name is its alias and its local ID.
func New(name string) *cluster.Cluster {
	return &cluster.Cluster{
		ID: "aws:123456789012:eu-central-1:" + name, Alias: name, LocalID: name,
		InfrastructureAccount: "aws:123456789012", Region: "eu-central-1", Provider: cluster.ProviderAWS,
		APIServerURL: "https://" + name + ".example.org", Channel: "stable", Environment: "test",
		CriticalityLevel: 1, LifecycleStatus: cluster.Requested,
		ConfigItems: map[string]string{"a": "1", "b": "2"},
		NodePools: []cluster.NodePool{
			{Name: "pool-1", Profile: "worker-splitaz", InstanceTypes: []string{"m5.large"}, DiscountStrategy: "none", MaxSize: 3},
		},
	}
}
