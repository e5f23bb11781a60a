package applier

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/slipway-dev/slipway/shared/config/source"
)

const (
	pageSize = 500
	// A few lists of our own namespaces cost less than one of every namespace in the cluster.
	mostNamespaceLists = 3

	helmPolicyAnnotation = "helm.sh/resource-policy"
)

// liveObject is all that decisions need to know of an object in the cluster.
type liveObject struct {
	uid             types.UID
	resourceVersion string
	mark, checksum  string
	// ignore, keep, recreate and takeover are the users' annotations.
	ignore, keep, recreate, takeover bool
	helmKeeps, ofEKS                 bool
	terminating, hasOwner            bool
	finalizers                       []string
	tracker                          tracker
	// departure says how it differs from its file in a way that managed fields do not show.
	departure string
	ownership
}

func digest(object metav1.Object) *liveObject {
	annotations := object.GetAnnotations()
	// Nothing checks what people type on a live object, so a doubtful value counts as the safe one.
	ignore, hasIgnore := annotations[source.IgnoreAnnotation]
	prune, hasPrune := annotations[source.PruneAnnotation]
	owners := ownershipOf(object.GetManagedFields())
	return &liveObject{
		uid:             object.GetUID(),
		resourceVersion: object.GetResourceVersion(),
		mark:            annotations[markAnnotation],
		checksum:        annotations[checksumAnnotation],
		ignore:          hasIgnore && !strings.EqualFold(ignore, "false"),
		keep:            hasPrune && !strings.EqualFold(prune, "true"),
		helmKeeps:       strings.EqualFold(strings.TrimSpace(annotations[helmPolicyAnnotation]), "keep"),
		ofEKS:           IsOfEKS(object),
		recreate:        annotations[source.RecreateAnnotation] == "true",
		terminating:     object.GetDeletionTimestamp() != nil,
		hasOwner:        len(object.GetOwnerReferences()) > 0,
		finalizers:      object.GetFinalizers(),
		takeover:        annotations[source.TakeoverAnnotation] == "true",
		tracker:         trackerOf(object, owners.tool),
		ownership:       owners,
	}
}

// observation is what was seen of one object. With neither value nor error, it does not exist.
type observation[T any] struct {
	value *T
	err   error
}

// reader fetches objects, whole or as metadata, and boils each down to a T.
type reader[T any] struct {
	get    func(context.Context, ref) (metav1.Object, error)
	list   func(context.Context, ref, metav1.ListOptions) (runtime.Object, error)
	digest func(metav1.Object) *T
}

func (c *client) metadataReader() reader[liveObject] {
	return reader[liveObject]{
		get: func(ctx context.Context, r ref) (metav1.Object, error) {
			return c.metadataOf(r).Get(ctx, r.Name, metav1.GetOptions{})
		},
		list: func(ctx context.Context, r ref, options metav1.ListOptions) (runtime.Object, error) {
			return c.metadataOf(r).List(ctx, options)
		},
		digest: digest,
	}
}

// observe returns a observation for each ref, from metadata alone.
func (c *client) observe(ctx context.Context, refs ...ref) []observation[liveObject] {
	return c.metadataReader().readAll(ctx, refs)
}

// readAll asks about many objects with a list for each kind.
func (r reader[T]) readAll(ctx context.Context, refs []ref) []observation[T] {
	s := batchRead[T]{reader: r, refs: refs, seen: make([]observation[T], len(refs))}
	concurrently(s.batches(), func(batch []int) { s.read(ctx, batch) })
	return s.seen
}

// batches groups the refs that one list can answer for.
func (s batchRead[T]) batches() (batches [][]int) {
	refs, all := s.refs, make([]int, len(s.refs))
	for i := range all {
		all[i] = i
	}
	for _, kind := range groupBy(all, func(i int) schema.GroupVersionResource { return refs[i].resource }) {
		if namespaces := s.byNamespace(kind); len(namespaces) <= mostNamespaceLists {
			batches = append(batches, namespaces...)
		} else {
			batches = append(batches, kind)
		}
	}
	return batches
}

type batchRead[T any] struct {
	reader[T]
	refs []ref
	seen []observation[T]
}

func (s batchRead[T]) byNamespace(batch []int) [][]int {
	return groupBy(batch, func(i int) string { return s.refs[i].Namespace })
}

// read narrows its question when it is forbidden: from the cluster to each namespace, then to each object.
func (s batchRead[T]) read(ctx context.Context, batch []int) {
	scope := s.refs[batch[0]]
	if len(batch) == 1 {
		object, err := s.get(ctx, scope)
		if s.seen[batch[0]] = (observation[T]{}); err == nil {
			s.seen[batch[0]].value = s.digest(object)
		} else if !apierrors.IsNotFound(err) {
			s.seen[batch[0]].err = err
		}
		return
	}
	narrower := s.byNamespace(batch)
	if len(narrower) > 1 {
		scope.Namespace = ""
	} else {
		narrower = slices.Collect(slices.Chunk(batch, 1))
	}
	wanted := make(map[types.NamespacedName][]int, len(batch))
	for _, i := range batch {
		key := types.NamespacedName{Namespace: s.refs[i].Namespace, Name: s.refs[i].Name}
		wanted[key] = append(wanted[key], i)
	}
	err := s.each(ctx, scope, "", func(object metav1.Object) {
		for _, i := range wanted[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] {
			s.seen[i].value = s.digest(object)
		}
	})
	if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) {
		for _, part := range narrower {
			s.read(ctx, part)
		}
	} else if err != nil {
		for _, i := range batch {
			s.seen[i] = observation[T]{err: err}
		}
	}
}

// each visits the objects of scope's kind and namespace, a page at a time.
func (r reader[T]) each(ctx context.Context, scope ref, selector string, visit func(metav1.Object)) error {
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.list(ctx, scope, options)
	}}
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		object, err := meta.Accessor(item)
		if err == nil {
			visit(object)
		}
		return err
	})
}

// groupBy keeps the order in which keys and values first appear.
func groupBy[T any, K comparable](values []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, value := range values {
		at, ok := index[key(value)]
		if !ok {
			at, groups = len(groups), append(groups, nil)
			index[key(value)] = at
		}
		groups[at] = append(groups[at], value)
	}
	return groups
}
