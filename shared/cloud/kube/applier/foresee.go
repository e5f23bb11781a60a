package applier

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/shared/config/apischema"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// This file judges, in a dry run, the custom resources whose definition the server does not have yet.

const fitsDefinition = "checked against its definition, which comes with this change"

var (
	namespaceResource = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	mutatingWebhooks  = schema.GroupVersionResource{Group: admissionGroup, Version: "v1", Resource: "mutatingwebhookconfigurations"}
)

// foresight is what a dry run knows of Options.Earlier.
type foresight struct {
	objects     map[ID]bool
	definitions map[schema.GroupKind]source.Object
	schemas     apischema.Checker
}

func newForesight(earlier []source.Object) *foresight {
	f := &foresight{objects: map[ID]bool{}, definitions: map[schema.GroupKind]source.Object{}}
	for _, object := range earlier {
		if object.Ignore {
			continue
		}
		f.objects[ID{Group: object.Group(), Kind: object.Kind, Namespace: cmp.Or(object.Namespace, source.DefaultNamespace), Name: object.Name}] = true
		if defined := object.Definition; defined != nil {
			f.definitions[schema.GroupKind{Group: defined.Group, Kind: defined.Kind}] = object
		}
	}
	return f
}

func (f *foresight) has(id ID) bool {
	id.Namespace = cmp.Or(id.Namespace, source.DefaultNamespace)
	return f.objects[id]
}

// comingDefinition returns the definition by which the real run will judge an item, if the server may have another or none.
func (p *pass) comingDefinition(it *item) (source.Object, bool) {
	if definer := p.definers[it.groupKind()]; definer != nil && definer.outcome != Skipped && !definer.object.Ignore {
		return definer.object, !it.known() || definer.decision.outcome == Updated || definer.decision.outcome == Created
	}
	definition, comes := p.ahead.definitions[it.groupKind()]
	return definition, comes
}

// foresee fails those of the prepared items that their coming definition would refuse, or whose namespace is missing.
func (p *pass) foresee(ctx context.Context, items []*item) {
	items = filter(items, func(it *item) bool {
		_, comes := p.comingDefinition(it)
		return comes && (it.outcome == Pending || it.outcome == Created)
	})
	webhooks := sync.OnceValue(func() [][]byte { return p.mutators(ctx) })
	concurrently(items, func(it *item) {
		definition, _ := p.comingDefinition(it)
		update, err := p.comingUpdate(ctx, it)
		if err != nil {
			p.fail(it, err)
			return
		}
		refusals := p.refusals(ctx, it, definition, update)
		switch {
		case len(refusals) == 0:
			it.foreseen = fitsDefinition
		case !slices.ContainsFunc(refusals, func(f apischema.Finding) bool { return !f.Mendable() }) &&
			slices.ContainsFunc(webhooks(), func(webhook []byte) bool { return apischema.MayMutate(webhook, it.object) }):
			it.foreseen = notYetCheckable + "a webhook may make it fit its definition, which comes with this change"
		case update != nil && it.object.Recreate && len(p.refusals(ctx, it, definition, nil)) == 0:
			it.recreated = true
			it.end(Updated, "recreated, since "+p.describe(refusals))
			p.compareWithFile(it, &unstructured.Unstructured{Object: update.Live})
		default:
			it.end(Failed, p.describe(refusals))
		}
		if it.outcome == Created {
			it.detail = it.foreseen
		}
	})
	p.requireNamespaces(ctx, filter(items, func(it *item) bool {
		definition, _ := p.comingDefinition(it)
		return it.foreseen != "" && it.live == nil && definition.Definition.Namespaced
	}))
}

func (p *pass) refusals(ctx context.Context, it *item, definition source.Object, update *apischema.Update) []apischema.Finding {
	return filter(p.ahead.schemas.CheckCustom(ctx, it.object, definition, update), func(f apischema.Finding) bool { return !f.Warning })
}

func (p *pass) describe(refusals []apischema.Finding) string {
	texts := make([]string, len(refusals))
	for i, refusal := range refusals {
		texts[i] = refusal.String()
	}
	return p.sanitize("its definition, which comes with this change, refuses it: " + strings.Join(texts, "; "))
}

// comingUpdate is nil for an object that is new.
func (p *pass) comingUpdate(ctx context.Context, it *item) (*apischema.Update, error) {
	if it.live == nil {
		return nil, nil
	}
	live, err := p.client.whole(it.ref).Get(ctx, it.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var ours map[string]any
	for _, entry := range live.GetManagedFields() {
		if isOurs(entry) && entry.FieldsV1 != nil {
			encoded, _ := entry.FieldsV1.MarshalJSON()
			_ = json.Unmarshal(encoded, &ours)
		}
	}
	return &apischema.Update{Live: live.Object, Merge: func(fields map[string]any) {
		others := runtime.DeepCopyJSON(live.Object)
		delete(others, "metadata")
		keepOthers(fields, others, ours)
	}}, nil
}

// keepOthers adds the live fields that the file lacks and our last apply did not set. A list is the file's alone.
func keepOthers(file, live, ours map[string]any) {
	for key, value := range live {
		owned, isOwned := ours["f:"+key].(map[string]any)
		wanted, isMap := file[key].(map[string]any)
		if present, wasMap := value.(map[string]any); isMap && wasMap && (!isOwned || len(owned) > 0) {
			keepOthers(wanted, present, owned)
		} else if file[key] == nil && !isOwned {
			file[key] = value
		}
	}
}

// mutators returns the mutating webhooks that see this set's custom resources. Its own come too late.
func (p *pass) mutators(ctx context.Context) (configurations [][]byte) {
	for _, object := range p.options.Earlier {
		if object.Kind == "MutatingWebhookConfiguration" {
			configurations = append(configurations, object.JSON)
		}
	}
	if live, err := p.client.dynamic.Resource(mutatingWebhooks).List(ctx, metav1.ListOptions{}); err == nil {
		encoded, _ := live.MarshalJSON()
		configurations = append(configurations, encoded)
	}
	return configurations
}

func (p *pass) requireNamespaces(ctx context.Context, items []*item) {
	var refs []ref
	waiting := map[ID][]*item{}
	for _, it := range items {
		id := ID{Kind: namespaceKind.Kind, Name: cmp.Or(it.Namespace, source.DefaultNamespace)}
		if p.byID[id] != nil || p.ahead.has(id) {
			continue
		}
		if waiting[id] = append(waiting[id], it); len(waiting[id]) == 1 {
			refs = append(refs, ref{ID: id, resource: namespaceResource})
		}
	}
	for i, seen := range p.client.observe(ctx, refs...) {
		for _, it := range waiting[refs[i].ID] {
			if seen.err == nil && seen.value == nil {
				p.fail(it, apierrors.NewNotFound(namespaceResource.GroupResource(), refs[i].Name))
			}
		}
	}
}

// refusedBySchema reports whether an error comes from the definition that the server has now, and not from a webhook or policy.
func refusedBySchema(err error) bool {
	text := err.Error()
	return apierrors.IsInvalid(err) && !strings.Contains(text, "denied") || schemaMismatch.MatchString(text) || droppedVersion.MatchString(text)
}
