package yamlfile

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A path leads from a node to one below it. A string in it is a key, and an int is a list index.

// PathText writes a path as clusters[0].alias.
func PathText(path []any) string {
	var text strings.Builder
	for _, step := range path {
		if index, ok := step.(int); ok {
			fmt.Fprintf(&text, "[%d]", index)
		} else {
			fmt.Fprintf(&text, ".%s", step)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// Entries yields the keys and values of a map, and nothing for any other node or nil.
func Entries(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for pair := range slices.Chunk(node.Content, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// Child returns the node that a path leads to, or nil if there is none.
func Child(node *yaml.Node, path ...any) *yaml.Node {
	for _, step := range path {
		_, node = follow(node, step)
	}
	return node
}

// Line returns the line of what a path leads to, or of the nearest thing around it that exists.
func Line(node *yaml.Node, path ...any) int {
	line := node.Line
	for _, step := range path {
		var label *yaml.Node
		if label, node = follow(node, step); label != nil {
			line = label.Line
		}
	}
	return line
}

func follow(node *yaml.Node, step any) (label, value *yaml.Node) {
	if index, ok := step.(int); ok && node != nil && node.Kind == yaml.SequenceNode && index < len(node.Content) {
		return node.Content[index], node.Content[index]
	}
	for key, value := range Entries(node) {
		if step == key.Value {
			return key, value
		}
	}
	return nil, nil
}

// ProblemAt is a problem with what a path leads to in the first document. Its message starts with the path.
func (f *File) ProblemAt(path []any, message string) Problem {
	return Problem{File: f.Name, Line: Line(f.Documents[0], path...), Message: PathText(path) + ": " + message}
}
