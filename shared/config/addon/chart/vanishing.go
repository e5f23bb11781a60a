package chart

import (
	"encoding/json"
	"slices"
)

// Some charts make an object only if lookup does not find it. One run would then create it and the next prune it,
// so lookup goes on hiding it. That is not needed for a hook, or for an object that the chart asks to keep.

func (id identity) String() string { return id.kind + " " + id.namespace + "/" + id.name }

// hideVanishing hides the objects that the chart makes while they are missing, and leaves out once they exist.
func (r *rendering) hideVanishing(missing, existing *run) (hidden bool) {
	for _, d := range missing.documents {
		id := identify(d.Object, r.in.Namespace)
		if existing.asked[id] && d.Events == nil && !existing.makes(id.String(), r.in.Namespace) && !isKept(d) {
			r.hidden, hidden = append(r.hidden, id.String()), true
		}
	}
	return hidden
}

// solveHiding stops hiding the objects that the chart no longer makes, since it may now want to read them.
func (r *rendering) solveHiding() (*run, error) {
	outcome, err := r.solve(view{}, mode{})
	before := len(r.hidden)
	r.hidden = slices.DeleteFunc(r.hidden, func(id string) bool { return err != nil || !outcome.makes(id, r.in.Namespace) })
	if len(r.hidden) == before || unlessChartsFault(err) != nil {
		return outcome, err
	}
	return r.solve(view{}, mode{})
}

func (r *run) makes(id, namespace string) bool {
	return slices.ContainsFunc(r.documents, func(d document) bool { return identify(d.Object, namespace).String() == id })
}

func isKept(d document) bool {
	var object struct {
		Metadata struct{ Annotations map[string]any }
	}
	return json.Unmarshal(d.JSON, &object) == nil && object.Metadata.Annotations["helm.sh/resource-policy"] == "keep"
}
