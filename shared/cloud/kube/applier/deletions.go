package applier

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/shared/config/source"
)

// target is an object that an entry of deletions.yaml names or selects.
type target struct {
	ref
	entry source.Deletion
	live  *liveObject
}

func (t target) change(outcome Outcome, detail string) Change {
	return Change{ID: t.ID, File: t.entry.File, Line: t.entry.Line, Outcome: outcome, Detail: detail}
}

// runDeletions reads before it deletes, so entries that have done their work cost no write.
// It works in order, and stops at the first failure.
func (p *pass) runDeletions(ctx context.Context, entries []source.Deletion, beforeApply bool) error {
	if !beforeApply && slices.ContainsFunc(entries, func(entry source.Deletion) bool {
		_, known := p.catalog.match(entry.Kind)
		return !known
	}) {
		if err := p.rediscover(ctx); err != nil {
			return err
		}
	}
	targets, ok := p.findTargets(ctx, entries, beforeApply)
	if !ok {
		return ctx.Err()
	}
	for _, t := range targets {
		if p.removed[t.ID] {
			continue
		}
		change := p.delete(ctx, t, beforeApply)
		if change.Outcome != "" {
			p.report.Changes = append(p.report.Changes, change)
		}
		if change.Outcome == Failed || change.Outcome == Pending {
			break
		}
	}
	return ctx.Err()
}

// findTargets reports the entries that it cannot look up, and returns false if one has failed.
func (p *pass) findTargets(ctx context.Context, entries []source.Deletion, beforeApply bool) ([]target, bool) {
	var targets []target
	var named []ref
	ok := true
	refuse := func(t target, detail string, retryable bool) {
		change := t.change(Failed, detail)
		change.Retryable, ok = retryable, false
		p.report.Changes = append(p.report.Changes, change)
	}
	for _, entry := range entries {
		kind, known := p.catalog.match(entry.Kind)
		t := target{ref: kind.ref(entry.Namespace, entry.Name), entry: entry}
		switch {
		case !known && p.defines(entry.Kind):
			// Nothing of a kind can exist before its definition does.
		case !known:
			t.ID = ID{Kind: entry.Kind, Namespace: entry.Namespace, Name: entry.Name + entry.Selector}
			refuse(t, "the cluster does not know this kind, so the deletion cannot be carried out: "+p.catalog.hint(entry.Kind), len(p.catalog.broken) > 0 && !beforeApply)
		case entry.Name == "":
			selected, err := p.selectTargets(ctx, kind, entry)
			if targets = append(targets, selected...); err != nil {
				t.Name = entry.Selector
				refuse(t, p.sanitize(err.Error()), mayPass(err))
			}
		case kind.namespaced && entry.Namespace == "":
			p.report.Changes = append(p.report.Changes, t.change(Skipped, "this deletion matches nothing without a namespace: add one"))
		case outside(p.options.Namespaces, t.ID) != "":
			p.report.Changes = append(p.report.Changes, t.change(Skipped, outside(p.options.Namespaces, t.ID)))
		default:
			targets, named = append(targets, t), append(named, t.ref)
		}
	}
	seen := p.client.observe(ctx, named...)
	for i := range targets {
		if t := &targets[i]; t.entry.Name != "" {
			if t.live = seen[0].value; seen[0].err != nil {
				refuse(*t, p.sanitize(seen[0].err.Error()), mayPass(seen[0].err))
			}
			seen = seen[1:]
		}
	}
	return targets, ok
}

func (p *pass) defines(name string) bool {
	for kind, definer := range p.definers {
		entry := served{resource: schema.GroupVersionResource{Group: kind.Group, Resource: definer.object.Definition.Plural}, kind: kind.Kind}
		if entry.goesBy(name) {
			return true
		}
	}
	return false
}

func (p *pass) selectTargets(ctx context.Context, kind served, entry source.Deletion) ([]target, error) {
	namespaces := []string{entry.Namespace}
	if kind.namespaced && entry.Namespace == "" && len(p.options.Namespaces) > 0 {
		namespaces = p.options.Namespaces
	}
	var targets []target
	for _, namespace := range namespaces {
		err := p.client.metadataReader().each(ctx, kind.ref(namespace, ""), entry.Selector, func(object metav1.Object) {
			if live := digest(object); entry.HasOwner == nil || *entry.HasOwner == live.hasOwner {
				targets = append(targets, target{kind.ref(object.GetNamespace(), object.GetName()), entry, live})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// delete returns no outcome when there is nothing to do or to tell.
func (p *pass) delete(ctx context.Context, t target, beforeApply bool) Change {
	it := p.byID[t.ID]
	switch excluded := outside(p.options.Namespaces, t.ID); {
	case t.live == nil:
		if it == nil || !beforeApply {
			p.inventory.forget(t.ID)
		}
		return Change{}
	case t.live.terminating, t.ID == p.inventory.ID:
		return Change{}
	case excluded != "":
		return t.change(Skipped, excluded)
	case t.live.ignore:
		return t.change(Skipped, ignoredLive)
	case it != nil && it.object.Ignore:
		return t.change(Skipped, ignoredFile)
	case beforeApply && it != nil && t.live.checksum == it.checksum:
		// The entry made way for this very version. Deleting it again would undo that on every run.
		return Change{}
	case p.report.DryRun:
		p.removed[t.ID] = true
		return t.change(Deleted, "")
	case !p.mayWrite(ctx):
		return t.change(Pending, "")
	}
	if err := p.client.deleteTarget(ctx, t); err != nil && !apierrors.IsNotFound(err) {
		change := t.change(Failed, "deleting it: "+p.sanitize(err.Error()))
		change.Retryable = mayPass(err)
		p.dropDeadWebhooks(ctx, err.Error())
		return change
	}
	p.removed[t.ID] = true
	if _, listed := p.inventory.records[t.ID]; listed && p.client.observe(ctx, t.ref)[0] == (observation[liveObject]{}) {
		p.inventory.forget(t.ID)
	}
	return t.change(Deleted, "")
}

func (c *client) deleteTarget(ctx context.Context, t target) error {
	if t.groupKind() == namespaceKind {
		// Clusters built from CLM's channel refuse to delete a namespace without these.
		err := c.patchMetadata(ctx, t.ref, FieldManager, map[string]any{"uid": t.live.uid, "annotations": map[string]string{
			"zalando.org/delete-date": time.Now().UTC().Format(time.DateOnly), "zalando.org/delete-namespace": t.Name,
		}})
		if err != nil {
			return fmt.Errorf("annotating the namespace: %w", err)
		}
	}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &t.live.uid}, GracePeriodSeconds: t.entry.GracePeriodSeconds}
	if policy := t.entry.PropagationPolicy; policy != "" {
		options.PropagationPolicy = new(metav1.DeletionPropagation(policy))
	}
	err := c.metadataOf(t.ref).Delete(ctx, t.Name, options)
	if apierrors.IsConflict(err) {
		return nil // The object is gone, and a namesake is not the one that was found.
	}
	return err
}

// doomedBy finds the post_apply entry that would delete an item as soon as it was applied.
func (p *pass) doomedBy(it *item) (source.Deletion, bool) {
	for _, entry := range p.set.Deletions.PostApply {
		if entry.Name != "" && entry.Name != it.Name {
			continue
		}
		anywhere := it.Namespace == "" || (entry.Name == "" && entry.Namespace == "")
		if (!anywhere && entry.Namespace != it.Namespace) || !it.known() {
			continue
		}
		if kind, ok := p.catalog.match(entry.Kind); !ok || kind.ref("", "").groupKind() != it.groupKind() {
			continue
		}
		object := unstructured.Unstructured{Object: it.fields()}
		selector, err := labels.Parse(entry.Selector)
		ownersFit := entry.HasOwner == nil || *entry.HasOwner == (len(object.GetOwnerReferences()) > 0)
		if err == nil && ownersFit && selector.Matches(labels.Set(object.GetLabels())) {
			return entry, true
		}
	}
	return source.Deletion{}, false
}
