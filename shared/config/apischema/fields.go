package apischema

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/shared/base/suggest"
	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

// checkFields holds a value against a Go type. A decoder would stop at the first wrong type, and suggest nothing.
func checkFields(value any, goType reflect.Type, path []any) []Finding {
	w := fieldWalk{path: path}
	w.value(value, goType)
	slices.SortFunc(w.found, func(a, b Finding) int { return strings.Compare(a.String(), b.String()) })
	return w.found
}

type fieldWalk struct {
	path []any
	// around are the structures that enclose the value.
	around []enclosure
	found  []Finding
}

type enclosure struct {
	depth  int
	fields map[string]reflect.Type
}

func (w *fieldWalk) fail(why cause, message string) {
	w.found = append(w.found, Finding{Path: slices.Clone(w.path), Message: message, cause: why})
}

func (w *fieldWalk) below(step, value any, goType reflect.Type) {
	w.path = append(w.path, step)
	w.value(value, goType)
	w.path = w.path[:len(w.path)-1]
}

// value passes over a null, as the applier does. A nil type is that of an unknown field.
func (w *fieldWalk) value(value any, goType reflect.Type) {
	if value == nil || len(w.found) >= mostFindings {
		return
	}
	if goType == nil {
		w.unknown()
		return
	}
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if wanted := misfit(value, goType); wanted != "" {
		w.fail(wrongType, "must be "+wanted)
		return
	}
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	switch goType.Kind() {
	case reflect.Slice:
		for i, item := range items {
			w.below(i, item, goType.Elem())
		}
	case reflect.Map:
		for key, child := range fields {
			w.below(key, child, goType.Elem())
		}
	case reflect.Struct:
		if known := fieldTypes(goType); known != nil {
			w.around = append(w.around, enclosure{len(w.path), known})
			for key, child := range fields {
				w.below(key, child, known[key])
			}
			w.around = w.around[:len(w.around)-1]
		}
	}
}

// spelledAs describes the single values that decode themselves. The other such types are free in form.
var spelledAs = map[string]string{
	"Quantity": "a quantity, such as 500m or 2Gi", "IntOrString": "a whole number or text",
	"Time": "a time, such as 2030-01-31T12:00:00Z", "Duration": "a duration, such as 90s",
}

// misfit says what a value should be, or nothing if it is that.
func misfit(value any, goType reflect.Type) (wanted string) {
	var fits bool
	text, isText := value.(string)
	number, isWhole := value.(int64)
	switch kind := goType.Kind(); {
	case kind == reflect.Struct && fieldTypes(goType) == nil:
		if wanted = spelledAs[goType.Name()]; wanted != "" {
			encoded, _ := json.Marshal(value)
			fits = json.Unmarshal(encoded, reflect.New(goType).Interface()) == nil
		}
	case kind == reflect.Struct || kind == reflect.Map:
		_, fits = value.(map[string]any)
		wanted = "a map (key: value)"
	case kind == reflect.Slice && goType.Elem().Kind() == reflect.Uint8:
		_, err := base64.StdEncoding.DecodeString(text)
		fits, wanted = isText && err == nil, "base64"
	case kind == reflect.Slice:
		_, fits = value.([]any)
		wanted = "a list (- item)"
	case kind == reflect.String:
		fits, wanted = isText, "text: put a number, true or false in quotes"
	case kind == reflect.Bool:
		_, fits = value.(bool)
		wanted = "true or false, without quotes"
	case kind == reflect.Int32 && isWhole:
		fits, wanted = !goType.OverflowInt(number), "a number that fits 32 bits"
	case kind == reflect.Int32 || kind == reflect.Int64:
		fits, wanted = isWhole, "a whole number, without quotes"
	default:
		fits = true
	}
	if fits {
		return ""
	}
	return wanted
}

func (w *fieldWalk) unknown() {
	name, own := w.path[len(w.path)-1].(string), w.around[len(w.around)-1]
	names := slices.Sorted(maps.Keys(own.fields))
	nearest, isNear := suggest.Nearest(name, names)
	if place := w.placeOf(name); place != "" && !suggest.IsSlip(name, nearest) {
		w.fail(mistakenName, "unknown field here: check its indentation, as there is "+place)
	} else if isNear {
		w.fail(mistakenName, unknownField(name, names))
	} else {
		w.fail(strangeName, unknownField(name, names))
	}
}

func unknownField(name string, known []string) string {
	const mostListed = 12
	if _, isNear := suggest.Nearest(name, known); isNear || len(known) <= mostListed {
		return "unknown field: " + suggest.Hint(name, known)
	}
	return "unknown field: remove it, or check its indentation"
}

// placeOf finds a field of that name one level further in, or else in the nearest structure around.
func (w *fieldWalk) placeOf(name string) string {
	own := w.around[len(w.around)-1]
	for _, key := range slices.Sorted(maps.Keys(own.fields)) {
		inner, step := own.fields[key], key
		if inner.Kind() == reflect.Slice {
			step += "[]"
		}
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && key != "status" && fieldTypes(inner)[name] != nil {
			return yamlfile.PathText(append(slices.Clone(w.path[:own.depth]), step, name))
		}
	}
	for _, outer := range slices.Backward(w.around) {
		if outer.fields[name] != nil {
			return yamlfile.PathText(append(slices.Clone(w.path[:outer.depth]), name))
		}
	}
	return ""
}

var fieldsByType sync.Map

// fieldTypes returns the fields of a structure by their names in JSON, or nil if it decodes itself.
func fieldTypes(goType reflect.Type) map[string]reflect.Type {
	if known, ok := fieldsByType.Load(goType); ok {
		return known.(map[string]reflect.Type)
	}
	var fields map[string]reflect.Type
	if !reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		fields = map[string]reflect.Type{}
		for field := range goType.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
				maps.Copy(fields, fieldTypes(field.Type))
			} else if name != "" && name != "-" {
				fields[name] = field.Type
			}
		}
	}
	fieldsByType.Store(goType, fields)
	return fields
}
