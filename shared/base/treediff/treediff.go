// Package treediff compares plain data value by value.
package treediff

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Leaves is a tree laid flat: the text of each value, by its path. A null is no leaf.
type Leaves map[string]string

// Notation says how paths are written.
type Notation int

const (
	// Dotted joins keys with dots, whatever they hold. A list is one leaf, in JSON.
	Dotted Notation = iota
	// Indexed puts list items and unusual keys in brackets: containers[web].args[0], labels["a.b/c"].
	Indexed
)

// Flatten lays out what JSON makes of tree. Prefix, which may be empty, starts each path.
func Flatten(prefix string, tree any, notation Notation) Leaves {
	encoded, _ := json.Marshal(tree) // Plain data.
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var plain any
	_ = decoder.Decode(&plain)
	leaves := Leaves{}
	leaves.add(prefix, plain, notation)
	return leaves
}

var plainKey = regexp.MustCompile(`^[\w:!-]+$`)

func (l Leaves) add(path string, value any, notation Notation) {
	if items, isList := value.([]any); isList && notation == Indexed {
		for i, label := range labelsOf(items) {
			l.add(path+"["+label+"]", items[i], notation)
		}
		return
	}
	switch value := value.(type) {
	case nil:
	case string:
		l[path] = value
	case map[string]any:
		for key, field := range value {
			if notation == Indexed && !plainKey.MatchString(key) {
				l.add(path+`["`+key+`"]`, field, notation)
			} else {
				l.add(strings.TrimPrefix(path+"."+key, "."), field, notation)
			}
		}
	default:
		text, _ := json.Marshal(value) // It came from JSON.
		l[path] = string(text)
	}
}

// labelsOf goes by name where every item has its own, so that inserting one does not change all after it.
func labelsOf(items []any) []string {
	names, places, seen := make([]string, len(items)), make([]string, len(items)), map[string]bool{"": true}
	named := true
	for i, item := range items {
		fields, _ := item.(map[string]any)
		if names[i], _ = fields["name"].(string); names[i] == "" {
			names[i], _ = fields["Key"].(string)
		}
		named, seen[names[i]], places[i] = named && !seen[names[i]], true, strconv.Itoa(i)
	}
	if named {
		return names
	}
	return places
}

// Change is a leaf that differs. Before is nil if it was added, and After if it was removed.
type Change struct {
	Path   string  `json:"path"`
	Before *string `json:"before,omitempty"`
	After  *string `json:"after,omitempty"`
}

// Compare lists what differs, in the order of the paths.
func Compare(before, after Leaves) (changes []Change) {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		was, is := before.at(path), after.at(path)
		if was == nil || is == nil || *was != *is {
			changes = append(changes, Change{Path: path, Before: was, After: is})
		}
	}
	return changes
}

func (l Leaves) at(path string) *string {
	if text, ok := l[path]; ok {
		return &text
	}
	return nil
}
