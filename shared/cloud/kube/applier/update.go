package applier

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

// update makes a live object match its file. It returns the object as it was, even if the change is refused.
func (p *pass) update(ctx context.Context, it *item) (before *unstructured.Unstructured, after *liveObject, err error) {
	t := transfer{ref: it.ref, file: it.fields(), size: it.sizePath(), serves: func(apiVersion string) bool {
		_, served := p.catalog.find(it.groupKind(), apiVersion)
		return served
	}}
	var next *unstructured.Unstructured
	send := func() error {
		if t.live, err = p.client.whole(it.ref).Get(ctx, it.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		if before == nil {
			before = t.live
		}
		t.body = withoutInjected(it.body(p.set.Name, it.decision.omitReplicas), t.live)
		next, err = p.transferAndApply(ctx, it, t)
		return err
	}
	if err = retry.RetryOnConflict(retry.DefaultRetry, send); before == nil {
		return nil, nil, err
	}
	t.rivals = rivalsOf(err, t.body, before)
	// An object from before managed fields shows what kubectl has declared only after an apply.
	untracked := err == nil && !p.report.DryRun && digest(next).tool != ""
	if untracked || len(t.rivals) > 0 && !it.isStorage() && p.tryCreating(ctx, it, before) == nil {
		err = retry.RetryOnConflict(retry.DefaultRetry, send)
	}
	if err != nil {
		return before, nil, err
	}
	it.intact = it.mayAil() && before.Object["spec"] != nil && reflect.DeepEqual(before.Object["spec"], next.Object["spec"])
	if after = digest(next); p.report.DryRun && p.options.Compare != nil {
		p.options.Compare(Comparison{ID: it.ID, Object: it.object, Before: withoutBookkeeping(before.Object), After: withoutBookkeeping(next.Object)})
	}
	return before, after, nil
}

func (p *pass) transferAndApply(ctx context.Context, it *item, t transfer) (*unstructured.Unstructured, error) {
	planned, err := t.plan()
	if err != nil {
		return nil, err
	}
	hollow, emptied := t.hollow(planned)
	if len(emptied) > 0 && !p.report.DryRun && p.tryCreating(ctx, it, t.live) == nil {
		if t.live, err = p.empty(ctx, t, hollow, emptied); err != nil {
			return nil, err
		}
		if planned, err = t.plan(); err != nil {
			return nil, err
		}
	}
	if planned.entries != nil && !p.report.DryRun {
		if err := p.client.patchMetadata(ctx, t.ref, FieldManager, map[string]any{"resourceVersion": t.live.GetResourceVersion(), "managedFields": planned.entries}); err != nil {
			return nil, fmt.Errorf("taking over its fields: %w", err)
		}
	}
	body, err := json.Marshal(t.body)
	if err != nil {
		return nil, err
	}
	next, err := p.client.whole(t.ref).Patch(ctx, t.Name, types.ApplyPatchType, body, p.applyOptions())
	if planned.entries == nil && len(emptied) == 0 || !p.report.DryRun {
		return next, err
	}
	if err == nil {
		keepEmpty(next, hollow, emptied)
	}
	return p.rehearse(ctx, it, t, planned, next, err)
}

// rehearse finishes a dry run, which cannot transfer fields. It removes them from the apply's result itself, and has the server check that.
func (p *pass) rehearse(ctx context.Context, it *item, t transfer, planned transferred, next *unstructured.Unstructured, err error) (*unstructured.Unstructured, error) {
	switch {
	case err == nil:
	case len(immutableFields(err)) > 0, !apierrors.IsInvalid(err) && !droppedVersion.MatchString(err.Error()):
		return nil, err
	case len(t.rivals) == 0 && len(rivalsOf(err, t.body, t.live)) > 0:
		return nil, err
	default:
		// They keep the server from merging at all, so the file by itself must do.
		next = t.live.DeepCopy()
		overlay(next.Object, t.body)
		return withoutPaths(next, planned).DeepCopy(), p.tryCreating(ctx, it, t.live)
	}
	next = withoutPaths(next, planned)
	if replicas, ok := lookup(t.live.Object, t.size); ok && planned.keepsReplicas {
		put(next.Object, t.size, replicas)
	}
	if it.groupKind() == serviceKind {
		// The node ports that the dry run has made up belong to a type that may just have been removed.
		kept := nodePortsOf(childMap(t.live.Object, "spec"), childMap(t.body, "spec"))
		dropNodePorts(childMap(next.Object, "spec"), func(port string) bool { return !kept[port] })
	}
	// Most kinds take an update whatever their controllers have written meanwhile.
	options := metav1.UpdateOptions{FieldManager: FieldManager, DryRun: []string{metav1.DryRunAll}}
	next.SetResourceVersion("")
	checked, err := p.client.whole(t.ref).Update(ctx, next, options)
	if apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.resourceVersion") {
		next.SetResourceVersion(t.live.GetResourceVersion())
		checked, err = p.client.whole(t.ref).Update(ctx, next, options)
	}
	if apierrors.IsForbidden(err) {
		return next, nil // The real run needs no permission to update.
	}
	return checked, err
}

func withoutPaths(object *unstructured.Unstructured, planned transferred) *unstructured.Unstructured {
	for _, path := range planned.removed {
		without(object.Object, path)
	}
	return object
}

// overlay merges maps, and lists only where they are equally long.
func overlay(present, wanted any) any {
	switch wanted := wanted.(type) {
	case map[string]any:
		if fields, ok := present.(map[string]any); ok {
			for key, child := range wanted {
				fields[key] = overlay(fields[key], child)
			}
			return fields
		}
	case []any:
		if items, ok := present.([]any); ok && len(items) == len(wanted) {
			for i := range items {
				items[i] = overlay(items[i], wanted[i])
			}
			return items
		}
	}
	return wanted
}
