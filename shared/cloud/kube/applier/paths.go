package applier

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// This file follows the paths of managed fields through plain documents.

func within(path, root fieldpath.Path) bool {
	return len(path) >= len(root) && path[:len(root)].Equals(root)
}

func lastName(path fieldpath.Path) string {
	if name := path[len(path)-1].FieldName; name != nil {
		return *name
	}
	return ""
}

func pathsOf(fields *fieldpath.Set, keep func(fieldpath.Path) bool) *fieldpath.Set {
	kept := fieldpath.NewSet()
	for path := range fields.All() {
		if keep(path) {
			kept.Insert(path)
		}
	}
	return kept
}

func lookup(document any, path fieldpath.Path) (found any, ok bool) {
	if len(path) == 0 {
		return document, true
	}
	if name := path[0].FieldName; name != nil {
		fields, _ := document.(map[string]any)
		if child, has := fields[*name]; has {
			return lookup(child, path[1:])
		}
		return nil, false
	}
	items, _ := document.([]any)
	for _, item := range items {
		if selects(path[0], item) {
			if found, ok = lookup(item, path[1:]); ok {
				break
			}
		}
	}
	return found, ok
}

func holds(document any, path fieldpath.Path) bool {
	_, ok := lookup(document, path)
	return ok
}

// without changes the document, and returns it.
func without(document any, path fieldpath.Path) any {
	switch document := document.(type) {
	case map[string]any:
		if name := path[0].FieldName; name != nil && len(path) == 1 {
			delete(document, *name)
		} else if name != nil && document[*name] != nil {
			document[*name] = without(document[*name], path[1:])
		}
	case []any:
		at := slices.IndexFunc(document, func(item any) bool { return selects(path[0], item) })
		if at >= 0 && len(path) == 1 {
			return slices.Delete(document, at, at+1)
		} else if at >= 0 {
			document[at] = without(document[at], path[1:])
		}
	}
	return document
}

// below returns what a set has under a path.
func below(fields *fieldpath.Set, path fieldpath.Path) *fieldpath.Set {
	for _, step := range path {
		fields = fields.WithPrefix(step)
	}
	return fields
}

func isScalar(found any) bool {
	switch found.(type) {
	case map[string]any, []any:
		return false
	default:
		return true
	}
}

func selects(step fieldpath.PathElement, item any) bool {
	if step.Key == nil {
		return step.Value != nil && value.Equals(*step.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	for _, key := range *step.Key {
		// A part of the key may have been left to its default, as a port's protocol often is.
		if given := fields[key.Name]; given != nil && !value.Equals(key.Value, value.NewValueInterface(given)) {
			return false
		}
	}
	return true
}
