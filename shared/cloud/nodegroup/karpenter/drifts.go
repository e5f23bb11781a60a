package karpenter

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// WouldDrift returns the pools with nodes that Karpenter may begin to replace as soon as the set is applied. It only reads.
func WouldDrift(ctx context.Context, cloud Cloud, config *rest.Config, pools []Pool, set applier.Set, namespaces []string) (drifting []Pool, err error) {
	var mu sync.Mutex
	changed := map[applier.ID]bool{}
	options := applier.Options{Prune: applier.PruneOff, Namespaces: namespaces, Compare: func(c applier.Comparison) {
		mu.Lock()
		defer mu.Unlock()
		changed[c.ID] = shapesNodes(c)
	}}
	if _, err := applier.Plan(ctx, config, set, options); err != nil || len(changed) == 0 {
		return nil, err
	}
	instances, err := cloud.Instances(ctx)
	for _, pool := range pools {
		drifts := slices.ContainsFunc(pool.NodePools, func(object Object) bool {
			hasNodes := slices.ContainsFunc(instances, func(i Instance) bool { return i.Tags[nodePoolKey] == object.Name })
			return hasNodes && (changed[object.ID()] || changed[object.classID()])
		})
		if drifts {
			drifting = append(drifting, pool)
		}
	}
	return drifting, err
}

// Uses reports whether a rendered object is one of the pool's NodePools, or a class that they use, whichever pool renders that.
func (p Pool) Uses(rendered source.Object) bool {
	id := applier.ID{Group: rendered.Group(), Kind: rendered.Kind, Name: rendered.Name}
	return slices.ContainsFunc(p.NodePools, func(object Object) bool { return id == object.ID() || id == object.classID() })
}

func (o *Object) classID() applier.ID {
	return applier.ID{Group: classGroup, Kind: classKind, Name: o.className()}
}

// shapesNodes is false for a change to a NodePool's limits, weight or disruption budgets, and for one to any metadata.
func shapesNodes(c applier.Comparison) bool {
	path := []string{"spec"}
	if c.Kind == poolKind {
		path = append(path, "template")
	}
	before, _, _ := unstructured.NestedFieldNoCopy(c.Before, path...)
	after, _, _ := unstructured.NestedFieldNoCopy(c.After, path...)
	return !reflect.DeepEqual(before, after)
}
