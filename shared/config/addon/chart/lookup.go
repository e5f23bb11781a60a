package chart

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// view is the cluster as lookup shows it to one run.
type view struct {
	// objects stand in for the cluster's. Nil is one that does not exist.
	objects map[identity][]byte
	// rewrite changes the texts in what is found.
	rewrite func(string) string
	// complete is set if lookup finds none of the release's own objects, so that the chart generates all that it can.
	complete bool
}

// asNew hides the objects, as they were before the release was installed.
func asNew(own []identity) view {
	v := view{objects: map[identity][]byte{}, complete: true}
	for _, id := range own {
		v.objects[id] = nil
	}
	return v
}

// asApplied shows the objects as the API server will have stored them.
func asApplied(documents []document, namespace string) view {
	v := view{objects: map[identity][]byte{}}
	for _, d := range documents {
		id := identify(d.Object, namespace)
		if v.objects[id] = d.JSON; d.Kind != "Secret" {
			continue
		}
		var fields map[string]any
		_ = json.Unmarshal(d.JSON, &fields) // Package source has encoded it.
		if plain, _ := fields["stringData"].(map[string]any); plain != nil {
			data, _ := fields["data"].(map[string]any)
			mapTexts(plain, func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) })
			for key, value := range data {
				plain[key] = cmp.Or(plain[key], value)
			}
			fields["data"] = plain
			delete(fields, "stringData")
			v.objects[id], _ = json.Marshal(fields)
		}
	}
	return v
}

type question struct{ apiVersion, kind, namespace, name string }

// lookup asks the cluster each question once, so that all the runs of a render see the same.
func (r *rendering) lookup(v view, asked map[identity]bool) Lookup {
	return func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		id := identity{kind, cmp.Or(namespace, r.in.Namespace), name}
		text, shown := v.objects[id]
		if slices.Contains(r.hidden, id.String()) {
			text = nil
		} else if !shown {
			var err error
			if text, err = r.ask(ctx, question{apiVersion, kind, namespace, name}); err != nil {
				return nil, err
			}
		}
		asked[id] = text != nil
		found := map[string]any{}
		if text == nil {
			return found, nil
		}
		// Each call gets its own copy, which the template may change.
		err := utiljson.Unmarshal(text, &found)
		if v.rewrite != nil {
			mapTexts(found, v.rewrite)
		}
		return found, err
	}
}

func (r *rendering) ask(ctx context.Context, q question) ([]byte, error) {
	text, known := r.answers[q]
	if known || r.in.Lookup == nil {
		return text, nil
	}
	if len(r.answers) >= maxLookups {
		return nil, spoken(fmt.Sprintf("the chart looks up more than %d objects: look for a runaway range", maxLookups))
	}
	found, err := r.in.Lookup(ctx, q.apiVersion, q.kind, q.namespace, q.name)
	if err == nil && len(found) > 0 {
		text, err = json.Marshal(found)
	}
	if err != nil {
		return nil, outsideError{fmt.Errorf("looking up %s %s for the chart: %w", q.kind, strings.Trim(q.namespace+"/"+q.name, "/"), err)}
	}
	r.answers[q] = text
	return text, nil
}

// own returns the run's objects that it has also looked up, and whether it found any.
func (r *run) own(namespace string) (own []identity, found bool) {
	for _, d := range r.documents {
		id := identify(d.Object, namespace)
		if exists, asked := r.asked[id]; asked {
			own, found = append(own, id), found || exists
		}
	}
	return own, found
}
