package applier

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// When an apply takes the last entry out of a custom resource's map or list, the server leaves a null in its place.
// A schema refuses that, and in free-form values it has a meaning of its own. So such entries are removed beforehand.

// hollow returns the maps and lists that the apply would leave without an entry, and the live object with only those emptied.
func (t transfer) hollow(planned transferred) (object *unstructured.Unstructured, emptied []fieldpath.Path) {
	if t.traits().stage != stageCustom || len(planned.removed) == 0 {
		return nil, nil
	}
	object, after := t.live.DeepCopy(), withoutPaths(t.live.DeepCopy(), planned)
	for _, path := range planned.removed {
		parent := path[:len(path)-1]
		left, _ := lookup(after.Object, parent)
		given, _ := lookup(t.body, parent)
		if !within(path, metadataPath) && holds(object.Object, path) && isEmpty(left) && (given == nil || isEmpty(given)) {
			without(object.Object, path)
			emptied = append(emptied, parent)
		}
	}
	return object, emptied
}

func isEmpty(value any) bool {
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	return (isMap || isList) && len(fields)+len(items) == 0
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// empty stores the hollow object. If that is not valid by itself, the apply has the last word.
func (p *pass) empty(ctx context.Context, t transfer, hollow *unstructured.Unstructured, emptied []fieldpath.Path) (*unstructured.Unstructured, error) {
	operations := []map[string]any{{"op": "replace", "path": "/metadata/resourceVersion", "value": t.live.GetResourceVersion()}}
	for key, value := range hollow.Object {
		if slices.ContainsFunc(emptied, func(path fieldpath.Path) bool { return lastName(path[:1]) == key }) {
			operations = append(operations, map[string]any{"op": "replace", "path": "/" + pointerEscapes.Replace(key), "value": value})
		}
	}
	patch, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	stored, err := p.client.whole(t.ref).Patch(ctx, t.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return t.live, nil
	}
	return stored, err
}

// keepEmpty makes the result of a dry run what it would be after empty.
func keepEmpty(next, hollow *unstructured.Unstructured, emptied []fieldpath.Path) {
	for _, path := range emptied {
		holder, _ := lookup(next.Object, path[:len(path)-1])
		if fields, isMap := holder.(map[string]any); isMap && holds(next.Object, path) && fields[lastName(path)] == nil {
			fields[lastName(path)], _ = lookup(hollow.Object, path)
		}
	}
}
