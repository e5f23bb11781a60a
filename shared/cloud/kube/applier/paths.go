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

// put takes a path of names only.
func put(document map[string]any, path fieldpath.Path, value any) {
	for _, step := range path[:len(path)-1] {
		document = childMap(document, *step.FieldName)
	}
	document[lastName(path)] = value
}

// below returns what a set has under a path.
func below(fields *fieldpath.Set, path fieldpath.Path) *fieldpath.Set {
	for _, step := range path {
		fields = fields.WithPrefix(step)
	}
	return fields
}

// itemsOf returns the items that a set has of a list. It has none of a list that is owned as a whole.
func itemsOf(list *fieldpath.Set) (steps []fieldpath.PathElement) {
	for step := range list.Members.All() {
		if step.FieldName == nil {
			steps = append(steps, step)
		}
	}
	return steps
}

func hasSeveralItems(fields *fieldpath.Set) (has bool) {
	fields.Children.Iterate(func(step fieldpath.PathElement) {
		child, _ := fields.Children.Get(step)
		has = has || len(itemsOf(child)) > 1 || hasSeveralItems(child)
	})
	return has
}

// indexOf prefers an item that spells out the whole key: port 53 of UDP is not the port 53 that names no protocol.
func indexOf(items []any, step fieldpath.PathElement) int {
	exact := slices.IndexFunc(items, func(item any) bool {
		fields, _ := item.(map[string]any)
		return selects(step, item) && (step.Key == nil || !slices.ContainsFunc(*step.Key, func(key value.Field) bool { return fields[key.Name] == nil }))
	})
	if exact >= 0 {
		return exact
	}
	return slices.IndexFunc(items, func(item any) bool { return selects(step, item) })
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
