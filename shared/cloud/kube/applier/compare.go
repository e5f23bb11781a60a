package applier

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/shared/config/source"
)

// Comparison is an object that a plan updates, as it is and as it would be. Both hold secrets in the clear.
type Comparison struct {
	ID
	Object        source.Object
	Before, After map[string]any
}

// compareWithFile is for an update whose result the server will not show, as of an object that is to be recreated. Then the file's fields are all that is known.
func (p *pass) compareWithFile(it *item, live *unstructured.Unstructured) {
	if p.report.DryRun && p.options.Compare != nil && live != nil && it.outcome == Updated {
		after := it.body(p.set.Name, it.decision.omitReplicas)
		before, _ := only(live.Object, after).(map[string]any)
		p.options.Compare(Comparison{ID: it.ID, Object: it.object, Before: withoutBookkeeping(before), After: withoutBookkeeping(after)})
	}
}

// only returns the part of value that shape has too.
func only(value, shape any) any {
	switch shape := shape.(type) {
	case map[string]any:
		if fields, ok := value.(map[string]any); ok {
			part := map[string]any{}
			for key, child := range shape {
				if found, ok := fields[key]; ok {
					part[key] = only(found, child)
				}
			}
			return part
		}
	case []any:
		if items, ok := value.([]any); ok && len(items) == len(shape) {
			part := make([]any, len(items))
			for i := range items {
				part[i] = only(items[i], shape[i])
			}
			return part
		}
	}
	return value
}

func withoutBookkeeping(object map[string]any) map[string]any {
	delete(object, "status")
	metadata := childMap(object, "metadata")
	for _, key := range []string{"managedFields", "resourceVersion", "generation"} {
		delete(metadata, key)
	}
	for _, key := range []string{lastApplied, markAnnotation, checksumAnnotation} {
		delete(childMap(metadata, "annotations"), key)
	}
	return object
}

// consents reports whether the object may be deleted although that is large or loses data.
func (p *pass) consents(id ID) bool {
	return p.options.AllowPruneAll || p.options.Consents != nil && p.options.Consents(id)
}
