package addons

import (
	"context"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/engine/deliver"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// release is one add-on in one cluster, for the length of an invocation.
type release struct {
	*Addons
	name   string
	note   *note
	record record
	stored stored
	// mayDefer is nil where nothing later could help. Deferred says that a delivery has ended without a verdict.
	mayDefer func(applier.Ailment, *deliver.Notes) bool
	deferred bool
}

func (w *Addons) release(name string, note *note) *release {
	return &release{Addons: w, name: name, note: note}
}

// task is a part of an action. It is safe to repeat.
type task func(context.Context, step.Writers) (progress.Result, error)

// inOrder goes through tasks up to the first that waits, fails or is deferred.
func (r *release) inOrder(ctx context.Context, w step.Writers, tasks ...task) (result progress.Result, err error) {
	for _, task := range tasks {
		if result, err = task(ctx, w); err != nil || !result.Done || r.deferred {
			break
		}
	}
	return result, err
}

// named puts the add-on's name before all that an action says.
func (r *release) named(apply task) task {
	return func(ctx context.Context, w step.Writers) (progress.Result, error) {
		result, err := apply(ctx, w)
		if result.Reason != "" {
			result.Reason = fmt.Sprintf("add-on %s: %s", r.name, result.Reason)
		}
		if err != nil {
			err = fmt.Errorf("add-on %s: %w", r.name, err)
		}
		return result, err
	}
}

func (r *release) save(ctx context.Context, w step.Writers) (progress.Result, error) {
	api, err := w.Kube(ctx)
	if err == nil {
		err = r.stored.save(ctx, api, r.name, r.record)
	}
	return step.Done, err
}

func (r *release) hideGenerated() {
	for _, value := range r.record.Generated.Secrets() {
		r.in.Hide(value)
	}
}

// delivery is of the add-on's own set.
func (r *release) delivery(ctx context.Context) (deliver.Delivery, error) {
	options, err := deliver.OptionsOfRun(ctx, r.in)
	options.Order, options.Prune, options.Elsewhere = nil, deliver.PruneMode(r.in.Settings.Manifests.AddonPrune), Elsewhere(ctx, r.in, r.name)
	return r.watched(deliver.Delivery{In: r.in, Options: options, Notes: &r.note.Objects}), err
}

// watched lets a delivery be deferred, and notes whether it was.
func (r *release) watched(d deliver.Delivery) deliver.Delivery {
	if notes := d.Notes; r.mayDefer != nil {
		d.Options.Defer = func(ailment applier.Ailment) bool { return r.mayDefer(ailment, notes) }
	}
	d.Judged = func(_ context.Context, _ step.Writers, deferred bool) error {
		r.deferred = deferred
		return nil
	}
	return d
}

// deliver applies a set within what is left of the invocation, and returns the applier's report too.
func (r *release) deliver(ctx context.Context, w step.Writers, d deliver.Delivery, set applier.Set) (result progress.Result, report *applier.Report, err error) {
	report = &applier.Report{}
	d.Options.Budget, d.Reported = max(time.Until(r.until), leastBudget), func(found *applier.Report) { report = found }
	result, err = d.Sync(ctx, w, set)
	return result, report, err
}
