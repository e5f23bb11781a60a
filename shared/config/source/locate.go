package source

import (
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

// Locate lets the objects that Parse has read from text tell the lines of their fields. All lines, the objects' own too,
// pass through sourceLine unless that is nil. The text is parsed again only if a line is asked for, as its nodes take much memory.
func Locate(objects []Object, text string, sourceLine func(int) int) {
	if sourceLine == nil {
		sourceLine = func(line int) int { return line }
	}
	nodes := sync.OnceValue(func() map[start]*yaml.Node {
		found := map[start]*yaml.Node{}
		if parsed, err := yamlfile.Parse("", []byte(text)); err == nil {
			indexObjects(parsed.Documents, found)
		}
		return found
	})
	for i := range objects {
		at := start{objects[i].Line, objects[i].Kind, objects[i].Name}
		objects[i].Line = sourceLine(at.line)
		objects[i].FieldLine = func(path []any) int {
			if node := nodes()[at]; node != nil {
				return sourceLine(yamlfile.Line(node, path...))
			}
			return sourceLine(at.line)
		}
	}
}

// start tells an object from the others of its file, of which several may be on one line.
type start struct {
	line       int
	kind, name string
}

func indexObjects(nodes []*yaml.Node, index map[start]*yaml.Node) {
	for _, node := range nodes {
		if isList(node) {
			indexObjects(yamlfile.Child(node, "items").Content, index)
		} else if kind, name := yamlfile.Child(node, "kind"), yamlfile.Child(node, "metadata", "name"); kind != nil && name != nil {
			index[start{node.Line, kind.Value, name.Value}] = node
		}
	}
}

// PositionOf is where a field is written, or else where the object is.
func (o Object) PositionOf(path []any) Position {
	if o.FieldLine == nil {
		return o.Position
	}
	return Position{File: o.File, Line: o.FieldLine(path)}
}
