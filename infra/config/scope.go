package config

import (
	"slices"

	"github.com/slipway-dev/slipway/shared/base/suggest"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// scope refuses what reads as "none" and would mean "any" or the default, and the reverse.
func (c *checker) scope(config Config) {
	c.require(config.WorkloadAccounts == nil || len(config.WorkloadAccounts) > 0, "an empty list would allow any account: list some, or remove the key", "workloadAccounts")
	for i, provider := range config.Filter.Providers {
		c.require(slices.Contains(cluster.Providers, provider), "no cluster would be served: "+suggest.Hint(provider, cluster.Providers), "filter", "providers", i)
	}
	var given struct {
		Limits map[string]int `json:"limits"`
	}
	_ = c.file.Decode(&given) // The other keys are unknown here.
	for name, limit := range given.Limits {
		c.require(limit != 0, "0 would mean the default: to stop all runs, type `slipway pause --all`", "limits", name)
	}
}
