package managed

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"sigs.k8s.io/yaml"
)

// meaningOf reads a configuration, so that two which differ only in form are equal. One that is no mapping is kept as text.
func meaningOf(text string) map[string]any {
	var values map[string]any
	// YAML does not take all of JSON's white space and escapes.
	if json.Unmarshal([]byte(text), &values) != nil && yaml.Unmarshal([]byte(text), &values) != nil {
		return map[string]any{"(unreadable)": text}
	}
	if values == nil {
		return map[string]any{}
	}
	return values
}

// breaches lists how values break a JSON schema. It quotes none of them, as they may be secret.
// A schema that cannot be read by itself is left to EKS, which checks again.
func breaches(schema string, values map[string]any) []string {
	const address = "urn:eks:configuration"
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err != nil || compiler.AddResource(address, document) != nil {
		return nil
	}
	compiled, err := compiler.Compile(address)
	if err != nil {
		return nil
	}
	broken, isBroken := errors.AsType[*jsonschema.ValidationError](compiled.Validate(values))
	if !isBroken {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(causesOf(broken))))
}

func causesOf(broken *jsonschema.ValidationError) (found []string) {
	at := func(keys ...string) string { return strings.Join(slices.Concat(broken.InstanceLocation, keys), ".") }
	switch rule := broken.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range broken.Causes {
			found = append(found, causesOf(cause)...)
		}
	case *kind.AdditionalProperties:
		for _, key := range rule.Properties {
			found = append(found, at(key)+" is not one of its settings")
		}
	case *kind.Required:
		for _, key := range rule.Missing {
			found = append(found, at(key)+" is missing")
		}
	case *kind.Type:
		found = append(found, fmt.Sprintf("%s has the type %s, not %s", at(), rule.Got, strings.Join(rule.Want, " or ")))
	case *kind.Enum:
		found = append(found, fmt.Sprintf("%s is not one of %v", at(), rule.Want))
	default:
		found = append(found, strings.TrimSpace(fmt.Sprintf("%s breaks the rule %s", at(), strings.Join(rule.KeywordPath(), "."))))
	}
	return found
}
