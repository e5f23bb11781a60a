package apischema

import (
	"slices"
	"strconv"
	"strings"
)

// valueAt returns what a path leads to, or nil.
func valueAt(value any, path []any) any {
	for _, step := range path {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		if index, isIndex := step.(int); !isIndex {
			value = fields[step.(string)]
		} else if value = nil; index < len(items) {
			value = items[index]
		}
	}
	return value
}

// holds reports whether any text in a value matches.
func holds(value any, matches func(string) bool) bool {
	switch value := value.(type) {
	case string:
		return matches(value)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holds(item, matches) })
	case map[string]any:
		for _, child := range value {
			if holds(child, matches) {
				return true
			}
		}
	}
	return false
}

// parsePath reads a path as the server writes it. Keys may hold dots and brackets, so only the object shows where one ends.
func parsePath(text string, value any) (path []any) {
	for text = strings.TrimPrefix(text, "<nil>"); text != ""; text = strings.TrimPrefix(text, ".") {
		step, rest := firstStep(text, value)
		path, value, text = append(path, step), valueAt(value, []any{step}), rest
	}
	return path
}

func firstStep(text string, value any) (step any, rest string) {
	if inside, rest, closed := strings.Cut(text[1:], "]"); text[0] == '[' && closed {
		_, isList := value.([]any)
		if index, err := strconv.Atoi(inside); err == nil && isList && index >= 0 {
			return index, rest
		}
		return inside, rest
	}
	fields, _ := value.(map[string]any)
	for end := len(text); end > 0; end = strings.LastIndexAny(text[:end], ".[") {
		if _, found := fields[text[:end]]; found {
			return text[:end], text[end:]
		}
	}
	return text, ""
}
