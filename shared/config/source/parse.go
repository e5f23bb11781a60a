package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

const (
	// maxObjectBytes is the API server's limit on a request.
	maxObjectBytes = 3 << 20
	// longestName leaves room for RBAC names, which have no limit of their own.
	longestName = 1024
)

var (
	apiVersionForm = regexp.MustCompile(`^([a-z0-9][-a-z0-9.]*/)?[a-z0-9][-a-z0-9]*$`)
	kindForm       = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)
	namespaceForm  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

	// serverFields come along when a file was saved from a live object. Applying them would fail.
	serverFields = []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"}
	switches     = []string{IgnoreAnnotation, PruneAnnotation, RecreateAnnotation, TakeoverAnnotation}
)

// Parse reads the objects of one file as YAML 1.1: anchors are expanded, the last of two equal keys
// wins, 0644 is octal and an unquoted yes is true. Empty documents are skipped and Lists unpacked.
// The sound objects are returned even when others have problems.
func Parse(component, file string, text []byte) ([]Object, error) {
	parsed, err := yamlfile.Parse(file, text)
	if err != nil {
		return nil, err
	}
	reader := objectReader{file: parsed, component: component, repeated: map[int][]string{}}
	for _, problem := range parsed.Repeated {
		reader.repeated[problem.Line] = append(reader.repeated[problem.Line], problem.Message)
	}
	for i, document := range parsed.Documents {
		reader.read(document)
		parsed.Documents[i] = nil // The nodes are many times larger than the object's JSON.
	}
	return reader.objects, reader.problems.Err()
}

type objectReader struct {
	file      *yamlfile.File
	component string
	// repeated holds the messages about repeated keys, by line.
	repeated map[int][]string
	objects  []Object
	problems yamlfile.Problems
}

func (r *objectReader) read(node *yaml.Node) {
	at := Position{File: r.file.Name, Line: node.Line}
	if node.Kind != yaml.MappingNode {
		r.problems = append(r.problems, at.problem("this is not a Kubernetes object: write a map with apiVersion, kind and metadata"))
		return
	}
	// With the last key winning, the first object would vanish without a word, and be pruned.
	if r.repeats(node, "kind") && r.repeats(node, "metadata") {
		at.Line = min(yamlfile.Line(node, "apiVersion"), yamlfile.Line(node, "kind"))
		r.problems = append(r.problems, at.problem("a second object starts here: put a line of --- before it"))
		return
	}
	if isList(node) {
		r.readItems(yamlfile.Child(node, "items"))
		return
	}
	var fields map[string]any
	if problems := r.file.DecodeNode(node, &fields); len(problems) > 0 {
		r.problems = append(r.problems, problems...)
		return
	}
	object, err := newObject(fields, Object{Position: at, Component: r.component})
	if err != nil {
		r.problems = append(r.problems, at.problem("%v", err))
		return
	}
	r.objects = append(r.objects, object)
}

func (r *objectReader) readItems(list *yaml.Node) {
	var items []yaml.Node
	r.problems = append(r.problems, r.file.DecodeNode(list, &items)...)
	for i := range items {
		if items[i].Tag != "!!null" {
			r.read(&items[i])
		}
	}
}

func (r *objectReader) repeats(node *yaml.Node, key string) bool {
	return slices.ContainsFunc(r.repeated[yamlfile.Line(node, key)], func(message string) bool {
		return strings.Contains(message, strconv.Quote(key))
	})
}

// isList tells a List from an object whose kind happens to end so. Such an object has a name, and is of a group that is not Kubernetes' own.
func isList(node *yaml.Node) bool {
	kind, version := yamlfile.Child(node, "kind"), yamlfile.Child(node, "apiVersion")
	if kind == nil || !strings.HasSuffix(kind.Value, "List") || yamlfile.Child(node, "items") == nil {
		return false
	}
	return yamlfile.Child(node, "metadata", "name") == nil || version != nil && !strings.Contains(version.Value, ".")
}

func newObject(fields map[string]any, object Object) (Object, error) {
	metadata, _ := fields["metadata"].(map[string]any)
	if err := object.identify(fields, metadata); err != nil {
		return Object{}, err
	}
	if err := object.readSwitches(metadata); err != nil {
		return Object{}, fmt.Errorf("%s: %w", object, err)
	}
	for _, field := range serverFields {
		delete(metadata, field)
	}
	spec, _ := fields["spec"].(map[string]any)
	if replicas, ok := spec["replicas"].(int64); ok {
		object.Replicas = strconv.FormatInt(replicas, 10)
	}
	if object.Kind == "CustomResourceDefinition" && object.Group() == "apiextensions.k8s.io" {
		object.Definition = definitionOf(spec)
	}
	var err error
	if object.JSON, err = json.Marshal(fields); err != nil {
		return Object{}, fmt.Errorf("%s cannot be written as JSON", object)
	}
	if len(object.JSON) > maxObjectBytes {
		return Object{}, fmt.Errorf("%s takes %d bytes, and Kubernetes accepts %d: split it", object, len(object.JSON), maxObjectBytes)
	}
	return object, nil
}

func (o *Object) identify(fields, metadata map[string]any) error {
	if version, _ := fields["apiVersion"].(string); strings.HasPrefix(version, "kustomize.config.k8s.io/") {
		return errors.New("this file is for Kustomize: name its folder under kustomize in an addon.yaml")
	}
	for _, field := range []struct {
		path     string
		value    any
		into     *string
		optional bool
		valid    func(string) bool
		form     string
	}{
		{"apiVersion", fields["apiVersion"], &o.APIVersion, false, apiVersionForm.MatchString, "look like v1 or apps/v1"},
		{"kind", fields["kind"], &o.Kind, false, kindForm.MatchString, "be one word, such as Deployment"},
		{"metadata.name", metadata["name"], &o.Name, false, validName, nameForm},
		{"metadata.namespace", metadata["namespace"], &o.Namespace, true, namespaceForm.MatchString, namespaceRule},
	} {
		text, isText := field.value.(string)
		switch {
		case field.value == nil || (isText && text == ""):
			if !field.optional {
				return fmt.Errorf("%s is missing: every object needs apiVersion, kind and metadata.name", field.path)
			}
		case !isText:
			return fmt.Errorf("%s must be text: put it in quotes", field.path)
		case len(text) > longestName || !field.valid(text):
			return fmt.Errorf("%s must %s", field.path, field.form)
		}
		*field.into = text
	}
	return nil
}

const (
	nameForm      = "be a Kubernetes name: no /, %, control characters or surrounding spaces"
	namespaceRule = "be at most 63 lower-case letters, digits and hyphens"
)

func validName(name string) bool {
	return name != "." && name != ".." && name == strings.TrimSpace(name) && !strings.ContainsAny(name, "/%") &&
		!strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// readSwitches is strict, because a misspelt switch would apply or delete what was meant to be left alone.
func (o *Object) readSwitches(metadata map[string]any) error {
	annotations, ok := metadata["annotations"].(map[string]any)
	if !ok && metadata["annotations"] != nil {
		return errors.New("metadata.annotations must be a map")
	}
	labels, _ := metadata["labels"].(map[string]any)
	for _, key := range switches {
		if _, misplaced := labels[key]; misplaced {
			return fmt.Errorf("%s has no effect as a label: move it to metadata.annotations", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if slices.Contains(switches, key) {
			if annotations[key] != "true" && annotations[key] != "false" {
				return fmt.Errorf(`annotation %s must be "true" or "false", with the quotes`, key)
			}
			continue
		}
		for _, known := range switches {
			if len(key) <= len(known)+2 && levenshtein.ComputeDistance(strings.ToLower(key), known) <= 2 {
				return fmt.Errorf("unknown annotation %q: did you mean %q?", key, known)
			}
		}
	}
	o.Ignore, o.Recreate = annotations[IgnoreAnnotation] == "true", annotations[RecreateAnnotation] == "true"
	o.Takeover = annotations[TakeoverAnnotation] == "true"
	return nil
}

func definitionOf(spec map[string]any) *Definition {
	names, _ := spec["names"].(map[string]any)
	group, _ := spec["group"].(string)
	kind, _ := names["kind"].(string)
	plural, _ := names["plural"].(string)
	return &Definition{Group: group, Kind: kind, Plural: plural, Namespaced: spec["scope"] == "Namespaced"}
}
