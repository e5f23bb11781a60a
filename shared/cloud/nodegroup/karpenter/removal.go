package karpenter

import (
	"context"
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

// Unwanted returns the NodePools and then the classes that have left the record and are Slipway's to delete.
// Remarks are about those that stay, although CLM would have deleted them.
func (k *Kind) Unwanted(ctx context.Context) (unwanted []Object, remarks []string, _ error) {
	if err := k.list(ctx); err != nil {
		return nil, nil, err
	}
	for _, object := range slices.Concat(k.objects.NodePools, k.objects.Classes) {
		switch owned := k.owns(&object, k.objects.Classes); {
		case k.lists(&object) || object.DeletionTimestamp != nil:
		case owned && object.kept():
			remarks = append(remarks, fmt.Sprintf("%s has left the record and stays, as its annotation asks", object.ID()))
		case owned:
			unwanted = append(unwanted, object)
		case k.Takeover && object.IsNodePool():
			remarks = append(remarks, fmt.Sprintf("%s is no pool of the record, and stays because neither Slipway nor CLM made it as one", object.ID()))
		}
	}
	return unwanted, remarks, nil
}

// IsNodePool is false for a class.
func (o *Object) IsNodePool() bool { return o.Kind == poolKind }

// Users names the NodePools of the latest listing that launch from a class.
func (k *Kind) Users(class Object) (names []string) {
	for _, pool := range k.objects.NodePools {
		if pool.className() == class.Name && pool.DeletionTimestamp == nil {
			names = append(names, pool.Name)
		}
	}
	return names
}

// Strangers names the nodes of a NodePool that seems empty because Slipway may not touch its instances.
// One that was drained has merely lost its instance.
func Strangers(nodePool string, nodes []drain.Node) (names []string) {
	for _, node := range nodes {
		if node.Labels[nodePoolKey] == nodePool && node.Ready && !node.Disrupted && node.Mark.Stage == "" {
			names = append(names, node.Name)
		}
	}
	return names
}

// Remove deletes an object. A NodePool must be empty first.
func (k *Kind) Remove(ctx context.Context, object Object) error {
	zerolog.Ctx(ctx).Info().Stringer("object", object.ID()).Msg("deleting what a removed pool has left")
	return k.Cluster.Remove(ctx, object)
}

// lists also counts an object that merely has a pool's name, so that a template which renders nothing deletes nothing.
func (k *Kind) lists(object *Object) bool {
	return slices.ContainsFunc(k.Pools, func(pool Pool) bool {
		rendered := pool.NodePools
		if object.Kind == classKind {
			rendered = pool.Classes
		}
		return named(rendered, object.Name) != nil || len(rendered) == 0 && pool.Name == object.Name
	})
}

// owns knows CLM's objects by kubectl's annotation and the pool's name where CLM needs it.
func (k *Kind) owns(object *Object, classes []Object) bool {
	if set := applier.SetOf(object.ID(), object.Annotations); set != "" || !k.Takeover {
		return set == SetName
	}
	_, applied := object.Annotations[lastApplied]
	class := named(classes, object.Name)
	return applied && (object.Spec.Template.Metadata.Labels[clmPoolKey] == object.Name || class != nil && class.Spec.Tags[clmPoolKey] == object.Name)
}
