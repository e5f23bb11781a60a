package karpenter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

const (
	// EnabledItem is the switch that channels of 2024 have for these pools.
	EnabledItem = "karpenter_pools_enabled"
	aliasItem   = "karpenter_ami_family_alias"
)

// Enabled is false where a channel of 2024 has Karpenter pools switched off. Later ones do not know the item.
func Enabled(c *cluster.Cluster, snapshot *channel.Snapshot) bool {
	value, set := c.ConfigItems[EnabledItem]
	return !set || value == "true" || !render.Mentions(snapshot, EnabledItem)
}

// Load renders the record's Karpenter pools.
func Load(ctx context.Context, renderer *render.Renderer) ([]Pool, applier.Set, error) {
	var pools []Pool
	set := applier.Set{Name: SetName}
	for _, listed := range renderer.Cluster().KarpenterPools() {
		rendered, err := renderer.Pool(ctx, listed.Name)
		if err != nil {
			return nil, set, err
		}
		file := rendered.Provisioners
		objects, err := source.Parse(listed.Name, file.Name, []byte(file.Text))
		if err != nil {
			return nil, set, fmt.Errorf("pool %s: %w", listed.Name, err)
		}
		alias := listed.ConfigItems[aliasItem]
		pool := Pool{Name: listed.Name, ByClaims: strings.HasPrefix(alias, "bottlerocket") || strings.HasPrefix(alias, "al2023")}
		for _, object := range objects {
			object.Line = file.SourceLine(object.Line)
			if err := pool.add(object); err != nil {
				return nil, set, err
			}
			set.Objects = append(set.Objects, object)
		}
		pools = append(pools, pool)
	}
	var err error
	set.Objects, err = source.Unique(set.Objects)
	return pools, set, err
}

func (p *Pool) add(rendered source.Object) error {
	var into *[]Object
	switch {
	case rendered.Kind == poolKind && rendered.Group() == poolGroup:
		into = &p.NodePools
	case rendered.Kind == classKind && rendered.Group() == classGroup:
		into = &p.Classes
	default:
		return nil
	}
	var object Object
	if err := json.Unmarshal(rendered.JSON, &object); err != nil {
		where := "a field"
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			where = strings.ToLower(mismatch.Field)
		}
		return fault.Invalid("BadPool", "%s: %s: %s has the wrong type: put numbers and booleans in quotes where text belongs", rendered.Position, rendered, where)
	}
	*into = append(*into, object)
	return nil
}

func overlay(live, rendered []Object) []Object {
	live = slices.Clone(live)
	for _, object := range rendered {
		if found := named(live, object.Name); found != nil {
			found.Spec = object.Spec
		} else {
			live = append(live, object)
		}
	}
	return live
}

// Mentioned reports whether a channel has anything to do with Karpenter.
func Mentioned(snapshot *channel.Snapshot) bool {
	return render.Mentions(snapshot, poolGroup, cluster.KarpenterProfile)
}
