// Package deliver turns a set of Kubernetes objects into actions. The applier's dry run and its real run are one code, so it is asked for both.
package deliver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// Delivery takes a set to the cluster, over as many short invocations as it needs.
type Delivery struct {
	In *step.Inputs
	// The waits in Options are those of the whole delivery, and its Budget is that of one invocation.
	Options applier.Options
	Notes   *Notes
	// Judged, if set, is told whether the delivery has ended without a verdict on health.
	Judged func(ctx context.Context, w step.Writers, deferred bool) error
	// Reported, if set, is given the applier's report of each call.
	Reported func(*applier.Report)
	// Blind, if set, gives the objects as they come out with no secret, for a set that is not made of the channel's templates.
	Blind func(context.Context) []source.Object
}

// Notes are what the cluster cannot tell.
type Notes struct {
	// Clock runs from when the delivery last got further than Settled, which counts objects and, below them, updated pods.
	Clock   progress.Clock `json:"clock,omitzero"`
	Settled int            `json:"settled,omitempty"`
	// Unwell runs from the first call that had nothing left but to wait for health.
	Unwell time.Time `json:"unwell,omitzero"`
	// Counts add up the outcomes over all invocations.
	Counts map[applier.Outcome]int `json:"counts,omitempty"`
}

// Summary counts what became of the objects.
func (n *Notes) Summary() string {
	if n.Counts == nil {
		return ""
	}
	return applier.Summarise(n.Counts)
}

// Actions returns the deletions that precede the apply, and the apply with all that follows it. A caller may have work between the two.
func (d Delivery) Actions(set applier.Set) (deleteBefore, apply step.Action) {
	comparison := &comparison{Delivery: d, set: set}
	if early := set.Deletions.PreApply; len(early) > 0 {
		deleteBefore.Compare = comparison.earlyDeletions
		deleteBefore.Apply = func(ctx context.Context, w step.Writers) (progress.Result, error) {
			early := d
			early.Judged = nil
			return early.call(ctx, w, applier.DeleteBefore, set)
		}
	}
	apply.Compare, apply.Explain = comparison.objects, comparison.addFields
	apply.Apply = func(ctx context.Context, w step.Writers) (progress.Result, error) {
		rest := set
		rest.Deletions.PreApply = nil
		return d.Sync(ctx, w, rest)
	}
	return deleteBefore, apply
}

// Sync is for the Apply of an action that lists the set's changes itself.
func (d Delivery) Sync(ctx context.Context, w step.Writers, set applier.Set) (progress.Result, error) {
	var report *applier.Report
	result, err := d.call(ctx, w, func(ctx context.Context, config *rest.Config, set applier.Set, options applier.Options) (_ *applier.Report, err error) {
		report, err = applier.Sync(ctx, config, set, options)
		return report, err
	}, set)
	if err == nil && result.Done && len(report.Deferred) == 0 {
		err = d.noteUnpruned(ctx, w, report)
	}
	if report != nil && (err != nil || result.Done) {
		d.noteUnhealthy(ctx, w, report, err != nil)
	}
	return result, err
}

type applierCall func(context.Context, *rest.Config, applier.Set, applier.Options) (*applier.Report, error)

func (d Delivery) call(ctx context.Context, w step.Writers, call applierCall, set applier.Set) (progress.Result, error) {
	config, err := w.KubeConfig(ctx)
	if err != nil {
		return progress.Result{}, err
	}
	// Longer waits are left to the workflow. A HealthTimeout of zero would skip the check.
	options, share := d.Options, min(max(d.Options.Budget/3, time.Nanosecond), progress.Patience)
	options.RetryFor, options.HealthTimeout = min(options.RetryFor, share), min(options.HealthTimeout, share)
	began := time.Now().UTC()
	if d.Notes.rest() > 0 {
		options.HealthTimeout = min(options.HealthTimeout, Glance)
	}
	options.Mask, options.Say = d.In.Mask, func(text string) { w.Say(ctx, text) }
	d.Notes.Clock.Waited()
	earlier := d.Notes.Counts[applier.Created] + d.Notes.Counts[applier.Updated]
	report, err := call(ctx, config, set, options)
	if d.Reported != nil {
		d.Reported(report)
	}
	if d.record(ctx, report); err != nil {
		return progress.Result{}, err
	}
	result, err := d.judge(report)
	if result.Done || result.Moving || len(report.Unhealthy) == 0 || len(report.With(applier.Failed)) > 0 {
		d.Notes.Unwell = time.Time{}
	} else {
		d.Notes.Unwell = cmp.Or(d.Notes.Unwell, began)
		result.After = d.Notes.rest()
	}
	if result.Done {
		d.Notes.Clock, d.Notes.Settled = progress.Clock{}, 0
		d.Notes.Counts[applier.Unchanged] = max(len(report.With(applier.Unchanged))-earlier, 0)
		d.Notes.Counts[applier.Skipped] = len(report.With(applier.Skipped))
		if result.Reason = remarkOn(report); result.Reason != "" {
			d.In.Warn(ctx, "%s", result.Reason)
		}
		if len(report.AlreadyUnhealthy) > 0 && len(report.Deferred) == 0 {
			d.In.Warn(ctx, "%s not healthy, and not changed by this run: %s", progress.Count(len(report.AlreadyUnhealthy), "object"), applier.Describe(report.AlreadyUnhealthy))
		}
		if d.Judged != nil {
			err = d.Judged(ctx, w, len(report.Deferred) > 0)
		}
	}
	return result, err
}

func (d Delivery) record(ctx context.Context, report *applier.Report) {
	log := zerolog.Ctx(ctx)
	if d.Notes.Counts == nil {
		d.Notes.Counts = map[applier.Outcome]int{}
	}
	for _, change := range report.Changes {
		switch change.Outcome {
		case applier.Unchanged, applier.Pending:
			continue
		case applier.Created, applier.Updated, applier.Pruned, applier.Deleted:
			d.Notes.Counts[change.Outcome]++
		case applier.Skipped, applier.Failed:
		}
		log.Info().Stringer("object", change.ID).Str("file", change.Source()).Str("detail", change.Detail).Msg(string(change.Outcome))
	}
	for _, warning := range report.Warnings {
		log.Warn().Msg(warning)
	}
}

// judge turns a report into done, a wait within its deadline, or a failure.
func (d Delivery) judge(report *applier.Report) (progress.Result, error) {
	problem, notes := report.Err(), d.Notes
	if problem == nil {
		return step.Done, nil
	}
	// Only getting further than before restarts the clock, so an object that keeps changing cannot hold it.
	counts := report.Counts()
	settled := counts[applier.Unchanged] + counts[applier.Created] + counts[applier.Updated] + notes.Counts[applier.Pruned] + notes.Counts[applier.Deleted]
	// So a rollout of many pods may take longer than the deadline, as long as it moves.
	const perObject = 1 << 20
	settled = (2*settled - len(report.Unhealthy)) * perObject
	for _, ailment := range report.Unhealthy {
		settled += ailment.Updated
	}
	advanced, limit := settled > notes.Settled, d.Options.RetryFor
	if advanced {
		notes.Settled = settled
		notes.Clock.Restart()
	}
	failed := report.With(applier.Failed)
	switch {
	case counts[applier.Pending] > 0 && advanced:
		return progress.Moving("%s to go", progress.Count(counts[applier.Pending], "object")), nil
	case slices.ContainsFunc(failed, func(c applier.Change) bool { return !c.Retryable }),
		slices.ContainsFunc(report.Unhealthy, func(a applier.Ailment) bool { return a.Final }):
		return progress.Result{}, problem
	case len(failed) == 0 && len(report.Unhealthy) > 0:
		limit = d.Options.HealthTimeout
	}
	return notes.Clock.Limit(limit, fault.ReasonOf(problem), progress.Wait("%v", problem))
}

// remarkOn says what was left unpruned, and how to have it pruned.
func remarkOn(report *applier.Report) string {
	if len(report.Deferred) > 0 {
		return ""
	}
	if report.Consent != "" {
		return fmt.Sprintf(`pruning needs consent, because %s; to give it, start a run with "allowPruneAll": true in its input, or with --allow-prune-all`, report.Consent)
	}
	if left := report.Where(func(c applier.Change) bool { return c.Prunable }); len(left) > 0 {
		return fmt.Sprintf("%s left the channel, which slipway_prune: on would delete: %s", progress.Count(len(left), "object"), applier.Names(left))
	}
	return ""
}
