package applier

import (
	"bytes"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

const freeForm = "x-kubernetes-preserve-unknown-fields"

func (it *item) mayStoreNulls() bool {
	return it.traits().stage == stageCustom && bytes.Contains(it.object.JSON, []byte(`":null`))
}

// dropNulls reads a key without a value as absent, unless the schema has a place for a null. The server would store an empty text, or refuse it.
func dropNulls(value any, schema map[string]any) {
	switch value := value.(type) {
	case map[string]any:
		properties, _ := schema["properties"].(map[string]any)
		for key, child := range value {
			own, specified := properties[key].(map[string]any)
			if !specified {
				own, specified = schema["additionalProperties"].(map[string]any)
			}
			if !specified && schema[freeForm] == true {
				continue
			}
			if dropNulls(child, own); child == nil && own["nullable"] != true {
				delete(value, key)
			}
		}
	case []any:
		items, specified := schema["items"].(map[string]any)
		if !specified && schema[freeForm] == true {
			return
		}
		for _, item := range value {
			dropNulls(item, items)
		}
	}
}

// readSchema finds where a custom resource may have nulls.
func (p *pass) readSchema(ctx context.Context, it *item) error {
	if !it.mayStoreNulls() {
		return nil
	}
	var definition map[string]any
	if definer := p.definers[it.groupKind()]; definer != nil {
		definition = definer.fields()
	} else if live, err := p.client.dynamic.Resource(definitions).Get(ctx, it.resource.GroupResource().String(), metav1.GetOptions{}); err == nil {
		definition = live.Object
	} else if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("reading its definition: %w", err)
	}
	found, _ := lookup(definition, fieldpath.MakePathOrDie("spec", "versions", fieldpath.KeyByFields("name", it.resource.Version), "schema", "openAPIV3Schema"))
	it.schema, _ = found.(map[string]any)
	return nil
}
