package apischema

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"

	"github.com/slipway-dev/slipway/shared/base/suggest"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// Update is a custom resource that exists.
type Update struct {
	Live map[string]any
	// Merge adds to the file's fields those of the live object that the apply leaves.
	Merge func(fields map[string]any)
}

// CheckCustom judges a custom resource as a server with that definition would. Without an update, it is a new one.
func (c *Checker) CheckCustom(ctx context.Context, object, definer source.Object, update *Update) []Finding {
	return c.definition(definer).check(ctx, object, update)
}

func (d *definition) check(ctx context.Context, object source.Object, update *Update) []Finding {
	version := kindOf(object).Version
	compiled, served := d.served[version]
	if !served && d.served != nil {
		message := fmt.Sprintf("%s does not serve %s: %s", d.name, version, suggest.Hint(version, slices.Sorted(maps.Keys(d.served))))
		return []Finding{{Path: []any{"apiVersion"}, Message: message, cause: mistakenName}}
	}
	if !served || compiled() == nil {
		return nil
	}
	v, written, fields := compiled(), fieldsOf(object), fieldsOf(object)
	found := checkFields(fields["metadata"], reflect.TypeFor[metav1.ObjectMeta](), []any{"metadata"})
	for _, unknown := range pruning.PruneWithOptions(fields, v.shape, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		if path := parsePath(unknown, written); valueAt(written, path) != nil && len(found) < mostFindings {
			found = append(found, v.unknown(path)...)
		}
	}
	var old map[string]any
	if update != nil {
		update.Merge(fields)
		old = v.asStored(runtime.DeepCopyJSON(update.Live))
	}
	for _, refusal := range v.validate(ctx, v.asStored(fields), old) {
		found = append(found, findingOf(refusal, fields))
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return strings.Compare(a.String(), b.String()) })
	return found[:min(len(found), mostFindings)]
}

func (v *validator) unknown(path []any) []Finding {
	parent := v.shape
	for _, step := range path[:len(path)-1] {
		key, isKey := step.(string)
		property, named := parent.Properties[key]
		switch {
		case !isKey:
			parent = parent.Items
		case named:
			parent = &property
		case parent.AdditionalProperties != nil:
			parent = parent.AdditionalProperties.Structural
		default:
			parent = nil
		}
		if parent == nil {
			break
		}
	}
	switch {
	case parent != nil && parent.Type != "object":
		return nil // The map itself is reported, as being of the wrong type.
	case parent == nil || len(parent.Properties) == 0:
		return []Finding{{Path: path, Message: "the server drops it, as the definition has no fields here: remove it", Warning: true, cause: strangeName}}
	}
	return []Finding{{Path: path, Message: unknownField(fmt.Sprint(path[len(path)-1]), slices.Sorted(maps.Keys(parent.Properties))), cause: mistakenName}}
}

// asStored changes the fields into what the server validates.
func (v *validator) asStored(fields map[string]any) map[string]any {
	pruning.Prune(fields, v.shape, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(fields, v.shape)
	defaulting.Default(fields, v.shape)
	if v.ownStatus {
		delete(fields, "status")
	}
	return fields
}

// validate takes the server's steps. In an update, a value that has not changed is excused from new constraints.
func (v *validator) validate(ctx context.Context, fields, old map[string]any) (refusals field.ErrorList) {
	metadata := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(map[string]any{"metadata": fields["metadata"]})}
	metadata.SetNamespace("")
	refusals = metavalidation.ValidateObjectMetaAccessor(metadata, false, metavalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	var before any
	var options []cel.Option
	if old == nil {
		refusals = append(refusals, validation.ValidateCustomResource(nil, fields, v.values)...)
	} else {
		pair := common.NewCorrelatedObject(fields, old, &model.Structural{Structural: v.shape})
		before, options = old, []cel.Option{cel.WithRatcheting(pair)}
		refusals = append(refusals, validation.ValidateCustomResourceUpdate(nil, fields, old, v.values, validation.WithRatcheting(pair))...)
	}
	refusals = append(refusals, objectmeta.Validate(ctx, nil, fields, v.shape, false)...)
	if old == nil || len(listtype.ValidateListSetsAndMaps(nil, v.shape, old)) == 0 {
		refusals = append(refusals, listtype.ValidateListSetsAndMaps(nil, v.shape, fields)...)
	}
	// Rules rely on the rest of the schema.
	if v.rules != nil && len(refusals) == 0 {
		refusals, _ = v.rules.Validate(ctx, nil, v.shape, fields, before, celconfig.RuntimeCELCostBudget, options...)
	}
	return refusals
}

// ownWords is what the validator puts around its reason: the path, and for a type or format the value.
var ownWords = regexp.MustCompile(`(?s)^.*? in body (?:(must be of type [^:]*): .*|(.*))$`)

func findingOf(refusal *field.Error, fields map[string]any) Finding {
	found := Finding{Path: parsePath(refusal.Field, fields), Message: ownWords.ReplaceAllString(refusal.Detail, "$1$2")}
	switch {
	case refusal.Type == field.ErrorTypeRequired && found.Message == "":
		found.Message = "is required: add it"
	case refusal.Type == field.ErrorTypeDuplicate && found.Message == "":
		found.Message = "repeats an earlier item: keep one"
	case refusal.Type == field.ErrorTypeTypeInvalid:
		found.cause = wrongType
	case strings.HasPrefix(found.Message, "rule compile error"):
		found.Warning = true // The cluster may know more functions.
	case found.Message == "":
		found.Message = strings.ToLower(refusal.Type.String())
	}
	return found
}
