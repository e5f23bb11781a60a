package chart

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"
	"time"
	_ "unsafe" // For go:linkname.
)

// helmFunctions is Helm's table of functions, which it does not export. A Helm that renames it fails the build.
//
//go:linkname helmFunctions helm.sh/helm/v4/pkg/engine.funcMap
func helmFunctions() template.FuncMap

// library holds every function that a template may name, apart from goBuiltins.
var library = sync.OnceValue(func() template.FuncMap {
	functions := helmFunctions()
	maps.Copy(functions, template.FuncMap{
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
		"getHostByName": func(string) string { return "" },
		"fail":          func(message string) (string, error) { return "", spoken(message) },
		"required":      required,
		"keys":          sortedKeys,
		"values":        sortedValues,
	})
	return functions
})

func (e *execution) ownFunctions() map[string]any {
	functions := map[string]any{"include": e.include, "tpl": e.tpl, "lookup": e.lookup}
	maps.Copy(functions, e.generator.functions())
	return functions
}

func required(message string, value any) (any, error) {
	if value == nil || value == "" {
		return nil, spoken(message)
	}
	return value, nil
}

func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

func (e *execution) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	e.current.looksUp = true
	// A slow API server does not count against the chart.
	defer func(start time.Time) { e.deadline = e.deadline.Add(time.Since(start)) }(time.Now())
	return e.in.Lookup(e.ctx, apiVersion, kind, namespace, name)
}

// Most functions may walk all through their arguments, which are measured first. These do not, and are
// often given a template's whole dot.
var (
	choosing = strings.Fields(`include tpl default required empty coalesce all any ternary get dig hasKey unset first mustFirst last mustLast
		kindIs kindOf typeIs typeIsLike typeOf`)
	collecting = strings.Fields(`dict list tuple set append mustAppend push mustPush prepend mustPrepend concat pick omit pluck keys values
		rest mustRest initial mustInitial reverse mustReverse compact mustCompact`)
)

// guarded returns a function with the same parameters that keeps to the limits, and shows the generator what becomes of its values.
func (e *execution) guarded(name string) any {
	function, own := e.own[name]
	if !own {
		function = library()[name]
	}
	if slices.Contains(choosing, name) {
		return function
	}
	inner, collects := reflect.ValueOf(function), slices.Contains(collecting, name)
	result := inner.Type().Out(0)
	signature := reflect.FuncOf(slices.Collect(inner.Type().Ins()), []reflect.Type{result, reflect.TypeFor[error]()}, inner.Type().IsVariadic())
	return reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		value, err := e.call(name, inner, args, collects)
		if err != nil {
			value = reflect.Zero(result)
		}
		return []reflect.Value{value, reflect.ValueOf(&err).Elem()}
	}).Interface()
}

func (e *execution) call(name string, function reflect.Value, args []reflect.Value, collects bool) (reflect.Value, error) {
	invoke, each := function.Call, args
	if last := len(args) - 1; function.Type().IsVariadic() {
		invoke, each = function.CallSlice, slices.Clone(args[:last])
		for _, arg := range args[last].Seq2() {
			each = append(each, arg)
		}
	}
	plain := make([]any, len(each))
	for i, arg := range each {
		plain[i] = arg.Interface()
	}
	if err := e.admit(name, plain, collects); err != nil {
		return reflect.Value{}, err
	}
	results := invoke(args)
	if len(results) > 1 && !results[1].IsNil() {
		return reflect.Value{}, results[1].Interface().(error)
	}
	result := results[0]
	if result.Type() == reflect.TypeFor[string]() {
		result = reflect.ValueOf(e.generator.follow(name, plain, result.String()))
	}
	if collects {
		return result, e.inTime()
	}
	size := measure(result.Interface())
	if size > maxSize {
		return result, errTooLarge
	}
	if strings.Contains(strings.ToLower(name), "merge") {
		size = surface(result.Interface()) // The rest was there before.
	}
	if err := e.spend(size); err != nil {
		return result, err
	}
	return result, e.inTime()
}

func (e *execution) admit(name string, args []any, collects bool) error {
	total := 0
	for i, arg := range args {
		switch {
		case collects && name == "set" && i == 0:
		case collects && (name != "dict" || i%2 == 1): // A key is printed.
			total += surface(arg)
		default:
			total += measure(arg)
		}
		if total > maxSize {
			return errTooLarge
		}
	}
	if collects {
		return e.spend(total)
	}
	if forecast(name, args) > maxSize {
		return errTooLarge
	}
	return nil
}
