package applier

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/slipway-dev/slipway/shared/cloud/kube/health"
)

// watched keeps whole objects up to date, with one watch for each kind or each of a few namespaces.
type watched struct {
	client *client
	seen   map[ID]observation[unstructured.Unstructured]

	// stop ends the watches. Events has a zero event whenever one has ended by itself, or could not begin.
	stop     func()
	watching bool
	events   chan watch.Event
}

func (c *client) wholeReader() reader[unstructured.Unstructured] {
	return reader[unstructured.Unstructured]{
		get: func(ctx context.Context, r ref) (metav1.Object, error) {
			return c.whole(r).Get(ctx, r.Name, metav1.GetOptions{})
		},
		list: func(ctx context.Context, r ref, options metav1.ListOptions) (runtime.Object, error) {
			return c.whole(r).List(ctx, options)
		},
		digest: slim,
	}
}

// slim drops what health does not go by, since thousands of objects may be held.
func slim(object metav1.Object) *unstructured.Unstructured {
	whole := &unstructured.Unstructured{Object: object.(*unstructured.Unstructured).Object}
	entries := slices.DeleteFunc(whole.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return !isOurs(entry) })
	for i := range entries {
		entries[i].FieldsV1 = nil
	}
	whole.SetManagedFields(entries)
	unstructured.RemoveNestedField(whole.Object, "spec", "template")
	unstructured.RemoveNestedField(whole.Object, "spec", "versions")
	return whole
}

func (c *client) observeWhole(ctx context.Context, items []*item) *watched {
	w := &watched{client: c, seen: map[ID]observation[unstructured.Unstructured]{}, stop: func() {}}
	w.read(ctx, items)
	return w
}

func idOf(object *unstructured.Unstructured) ID {
	return ID{Group: object.GroupVersionKind().Group, Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

func refsOf(items []*item) []ref {
	refs := make([]ref, len(items))
	for i, it := range items {
		refs[i] = it.ref
	}
	return refs
}

func (w *watched) read(ctx context.Context, items []*item) {
	for i, seen := range w.client.wholeReader().readAll(ctx, refsOf(items)) {
		w.seen[items[i].ID] = seen
	}
}

// await returns when one of the items has changed, or the time is up.
func (w *watched) await(ctx context.Context, items []*item, limit time.Duration) {
	if !w.watching {
		w.start(ctx, items)
		return
	}
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for broken := false; ; {
		select {
		case event := <-w.events:
			if broken = broken || event.Type == ""; w.take(event) && !broken {
				timer.Reset(0) // Events come in bursts, and those that are here already are taken too.
			}
		case <-timer.C:
			w.watching = !broken
			return
		case <-ctx.Done():
			return
		}
	}
}

func (w *watched) take(event watch.Event) bool {
	object, _ := event.Object.(*unstructured.Unstructured)
	if object == nil {
		return false
	}
	id := idOf(object)
	last, wanted := w.seen[id]
	// A watch may begin before what was read. A Job that is cleaned up keeps its result.
	switch {
	case !wanted || last.value != nil && (object.GetGeneration() < last.value.GetGeneration() || object.GetUID() != last.value.GetUID()):
		return false
	case event.Type == watch.Deleted && !health.Finished(object):
		w.seen[id] = observation[unstructured.Unstructured]{}
	default:
		w.seen[id] = observation[unstructured.Unstructured]{value: slim(object)}
	}
	return true
}

// start reads the items once more after it has asked for the watches, which also serves where those are forbidden.
func (w *watched) start(ctx context.Context, items []*item) {
	w.stop()
	watching, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	events, refs := make(chan watch.Event), refsOf(items)
	w.events, w.watching, w.stop = events, true, func() { cancel(); running.Wait() }
	send := func(event watch.Event) {
		select {
		case events <- event:
		case <-watching.Done():
		}
	}
	for _, batch := range (batchRead[struct{}]{refs: refs}).batches() {
		scope, options := refs[batch[0]], metav1.ListOptions{}
		if len(batch) == 1 {
			options.FieldSelector = "metadata.name=" + scope.Name
		} else if slices.ContainsFunc(batch, func(i int) bool { return refs[i].Namespace != scope.Namespace }) {
			scope.Namespace = ""
		}
		stream, err := w.client.whole(scope).Watch(watching, options)
		running.Go(func() {
			defer send(watch.Event{})
			if err != nil {
				return
			}
			defer stream.Stop()
			for event := range stream.ResultChan() {
				send(event)
			}
		})
	}
	w.read(ctx, items)
}
