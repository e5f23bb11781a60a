// Package source reads Kubernetes manifests and deletions.yaml. It needs no cluster and no
// Kubernetes client, and its errors, which hold yamlfile.Problems, never quote a value.
package source

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

// Annotations by which users control the applier, in a file or on the live object.
const (
	IgnoreAnnotation   = "slipway.dev/ignore"
	PruneAnnotation    = "slipway.dev/prune"
	RecreateAnnotation = "slipway.dev/recreate"
	TakeoverAnnotation = "slipway.dev/takeover"
)

// DefaultNamespace receives the namespaced objects that name none.
const DefaultNamespace = "default"

// Position is a place in a file. Line is 0 when the whole file is meant.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

func (p Position) problem(format string, args ...any) yamlfile.Problem {
	return yamlfile.Problem{File: p.File, Line: p.Line, Message: fmt.Sprintf(format, args...)}
}

// Object is one Kubernetes object as its file gives it.
type Object struct {
	Position
	Component string

	APIVersion, Kind, Namespace, Name string

	Ignore, Recreate, Takeover bool
	// Replicas is spec.replicas as text, or empty.
	Replicas string
	// Definition is set for a CustomResourceDefinition.
	Definition *Definition
	// JSON is the whole object, with sorted keys. Text takes a tenth of the memory of a tree of maps.
	JSON []byte
	// FieldLine, which Locate sets, returns the line of what a path of keys and indexes leads to, or of the nearest thing around it.
	FieldLine func(path []any) int `json:"-"`
}

// Definition is the kind that a CustomResourceDefinition introduces.
type Definition struct {
	Group, Kind, Plural string
	Namespaced          bool
}

// Group is the API group, empty for the core group.
func (o Object) Group() string {
	group, _, found := strings.Cut(o.APIVersion, "/")
	if !found {
		return ""
	}
	return group
}

func (o Object) String() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// Unique drops exact repeats. An object defined twice with different content is a problem.
func Unique(objects []Object) ([]Object, error) {
	type identity struct{ group, kind, namespace, name string }
	first := make(map[identity]int, len(objects))
	unique := make([]Object, 0, len(objects))
	var problems yamlfile.Problems
	for _, object := range objects {
		key := identity{object.Group(), object.Kind, object.Namespace, object.Name}
		if key.namespace == "" {
			key.namespace = DefaultNamespace
		}
		at, repeated := first[key]
		switch {
		case !repeated:
			first[key] = len(unique)
			unique = append(unique, object)
		case !bytes.Equal(unique[at].JSON, object.JSON):
			problems = append(problems, DefinedTwice(unique[at], object))
		}
	}
	return unique, problems.Err()
}

// DefinedTwice is the problem of two different definitions of one object.
func DefinedTwice(first, second Object) yamlfile.Problem {
	return second.problem("%s is also defined, differently, at %s: keep one of the two", second, first.Position)
}
