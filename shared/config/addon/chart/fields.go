package chart

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/shared/config/source"
)

// identity names an object. One without a namespace counts as being in the release's.
type identity struct{ kind, namespace, name string }

// field is one text or number in an object.
type field struct {
	object identity
	file   string
	// path has the names of list items, and nothing for those without one, so that it outlasts an insertion.
	path string
	// ordinal tells apart the fields that then share a path.
	ordinal int
	text    string
}

func identify(o source.Object, namespace string) identity {
	return identity{o.Kind, cmp.Or(o.Namespace, namespace), o.Name}
}

// fieldsOf takes objects apart. stable rewrites the names of list items.
func fieldsOf(documents []document, namespace string, stable func(string) string) []field {
	var fields []field
	for _, d := range documents {
		seen := map[string]int{}
		var visit func(path string, value any)
		visit = func(path string, value any) {
			switch value := value.(type) {
			case map[string]any:
				for _, key := range slices.Sorted(maps.Keys(value)) {
					visit(path+"."+key, value[key])
				}
			case []any:
				for _, item := range value {
					named, _ := item.(map[string]any)
					name, _ := named["name"].(string)
					visit(path+"["+stable(name)+"]", item)
				}
			default:
				fields = append(fields, field{identify(d.Object, namespace), d.File, path, seen[path], fmt.Sprint(value)})
				seen[path]++
			}
		}
		var content any
		decoder := json.NewDecoder(bytes.NewReader(d.JSON))
		decoder.UseNumber()
		_ = decoder.Decode(&content) // Package source has encoded it.
		visit("", content)
	}
	return fields
}

func asItIs(name string) string { return name }
