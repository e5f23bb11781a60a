package cluster

import "maps"

// AdoptedValue is the value of UpdateBlockItem that stops CLM, and not Slipway.
const AdoptedValue = "adopted-by-slipway"

// Adopted reports whether the record keeps CLM off for Slipway's sake.
func (c *Cluster) Adopted() bool { return c.ConfigItems[UpdateBlockItem] == AdoptedValue }

// Blocked reports whether the record stops all work, Slipway's too.
func (c *Cluster) Blocked() bool {
	_, set := c.ConfigItems[UpdateBlockItem]
	return set && !c.Adopted()
}

// Unmarked is the record without AdoptedValue. Templates and version strings go by that, so that a handover changes neither.
func (c *Cluster) Unmarked() *Cluster {
	bare := *c
	if c.Adopted() {
		bare.ConfigItems = maps.Clone(c.ConfigItems)
		delete(bare.ConfigItems, UpdateBlockItem)
	}
	return &bare
}
