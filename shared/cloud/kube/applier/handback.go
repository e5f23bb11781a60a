package applier

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Handback is what one call of HandBack has done.
type Handback struct {
	// Left counts the objects for which there was no time.
	Left int
	// TooLarge lists those that kubectl's annotation does not fit, so that client-side apply cannot manage them.
	TooLarge []ID
}

var markPaths = fieldpath.NewSet(
	fieldpath.MakePathOrDie("metadata", "annotations", markAnnotation),
	fieldpath.MakePathOrDie("metadata", "annotations", checksumAnnotation),
)

// HandBack leaves a set's objects as client-side kubectl apply would have: its annotation lists the fields that were applied,
// its manager owns them, and the marks and the inventory are gone. Only metadata changes, so no pod restarts.
// It goes by the cluster alone, and so is right also after a run that failed half way. Of the options it reads Budget and InventoryNamespace.
func HandBack(ctx context.Context, config *rest.Config, set string, options Options) (done Handback, err error) {
	_, err = run(ctx, config, Set{Name: set}, options, false, func(p *pass, ctx context.Context) error {
		done, err = p.handBack(ctx)
		return err
	})
	return done, err
}

func (p *pass) handBack(ctx context.Context) (done Handback, _ error) {
	var refs, marked []ref
	for _, entry := range p.inventory.sorted() {
		if kind, served := p.catalog.find(entry.groupKind(), ""); served {
			refs = append(refs, kind.ref(entry.Namespace, entry.Name))
		} else if p.catalog.broken[entry.Group] {
			return done, fmt.Errorf("handing back %s: its API group does not answer", entry.ID)
		}
	}
	var failures []error
	for i, seen := range p.client.observe(ctx, refs...) {
		if failures = append(failures, seen.err); seen.value != nil && setOf(refs[i].ID, seen.value) == p.set.Name {
			marked = append(marked, refs[i])
		}
	}
	var mu sync.Mutex
	concurrently(marked, func(r ref) {
		var fits bool
		var err error
		inTime := p.mayWrite(ctx)
		if inTime {
			fits, err = p.client.handBack(ctx, r)
		}
		mu.Lock()
		defer mu.Unlock()
		switch {
		case !inTime:
			done.Left++
		case err != nil && !apierrors.IsNotFound(err):
			failures = append(failures, fmt.Errorf("handing back %s: %w", r.ID, err))
		case err == nil && !fits:
			done.TooLarge = append(done.TooLarge, r.ID)
		}
	})
	if err := errors.Join(failures...); err != nil || done.Left > 0 || p.inventory.resourceVersion == "" {
		return done, err
	}
	if err := p.client.metadataOf(p.inventory.ref).Delete(ctx, p.inventory.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return done, fmt.Errorf("deleting the inventory, %s: %w", p.inventory.ID, err)
	}
	return done, nil
}

func (c *client) handBack(ctx context.Context, r ref) (fits bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := c.asApplied(ctx, r)
		if err != nil {
			return err
		}
		var patch map[string]any
		if patch, fits, err = handBackPatch(r.ID, object); err == nil {
			err = c.patchMetadata(ctx, r, clientSideManager, patch)
		}
		return err
	})
	return fits, err
}

// asApplied reads the object in the API version that our field paths belong to.
func (c *client) asApplied(ctx context.Context, r ref) (*unstructured.Unstructured, error) {
	object, err := c.whole(r).Get(ctx, r.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	entries := object.GetManagedFields()
	at := slices.IndexFunc(entries, isOurs)
	if at < 0 || entries[at].APIVersion == object.GetAPIVersion() {
		return object, nil
	}
	version, _ := schema.ParseGroupVersion(entries[at].APIVersion) // The server has checked it.
	r.resource.Version = version.Version
	if older, err := c.whole(r).Get(ctx, r.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return older, err
	}
	return object, nil
}

func handBackPatch(id ID, object *unstructured.Unstructured) (metadata map[string]any, fits bool, _ error) {
	owned, others, entries := fieldpath.NewSet(), fieldpath.NewSet(), []metav1.ManagedFieldsEntry{}
	for _, entry := range object.GetManagedFields() {
		if isOurs(entry) || entry.Manager == clientSideManager && entry.APIVersion == object.GetAPIVersion() {
			owned = owned.Union(fieldsOf(entry))
		} else {
			entries, others = append(entries, entry), others.Union(fieldsOf(entry))
		}
	}
	owned = owned.Difference(markPaths).Difference(fieldpath.NewSet(lastAppliedPath))
	text, err := json.Marshal(appliedPart(id, object, owned, others))
	if err != nil {
		return nil, false, err
	}
	changes := map[string]any{markAnnotation: nil, checksumAnnotation: nil}
	annotations := map[string]string{}
	maps.Copy(annotations, object.GetAnnotations())
	annotations[lastApplied] = string(text) + "\n"
	if fits = apivalidation.ValidateAnnotationsSize(annotations) == nil; fits {
		changes[lastApplied] = annotations[lastApplied]
		owned.Insert(lastAppliedPath)
	}
	kubectl := metav1.ManagedFieldsEntry{
		Manager: clientSideManager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: object.GetAPIVersion(), Time: &metav1.Time{Time: time.Now()},
	}
	err = setFields(&kubectl, owned)
	return map[string]any{"resourceVersion": object.GetResourceVersion(), "annotations": changes, "managedFields": append(entries, kubectl)}, fits, err
}

// appliedPart is the file that kubectl would remember, had it applied the owned fields.
func appliedPart(id ID, object *unstructured.Unstructured, owned, others *fieldpath.Set) map[string]any {
	part, _ := extract(object.Object, owned, others).(map[string]any)
	// A file may have these keys under stringData. kubectl would then remove all of data, and others' keys with it.
	if data, _ := object.Object["data"].(map[string]any); id.groupKind() == secretKind && len(childMap(part, "data")) < len(data) {
		delete(part, "data")
	}
	part["apiVersion"], part["kind"] = object.GetAPIVersion(), object.GetKind()
	metadata := childMap(part, "metadata")
	// kubectl always remembers this map. Without it in the file, it would remove everyone's annotations.
	childMap(metadata, "annotations")
	if metadata["name"] = id.Name; id.Namespace != "" {
		metadata["namespace"] = id.Namespace
	}
	return part
}

// extract copies the owned parts of a map or list.
func extract(whole any, owned, others *fieldpath.Set) any {
	// A member is taken whole only if nobody owns anything below it: a controller may have filled what the file left empty.
	part := func(step fieldpath.PathElement, child any) (any, bool) {
		ours, theirs := owned.WithPrefix(step), others.WithPrefix(step)
		if ours.Empty() && theirs.Empty() {
			return child, owned.Members.Has(step)
		}
		return extract(child, ours, theirs), !ours.Empty() || owned.Members.Has(step)
	}
	switch whole := whole.(type) {
	case map[string]any:
		fields := map[string]any{}
		for name, child := range whole {
			if value, ok := part(fieldpath.PathElement{FieldName: &name}, child); ok {
				fields[name] = value
			}
		}
		return fields
	case []any:
		items := []any{}
		steps := slices.Concat(slices.Collect(owned.Children.All()), slices.Collect(owned.Members.All()))
		for _, child := range whole {
			if at := slices.IndexFunc(steps, func(step fieldpath.PathElement) bool { return selects(step, child) }); at >= 0 {
				value, _ := part(steps[at], child)
				items = append(items, value)
			}
		}
		return items
	default:
		return whole
	}
}
