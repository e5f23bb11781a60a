package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// ItemReference is a config item that refers to a secret or a parameter.
type ItemReference struct {
	// Item is the item's key, followed by "of pool NAME" if it is a pool's own.
	Item string
	cluster.Reference
}

// References lists the cluster's, and then each pool's own.
func (r *Renderer) References() []ItemReference { return r.references }

// ReferencesOf lists the well-formed references of a record that has not been resolved.
func ReferencesOf(c *cluster.Cluster) (found []ItemReference) {
	eachItem(c, func(name string, items map[string]string, key string) {
		if ref, ok := referenceIn(items[key]); ok {
			found = append(found, ItemReference{name, ref})
		}
	})
	return found
}

// referenceIn passes over a malformed one, which is reported where it is written: in the record or in the defaults.
func referenceIn(value string) (cluster.Reference, bool) {
	if !cluster.IsReference(value) {
		return cluster.Reference{}, false
	}
	ref, err := cluster.ParseReference(value)
	return ref, err == nil
}

func eachItem(c *cluster.Cluster, visit func(name string, items map[string]string, key string)) {
	for _, key := range slices.Sorted(maps.Keys(c.ConfigItems)) {
		visit(key, c.ConfigItems, key)
	}
	for _, pool := range c.NodePools {
		for _, key := range slices.Sorted(maps.Keys(pool.ConfigItems)) {
			visit(key+" of pool "+pool.Name, pool.ConfigItems, key)
		}
	}
}

// adviseOnReferences catches a misspelt prefix, with which the reference itself would become the password.
func (p *pass) adviseOnReferences() {
	for _, warning := range p.misspeltReferences {
		p.warn(Problem{Message: warning})
	}
}

func misspeltReference(name, value string) (warning string, ok bool) {
	const longestPrefix, mostTypos = 24, 2
	parts := strings.SplitAfterN(strings.TrimSpace(value), ":", 3)
	if len(parts) < 3 || !strings.EqualFold(parts[0], "aws:") || len(parts[1]) > longestPrefix || cluster.IsSealed(value) {
		return "", false
	}
	prefix := strings.ToLower(parts[0] + parts[1])
	if prefix == string(cluster.ParameterStore) || levenshtein.ComputeDistance(prefix, string(cluster.SecretsManager)) <= mostTypos {
		return fmt.Sprintf("the config item %s is taken as plain text: a reference starts with exactly %s or %s", name, cluster.SecretsManager, cluster.ParameterStore), true
	}
	return "", false
}
