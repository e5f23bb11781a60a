package applier

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// This file finds the differences that leave no trace in managed fields: a list in another order, and a null that is not heeded.

// departure is one such difference. Order tells two wrong orders of a list apart.
type departure struct{ what, order string }

// inspection is what a whole object has told.
type inspection struct {
	departures []departure
	whole      *unstructured.Unstructured
}

// inspect adds to what the items' metadata has shown. It also reads what the check of health will need, so that no kind is listed for each of the two.
func (p *pass) inspect(ctx context.Context, items []*item, seen []observation[liveObject]) []observation[liveObject] {
	var chosen []*item
	at := map[ID]int{}
	for i, it := range items {
		live := seen[i].value
		if it.whole = nil; live == nil || live.ignore {
			continue
		}
		if live.autoscaler != "" || it.mayStoreNulls() {
			seen[i].err = p.readDefinition(ctx, it)
			// A size in another place is part of the fingerprint.
			live.ownsReplicas = live.ownsReplicas || it.size != nil
		}
		if live.checksum != it.checksum || seen[i].err != nil {
			continue
		}
		if slices.ContainsFunc(live.noted, it.nulls) {
			live.departure = editedDetail
		} else if it.mayDepart(live) || it.mayAil() && it.groupKind() != definitionKind && p.options.HealthTimeout > 0 && !p.report.DryRun {
			chosen, at[it.ID] = append(chosen, it), i
		}
	}
	whole := p.client.wholeReader()
	inspector := reader[inspection]{get: whole.get, list: whole.list, digest: func(object metav1.Object) *inspection {
		found, live := &inspection{}, object.(*unstructured.Unstructured)
		if i := at[idOf(live)]; items[i].mayDepart(seen[i].value) {
			found.departures = departuresOf(items[i].body(p.set.Name, false), live)
		}
		found.whole = slim(live)
		return found
	}}
	for n, found := range inspector.readAll(ctx, refsOf(chosen)) {
		it, own := chosen[n], &seen[at[chosen[n].ID]]
		if found.err != nil && it.mayDepart(own.value) {
			own.err = found.err
		}
		if found.value == nil {
			continue
		}
		if it.whole = found.value.whole; len(found.value.departures) > 0 && p.wouldMend(ctx, it, found.value.departures) {
			own.value.departure = p.sanitize(found.value.departures[0].what)
		}
	}
	return seen
}

func (it *item) mayDepart(live *liveObject) bool { return live.ordered || it.mayStoreNulls() }

func (it *item) nulls(path fieldpath.Path) bool {
	if !it.hasNulls() {
		return false
	}
	given, named := lookup(it.fields(), path)
	return named && given == nil
}

// wouldMend is false for what admission does to the object on every write.
func (p *pass) wouldMend(ctx context.Context, it *item, found []departure) bool {
	body := it.body(p.set.Name, false)
	text, err := json.Marshal(body)
	if err != nil {
		return true
	}
	options := p.applyOptions()
	options.DryRun = []string{metav1.DryRunAll}
	next, err := p.client.whole(it.ref).Patch(ctx, it.Name, types.ApplyPatchType, text, options)
	return err != nil || !slices.Equal(departuresOf(body, next), found)
}

func departuresOf(body map[string]any, live *unstructured.Unstructured) []departure {
	owned := fieldpath.NewSet()
	for _, entry := range filter(live.GetManagedFields(), isOurs) {
		owned = fieldsOf(entry)
	}
	body = maps.Clone(body)
	delete(body, "metadata")
	delete(body, "status")
	return departuresAt("", body, live.Object, owned)
}

// departuresAt names no list item, as its key may be a secret.
func departuresAt(place string, wanted, present any, owned *fieldpath.Set) (found []departure) {
	switch wanted := wanted.(type) {
	case nil:
		if present != nil {
			return []departure{{what: place + " is not null"}}
		}
	case map[string]any:
		fields, _ := present.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			inner := strings.TrimPrefix(place+"."+key, ".")
			if child, has := fields[key]; has {
				found = append(found, departuresAt(inner, wanted[key], child, owned.WithPrefix(fieldpath.PathElement{FieldName: &key}))...)
			} else if wanted[key] == nil {
				found = append(found, departure{what: "the null of " + inner + " was not stored"})
			}
		}
	case []any:
		items, _ := present.([]any)
		return departuresInList(place, wanted, items, owned)
	}
	return found
}

// departuresInList looks only at our own items. Others may stand anywhere between them.
func departuresInList(place string, wanted, present []any, owned *fieldpath.Set) (found []departure) {
	steps := itemsOf(owned)
	if len(steps) == 0 {
		for i := range min(len(wanted), len(present)) {
			found = append(found, departuresAt(place, wanted[i], present[i], owned)...)
		}
		return found
	}
	positions := make([]int, len(wanted))
	for _, step := range steps {
		if want, has := indexOf(wanted, step), indexOf(present, step); want >= 0 && has >= 0 {
			positions[want] = has + 1
			found = append(found, departuresAt(place, wanted[want], present[has], owned.WithPrefix(step))...)
		}
	}
	if positions = slices.DeleteFunc(positions, func(at int) bool { return at == 0 }); !slices.IsSorted(positions) {
		found = append(found, departure{what: place + " had been put in another order", order: fmt.Sprint(positions)})
	}
	return found
}
