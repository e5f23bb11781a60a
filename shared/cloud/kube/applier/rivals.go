package applier

import (
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var (
	listIndex = regexp.MustCompile(`\[[^\]]*\]`)
	fieldName = regexp.MustCompile(`\w+`)
)

// rivalsOf finds the live fields that exclude one of the file's, such as a rollingUpdate beside the type Recreate. The
// server does not say which they are. So they are looked for where it complains, in a map that the file changes:
// those that the complaint names or, failing that, the structures that the file lacks.
func rivalsOf(refusal error, body map[string]any, live *unstructured.Unstructured) (rivals []fieldpath.Path) {
	managed := fieldpath.NewSet()
	for _, entry := range live.GetManagedFields() {
		managed = managed.Union(fieldsOf(entry))
	}
	for _, cause := range causesOf(refusal) {
		at := strings.Split(listIndex.ReplaceAllString(cause.Field, ""), ".")
		words := append(fieldName.FindAllString(quotedValue.ReplaceAllString(cause.Message, ""), -1), at[len(at)-1])
		var named, structures []fieldpath.Path
		for _, place := range [][]string{at, at[:len(at)-1]} {
			for _, path := range surplus(nil, place, body, live.Object, managed) {
				if found, _ := lookup(live.Object, path); slices.Contains(words, lastName(path)) {
					named = append(named, path)
				} else if !isScalar(found) && len(path) > 2 && strings.Contains(cause.Message, "more than 1") {
					structures = append(structures, path)
				}
			}
		}
		if len(named) == 0 {
			named = structures
		}
		rivals = append(rivals, named...)
	}
	return slices.DeleteFunc(rivals, func(path fieldpath.Path) bool { return takeable(fieldpath.NewSet(path), nil).Empty() })
}

// podSpecs are the places where Kubernetes' own kinds have one.
var podSpecs = [][]any{{"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}}

// staleAliases finds a service account that would outlive its place in the file. The server stores
// the name in two fields, and fills in the one that an apply removes from the other.
func (t transfer) staleAliases() (stale []fieldpath.Path) {
	for _, place := range podSpecs {
		name, alias := fieldpath.MakePathOrDie(append(slices.Clone(place), "serviceAccountName")...), fieldpath.MakePathOrDie(append(slices.Clone(place), "serviceAccount")...)
		present, has := lookup(t.live.Object, name)
		wanted, named := lookup(t.body, name)
		if !named {
			wanted, named = lookup(t.body, alias)
		}
		if !builtIn(t.Group) || !has || wanted == present {
			continue
		}
		if named || t.wasDeclared(name) || t.wasDeclared(alias) {
			stale = append(stale, filter([]fieldpath.Path{name, alias}, func(path fieldpath.Path) bool { return !holds(t.body, path) })...)
		}
	}
	return stale
}

// wasDeclared is false for what a controller has set, and for what the server has credited to kubectl apply.
func (t transfer) wasDeclared(path fieldpath.Path) bool {
	return slices.ContainsFunc(t.live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		byTool := toolOf(entry) != "" && (t.declared() == nil || holds(t.declared(), path))
		return (isOurs(entry) || isEditor(entry) || byTool) && fieldsOf(entry).Has(path)
	})
}

// surplus returns the live keys that the file lacks, in the maps at a place where the file sets something new. The place passes through every item of a list.
func surplus(path fieldpath.Path, place []string, wanted, present any, managed *fieldpath.Set) (found []fieldpath.Path) {
	descend := func(step fieldpath.PathElement, rest []string) {
		want, _ := lookup(wanted, fieldpath.Path{step})
		has, _ := lookup(present, fieldpath.Path{step})
		found = append(found, surplus(append(path.Copy(), step), rest, want, has, managed.WithPrefix(step))...)
	}
	if _, isList := wanted.([]any); isList {
		for step := range managed.Children.All() {
			descend(step, place)
		}
		return found
	}
	want, _ := wanted.(map[string]any)
	has, _ := present.(map[string]any)
	if len(place) > 0 && want != nil {
		descend(fieldpath.PathElement{FieldName: &place[0]}, place[1:])
		return found
	}
	for key, given := range want {
		if now, exists := has[key]; !exists || isScalar(given) && isScalar(now) && given != now {
			for name := range has {
				if _, stays := want[name]; !stays {
					found = append(found, append(path.Copy(), fieldpath.PathElement{FieldName: &name}))
				}
			}
			break
		}
	}
	return found
}
