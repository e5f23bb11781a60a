package cluster

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"maps"
	"slices"
)

// Version is CLM's version string for the record at a config version, such as a commit's SHA.
func (c *Cluster) Version(configVersion string) string { return configVersion + "#" + c.Hash() }

// Hash is CLM's digest of a record as it is stored: before defaults, and still encrypted.
// It must never change, or every cluster would look outdated at a takeover.
func (c *Cluster) Hash() string {
	input := []byte(c.ID + c.InfrastructureAccount + c.LocalID + c.APIServerURL + c.Channel + c.Environment)
	input = binary.LittleEndian.AppendUint32(input, uint32(c.CriticalityLevel))
	input = append(input, string(c.LifecycleStatus)+CLMProvider(c.Provider)+c.Region...)
	input = appendItems(input, c.ConfigItems)
	for _, pool := range c.NodePools {
		input = append(input, pool.Name+pool.Profile...)
		for _, instanceType := range pool.InstanceTypes {
			input = append(input, instanceType...)
		}
		input = append(input, pool.DiscountStrategy...)
		input = binary.LittleEndian.AppendUint64(input, uint64(pool.MinSize))
		input = binary.LittleEndian.AppendUint64(input, uint64(pool.MaxSize))
		input = appendItems(input, pool.ConfigItems)
	}
	sum := sha1.Sum(input)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func appendItems(input []byte, items map[string]string) []byte {
	for _, key := range slices.Sorted(maps.Keys(items)) {
		input = append(input, key+items[key]...)
	}
	return input
}
