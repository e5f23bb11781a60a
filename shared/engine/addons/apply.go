package addons

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/engine/deliver"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// apply stores the record first, so that no generated value is ever in use and not kept.
func (i *installation) apply(ctx context.Context, w step.Writers) (progress.Result, error) {
	o := i.record.Operation
	return i.inOrder(ctx, w,
		i.noteAdoption, i.save, i.createNamespace, i.deleteSpent,
		i.applyDefinitions, i.runHooks(i.hooks, renewal), i.runHooks(i.hooks, o.before()),
		i.applyForHooks, i.runHooks(i.hooks, o.after()),
		i.applyObjects)
}

// inTurn holds an add-on back while one that it needs is deferred, and notes how it ends.
func (i *installation) inTurn(apply task) task {
	return func(ctx context.Context, w step.Writers) (result progress.Result, err error) {
		// Without nodes nothing can be healthy, and the nodes may need all of these add-ons.
		result, i.deferred = step.Done, i.turn != BeforeNodes && slices.ContainsFunc(i.addon.Needs, i.in.State().Addons.IsDeferred)
		if !i.deferred {
			if result, err = apply(ctx, w); err != nil || !result.Done {
				return result, err
			}
		}
		var renewAt time.Time
		if i.out != nil {
			renewAt = i.out.Generated.RenewAt
		}
		return result, remember(ctx, i.in, w, func(known *state.Addons) {
			known.Defer(i.name, i.deferred)
			known.Renew(i.name, renewAt)
		})
	}
}

// deferrable reports whether later steps of the run may cure the ailment, and it is not worth waiting here any longer.
func (i *installation) deferrable(ailment applier.Ailment, notes *deliver.Notes) bool {
	launch := i.in.State().Launch != nil
	if i.turn == BeforeNodes {
		return launch || ailment.Unplaced
	}
	if !launch && (!ailment.Unplaced || len(i.in.Cluster.KarpenterPools()) == 0) {
		return false
	}
	// The manifests may rely on this add-on's hooks, or on those that wait for it. So nodes that are still joining get some time.
	holdsUp := len(i.record.Due) > 0 || slices.ContainsFunc(i.declared, func(a render.Addon) bool { return a.Enabled && slices.Contains(a.Needs, i.name) })
	return ailment.Stuck || ailment.Unplaced && !holdsUp || notes.Clock.Waited() >= i.in.Settings.Manifests.HealthTimeout/2
}

func (i *installation) createNamespace(ctx context.Context, w step.Writers) (progress.Result, error) {
	if !i.lacksNamespace {
		return step.Done, nil
	}
	api, err := w.Kube(ctx)
	if err == nil {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: i.addon.Namespace}}
		_, err = api.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{FieldManager: applier.FieldManager})
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return progress.Result{}, fmt.Errorf("creating namespace %s: %w", i.addon.Namespace, err)
	}
	return step.Done, nil
}

// applyDefinitions lets the hooks that come before the objects use the kinds in crds/.
func (i *installation) applyDefinitions(ctx context.Context, w step.Writers) (progress.Result, error) {
	set := i.set()
	if set.Objects = set.Objects[:len(set.Objects)-len(i.out.Objects)]; len(set.Objects) == 0 || !slices.Contains(i.record.Due, i.record.Operation.before()) {
		return step.Done, nil
	}
	return i.applyEarly(ctx, w, set)
}

// applyForHooks does not wait for health, as Helm does not: the workloads may need what the hooks after them do.
func (i *installation) applyForHooks(ctx context.Context, w step.Writers) (progress.Result, error) {
	if !slices.Contains(i.record.Due, i.record.Operation.after()) {
		return step.Done, nil
	}
	return i.applyEarly(ctx, w, i.set())
}

func (i *installation) applyEarly(ctx context.Context, w step.Writers, set applier.Set) (progress.Result, error) {
	d, err := i.delivery(ctx)
	if err != nil {
		return progress.Result{}, err
	}
	d.Options.Prune, d.Options.Defer, d.Judged = applier.PruneOff, func(applier.Ailment) bool { return true }, nil
	result, _, err := i.deliver(ctx, w, d, set)
	return result, err
}

func (i *installation) applyObjects(ctx context.Context, w step.Writers) (progress.Result, error) {
	d, err := i.delivery(ctx)
	if err != nil {
		return progress.Result{}, err
	}
	result, report, err := i.deliver(ctx, w, d, i.set())
	if applied := report.Set != "" && len(report.With(applier.Pending))+len(report.With(applier.Failed)) == 0 && (err == nil || len(report.Unhealthy) > 0); applied {
		i.record.Applied, i.record.Settled = true, true
		if _, err := i.inOrder(ctx, w, i.retireHelm); err != nil {
			return progress.Result{}, err
		}
		if _, err := i.save(ctx, w); err != nil {
			return progress.Result{}, err
		}
	}
	return result, err
}
