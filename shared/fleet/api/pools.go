package api

import (
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// requiredOfPool leaves the name and instance types to the record's own check, since Karpenter needs no types.
var requiredOfPool = []string{"profile", "discount_strategy", "min_size", "max_size"}

// CLM's API takes only these forms in a path. A file may hold other names, which can then be changed and removed.
var (
	poolName = regexp.MustCompile(`^[a-z][a-z0-9-]*[a-z0-9]$`)
	itemKey  = regexp.MustCompile(`^[a-z][a-z0-9_]*[a-z0-9]$`)
)

// itemChanges are merged into config items. A null removes its item.
type itemChanges map[string]*string

func (changes itemChanges) applyTo(items map[string]string) map[string]string {
	merged := make(map[string]string, len(items))
	maps.Copy(merged, items)
	for key, value := range changes {
		if value == nil {
			delete(merged, key)
		} else {
			merged[key] = *value
		}
	}
	return merged
}

func (b body) applyToPool(pool *cluster.NodePool, required ...string) error {
	given := struct {
		cluster.NodePool
		ConfigItems itemChanges `json:"config_items"`
	}{NodePool: *pool}
	if err := b.decode(&given, required...); err != nil {
		return err
	}
	if given.Name != pool.Name {
		return badRequest("the name in the body must be that in the path: to rename a pool, add the new one and then delete the old")
	}
	*pool = given.NodePool
	pool.ConfigItems = given.ConfigItems.applyTo(pool.ConfigItems)
	return nil
}

func samePool(a, b cluster.NodePool) bool {
	return a.Name == b.Name && a.Profile == b.Profile && a.DiscountStrategy == b.DiscountStrategy && a.MinSize == b.MinSize &&
		a.MaxSize == b.MaxSize && slices.Equal(a.InstanceTypes, b.InstanceTypes) && maps.Equal(a.ConfigItems, b.ConfigItems)
}

// poolIndex finds the pool that the path names.
func (r *request) poolIndex(c *cluster.Cluster) (int, error) {
	name := r.PathValue("node_pool_name")
	switch i := slices.IndexFunc(c.NodePools, func(pool cluster.NodePool) bool { return pool.Name == name }); {
	case i >= 0:
		return i, nil
	case !poolName.MatchString(name):
		return 0, badRequest("a pool's name must match %s", poolName)
	}
	return 0, notFound("pool %.64q of cluster %s", name, c.Alias)
}

func (r *request) listPools() (any, error) {
	record, err := r.registry.Record(r.Context(), r.PathValue("cluster_id"))
	list := List[cluster.NodePool]{Items: append([]cluster.NodePool{}, record.Cluster.NodePools...)}
	return reply{body: list, generation: record.Generation}, err
}

// writePool changes the pool that the path names. PUT replaces it, or adds it.
func (r *request) writePool() (any, error) {
	var i int
	result, err := r.update(false, func(c *cluster.Cluster) (err error) {
		i, err = r.poolIndex(c)
		if r.Method == http.MethodPut && errors.Is(err, registry.ErrNotFound) {
			i, c.NodePools = len(c.NodePools), append(c.NodePools, cluster.NodePool{})
		} else if err != nil {
			return err
		}
		if r.Method == http.MethodPatch {
			return r.body.applyToPool(&c.NodePools[i])
		}
		c.NodePools[i] = cluster.NodePool{Name: r.PathValue("node_pool_name")}
		return r.body.applyToPool(&c.NodePools[i], requiredOfPool...)
	})
	if err != nil {
		return nil, err
	}
	return reply{body: result.View.NodePools[i], generation: result.Generation}, nil
}

func (r *request) deletePool() (any, error) {
	result, err := r.update(false, func(c *cluster.Cluster) error {
		i, err := r.poolIndex(c)
		if err == nil {
			c.NodePools = slices.Delete(c.NodePools, i, i+1)
		}
		return err
	})
	return reply{generation: result.Generation}, err
}

// updateItem edits the config item that the path names, of the cluster or of a pool.
func (r *request) updateItem(value *string) (registry.Result, error) {
	key := r.PathValue("config_key")
	return r.update(false, func(c *cluster.Cluster) error {
		items := &c.ConfigItems
		if r.PathValue("node_pool_name") != "" {
			i, err := r.poolIndex(c)
			if err != nil {
				return err
			}
			items = &c.NodePools[i].ConfigItems
		}
		if _, exists := (*items)[key]; !exists && !itemKey.MatchString(key) {
			return badRequest("a config item's key must match %s", itemKey)
		} else if !exists && value == nil {
			return notFound("config item %.128q of cluster %s", key, c.Alias)
		}
		*items = itemChanges{key: value}.applyTo(*items)
		return nil
	})
}

func (r *request) putItem() (any, error) {
	var item struct {
		Value string `json:"value"`
	}
	if err := r.body.decode(&item, "value"); err != nil {
		return nil, err
	}
	result, err := r.updateItem(&item.Value)
	return reply{body: item, generation: result.Generation}, err
}

func (r *request) deleteItem() (any, error) {
	result, err := r.updateItem(nil)
	return reply{generation: result.Generation}, err
}
