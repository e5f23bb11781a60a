package stacks

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/query"
)

const maxResources = 500

var (
	logicalID    = regexp.MustCompile(`^[A-Za-z0-9]+$`)
	resourceType = regexp.MustCompile(`^(\w+::\w+::\w+|Custom::[\w@-]+)$`)
	placeholder  = regexp.MustCompile(`\$\{([^}]*)\}`)

	sections   = []string{"AWSTemplateFormatVersion", "Description", "Metadata", "Parameters", "Rules", "Mappings", "Conditions", "Transform", "Resources", "Outputs"}
	attributes = []string{"Type", "Properties", "Condition", "DependsOn", "Metadata", "DeletionPolicy", "UpdateReplacePolicy", "CreationPolicy", "UpdatePolicy", "Version"}
)

type parameter struct {
	Type          string
	Default       *string
	AllowedValues []string
	NoEcho        bool
}

type definition struct {
	kind, condition               string
	deletionPolicy, replacePolicy string
	dependencies                  []string
	source                        map[string]any
}

type template struct {
	body, description             string
	transformed                   bool
	parameters                    map[string]parameter
	mappings, conditions, outputs map[string]any
	resources                     map[string]definition
	// order puts every resource after those that it depends on.
	order []string
}

func object(tree any) map[string]any {
	node, _ := tree.(map[string]any)
	return node
}

func text(tree any) string {
	scalar, _ := tree.(string)
	return scalar
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func newTemplate(body string) (*template, error) {
	root, err := parse(body)
	if err != nil {
		return nil, err
	}
	if transform := root["Transform"]; transform != nil && text(transform) != "AWS::LanguageExtensions" {
		return nil, query.Invalid("The sandbox implements no Transform but AWS::LanguageExtensions, and none of that one's functions")
	}
	for _, key := range keys(root) {
		if !slices.Contains(sections, key) {
			return nil, query.Invalid("Invalid template property or properties [%s]", key)
		}
	}
	t := &template{
		transformed: root["Transform"] != nil, body: body, description: text(root["Description"]), parameters: map[string]parameter{}, resources: map[string]definition{},
		mappings: object(root["Mappings"]), conditions: object(root["Conditions"]), outputs: object(root["Outputs"]),
	}
	for name, source := range object(root["Parameters"]) {
		var p parameter
		if err := query.Decode(source, &p); err != nil || p.Type == "" {
			return nil, formatError("Every Parameters object must contain a Type member.")
		}
		t.parameters[name] = p
	}
	if err := t.define(object(root["Resources"])); err != nil {
		return nil, err
	}
	if _, err := t.resourcesIn(t.outputs, "Outputs"); err != nil {
		return nil, err
	}
	return t, t.sort()
}

func (t *template) define(sources map[string]any) error {
	if len(sources) == 0 {
		return formatError("At least one Resources member must be defined.")
	}
	if len(sources) > maxResources {
		return formatError("Number of resources, %d, is greater than maximum allowed, %d", len(sources), maxResources)
	}
	for name := range sources {
		t.resources[name] = definition{}
	}
	for _, name := range keys(sources) {
		source := object(sources[name])
		d := definition{
			kind: text(source["Type"]), condition: text(source["Condition"]), source: source,
			deletionPolicy: text(source["DeletionPolicy"]), replacePolicy: text(source["UpdateReplacePolicy"]),
		}
		switch {
		case !logicalID.MatchString(name):
			return formatError("Resource name %s is non alphanumeric.", name)
		case d.kind == "":
			return formatError("[/Resources/%s] Every Resources object must contain a Type member.", name)
		case !resourceType.MatchString(d.kind):
			return formatError("Unrecognized resource types: [%s]", d.kind)
		}
		for _, key := range keys(source) {
			if !slices.Contains(attributes, key) {
				return query.Invalid("Invalid template resource property '%s'", key)
			}
		}
		explicit, ok := source["DependsOn"].([]any)
		if !ok && source["DependsOn"] != nil {
			explicit = []any{source["DependsOn"]}
		}
		references := query.Map(explicit, func(name any) any { return map[string]any{"Ref": name} })
		var err error
		if d.dependencies, err = t.resourcesIn(append(references, source["Properties"], source["Metadata"]), "Resources"); err != nil {
			return err
		}
		t.resources[name] = d
	}
	return nil
}

// resourcesIn returns the resources that a tree refers to, and refuses names that mean nothing.
func (t *template) resourcesIn(tree any, block string) ([]string, error) {
	var found []string
	for _, name := range references(tree) {
		_, isResource := t.resources[name]
		_, isParameter := t.parameters[name]
		if isResource {
			found = append(found, name)
		} else if !isParameter && !strings.HasPrefix(name, "AWS::") {
			return nil, formatError("Unresolved resource dependencies [%s] in the %s block of the template", name, block)
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

func references(tree any) (names []string) {
	list, _ := tree.([]any)
	for _, item := range list {
		names = append(names, references(item)...)
	}
	for key, argument := range object(tree) {
		first, rest := argument, any(nil)
		if list, ok := argument.([]any); ok && len(list) > 1 {
			first, rest = list[0], list[1]
		}
		switch key {
		case "Ref", "Fn::GetAtt":
			name, _, _ := strings.Cut(text(first), ".")
			names = append(names, name)
		case "Fn::Sub":
			for _, match := range placeholder.FindAllStringSubmatch(text(first), -1) {
				if name, _, _ := strings.Cut(strings.TrimSpace(match[1]), "."); !strings.HasPrefix(name, "!") && object(rest)[name] == nil {
					names = append(names, name)
				}
			}
		}
		names = append(names, references(argument)...)
	}
	return names
}

func (t *template) sort() error {
	placed := map[string]bool{}
	for waiting := keys(t.resources); len(waiting) > 0; {
		before := len(waiting)
		waiting = slices.DeleteFunc(waiting, func(name string) bool {
			if slices.ContainsFunc(t.resources[name].dependencies, func(d string) bool { return !placed[d] }) {
				return false
			}
			t.order, placed[name] = append(t.order, name), true
			return true
		})
		if len(waiting) == before {
			return query.Invalid("Circular dependency between resources: [%s]", strings.Join(waiting, ", "))
		}
	}
	return nil
}

// capability is the one that the template's IAM resources call for, if any.
func (t *template) capability() (needed types.Capability) {
	for _, d := range t.resources {
		if !strings.HasPrefix(d.kind, "AWS::IAM::") || d.kind == "AWS::IAM::OIDCProvider" || d.kind == "AWS::IAM::ServiceLinkedRole" {
			continue
		}
		if object(d.source["Properties"])[nameProperties[d.kind]] != nil {
			return types.CapabilityCapabilityNamedIam
		}
		needed = types.CapabilityCapabilityIam
	}
	return needed
}
