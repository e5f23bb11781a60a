package yamlfile

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
)

// extent is how large a node would be with its aliases written out.
type extent struct{ values, bytes, depth int }

func (e *extent) add(part extent) {
	e.values += part.values
	e.bytes += part.bytes
	e.depth = max(e.depth, part.depth+1)
}

// resolver replaces aliases by their nodes. It visits each node once, so that
// a small file which expands without bound is refused without being expanded.
type resolver struct {
	file     *File
	anchored map[*yaml.Node]extent
	// merged counts the keys that merges have copied, which is the only real growth.
	merged int
}

func resolve(name string, roots []*yaml.Node) (*File, error) {
	r := resolver{file: &File{Name: name}, anchored: map[*yaml.Node]extent{}}
	var total extent
	for _, root := range roots {
		node, size, err := r.node(root, 0)
		if err != nil {
			return nil, err
		}
		if total.add(size); total.values > MaxValues || total.bytes > maxExpandedSize {
			return nil, r.tooMany(root)
		}
		if node.Tag != nullTag {
			r.file.Documents = append(r.file.Documents, node)
		}
	}
	return r.file, nil
}

func (r *resolver) node(node *yaml.Node, depth int) (*yaml.Node, extent, error) {
	size := extent{values: 1, bytes: len(node.Value)}
	if node.Kind == yaml.AliasNode {
		var finished bool
		if size, finished = r.anchored[node.Alias]; !finished {
			return nil, size, problemAt(r.file.Name, node.Line, "an alias is used inside its own anchor: move it out")
		}
	}
	if depth+size.depth > MaxDepth {
		return nil, size, tooDeep(r.file.Name, node.Line)
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias, size, nil
	}
	for i, part := range node.Content {
		resolved, partSize, err := r.node(part, depth+1)
		if err != nil {
			return nil, size, err
		}
		node.Content[i] = resolved
		if size.add(partSize); size.values > MaxValues || size.bytes > maxExpandedSize {
			return nil, size, r.tooMany(part)
		}
	}
	if node.Anchor != "" {
		r.anchored[node] = size
	}
	if node.Kind == yaml.MappingNode {
		return node, size, r.mapping(node)
	}
	return node, size, nil
}

func (r *resolver) tooMany(node *yaml.Node) error {
	return problemAt(r.file.Name, node.Line, "expands to more than %d values or %d MiB: split it, or use fewer aliases",
		MaxValues, maxExpandedSize>>20)
}

// mapping leaves each key once. A map's own keys beat merged ones, and an earlier merged map beats a later one.
func (r *resolver) mapping(node *yaml.Node) error {
	var merges []*yaml.Node
	pairs := make([]*yaml.Node, 0, len(node.Content))
	position := make(map[string]int, len(node.Content)/2)
	for key, value := range Entries(node) {
		at, repeated := position[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			return problemAt(r.file.Name, key.Line, "a key must be text: quote values that start with { or [")
		case key.Tag == mergeTag:
			if len(merges) > 0 {
				r.repeated(key, "<< is given twice: merge several maps with <<: [*first, *second]")
			}
			sources := []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				sources = value.Content
			}
			merges = slices.Concat(sources, merges)
		case repeated:
			r.repeated(key, fmt.Sprintf("key %q was already given on line %d: keep one", key.Value, pairs[at].Line))
			pairs[at], pairs[at+1] = key, value
		default:
			position[key.Value] = len(pairs)
			pairs = append(pairs, key, value)
		}
	}
	for _, source := range merges {
		if source.Kind != yaml.MappingNode {
			return problemAt(r.file.Name, node.Line, "<< needs a map, or a list of maps")
		}
		if r.merged += len(source.Content); r.merged > MaxValues {
			return r.tooMany(node)
		}
		for key, value := range Entries(source) {
			if _, given := position[key.Value]; !given {
				position[key.Value] = len(pairs)
				pairs = append(pairs, key, value)
			}
		}
	}
	node.Content = pairs
	return nil
}

func (r *resolver) repeated(key *yaml.Node, message string) {
	r.file.Repeated = append(r.file.Repeated, Problem{File: r.file.Name, Line: key.Line, Message: message})
}
