package addons

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/engine/deliver"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// planRemoval is of an add-on that has objects. It needs nothing but the record.
func (r *release) planRemoval(ctx context.Context, change plan.Change) (step.Action, error) {
	r.hideGenerated()
	var changes []plan.Change
	if r.record.Operation != remove {
		r.record.Operation, r.record.Revision, r.record.Attempt, r.record.Due = remove, r.record.Revision+1, 0, nil
		if r.record.Applied {
			r.record.Due = eventsOf(r.record.Farewell, remove)
		}
		r.record.Hooked, changes = r.record.Hooked || len(r.record.Due) > 0, []plan.Change{change}
	}
	var warnings []string
	if event := r.record.Failed; r.in.Options.AllowPruneAll && slices.Contains(r.record.Due, event) {
		r.record.Due, warnings = without(r.record.Due, event), []string{fmt.Sprintf("add-on %s is removed without its %s hooks, which have failed", r.name, event)}
	}
	d, err := r.delivery(ctx)
	d.Options.Retire = true
	_, action := d.Actions(applier.Set{Name: setOf(r.name)})
	action.Changes, action.Warnings = append(changes, r.hookChanges(r.record.Farewell)...), warnings
	action.Apply = r.named(func(ctx context.Context, w step.Writers) (progress.Result, error) { return r.uninstall(ctx, w, d) })
	return action, err
}

func (r *release) uninstall(ctx context.Context, w step.Writers, d deliver.Delivery) (progress.Result, error) {
	if result, err := r.inOrder(ctx, w, r.save, r.deleteSpent, r.bidFarewell(remove.before())); err != nil || !result.Done {
		return result, err
	}
	pruned, report, err := r.deliver(ctx, w, d, applier.Set{Name: setOf(r.name)})
	// An operator stays while a definition with its finalizers waits for consent, and then the add-on has not left.
	if err != nil || !pruned.Done || slices.ContainsFunc(report.Changes, func(c applier.Change) bool { return c.Prunable && !c.NeedsConsent }) {
		return pruned, err
	}
	if result, err := r.inOrder(ctx, w, r.bidFarewell(remove.after()), r.deleteHooks, r.dropHelmHistory); err != nil || !result.Done {
		return result, err
	}
	r.record.Farewell, r.record.Hooked = nil, false
	// What waits for consent is looked at by each later run. What is marked to be kept is let go.
	if report.Consent == "" {
		r.record = record{Operation: removed, Release: r.record.Release, Revision: r.record.Revision, Generated: r.record.Generated}
	}
	if r.record.Operation != removed || len(r.record.Generated.Secrets()) > 0 {
		_, err := r.save(ctx, w)
		return pruned, err
	}
	api, err := w.Kube(ctx)
	if err == nil {
		err = r.stored.delete(ctx, api, r.name)
	}
	return pruned, err
}

// bidFarewell runs an event's hooks. The chart is gone and cannot be mended, so a failure needs another way out.
func (r *release) bidFarewell(event string) task {
	return func(ctx context.Context, w step.Writers) (progress.Result, error) {
		result, err := r.runHooks(r.record.Farewell, event)(ctx, w)
		if err == nil || ctx.Err() != nil || kube.Classify(err).Kind == fault.KindTransient {
			return result, err
		}
		r.record.Failed = event
		_, _ = r.save(ctx, w) // The next try gets here again.
		return result, fmt.Errorf("%w; a run with --allow-prune-all goes on without these hooks", err)
	}
}

// deleteHooks removes those that no policy has deleted.
func (r *release) deleteHooks(ctx context.Context, w step.Writers) (progress.Result, error) {
	if !r.record.Hooked {
		return step.Done, nil
	}
	d := r.hookDelivery(&r.note.Hooks)
	d.Options.Prune, d.Options.Retire = applier.PruneOn, true
	result, _, err := r.deliver(ctx, w, d, applier.Set{Name: r.hookSet()})
	return step.Quiet(result, err)
}
