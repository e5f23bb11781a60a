package deliver

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/shared/cloud/kube"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

var deniedWrite = regexp.MustCompile(`cannot (create|patch|delete) resource`)

// comparison is the applier's dry run of a set, made once.
type comparison struct {
	Delivery
	set applier.Set

	report *applier.Report
	err    error
	// updates holds an applier.Comparison for the ID of each object that differs.
	updates sync.Map
}

func (c *comparison) run(ctx context.Context) {
	if c.report != nil || c.err != nil {
		return
	}
	// A comparison cannot be carried on by the next invocation.
	options := c.Options
	options.Budget, options.HealthTimeout, options.Mask = 0, 0, c.In.Mask
	options.Earlier = c.In.Ahead.Applied()
	options.Compare = func(found applier.Comparison) { c.updates.Store(found.ID, found) }
	var config *rest.Config
	if config, c.err = c.In.KubeConfig(ctx); c.err == nil {
		c.report, c.err = applier.Plan(ctx, config, c.set, options)
	}
}

func (c *comparison) isEarly(found applier.Change) bool {
	return found.Outcome == applier.Deleted &&
		slices.ContainsFunc(c.set.Deletions.PreApply, func(d source.Deletion) bool { return d.File == found.File && d.Line == found.Line })
}

// earlyDeletions leaves it to objects to report what goes wrong.
func (c *comparison) earlyDeletions(ctx context.Context, action *step.Action) error {
	if c.In.Ahead.NewCluster {
		return nil
	}
	if c.run(ctx); c.err == nil {
		for _, found := range c.report.Where(c.isEarly) {
			c.show(found, action)
		}
	}
	return nil
}

// objects takes an API server that does not answer for no error, as that may be what the run is to repair.
func (c *comparison) objects(ctx context.Context, action *step.Action) error {
	if c.In.Ahead.NewCluster {
		for _, object := range c.set.Objects {
			if !object.Ignore {
				change := objectChange(plan.Create, applier.IDOf(object), object.Position)
				change.Incidental = true // Only the server can tell its namespace, and whether it is there already.
				action.Changes = append(action.Changes, change)
			}
		}
		action.Unseen = []string{"the objects are checked once there is an API server"}
	} else if c.run(ctx); c.err != nil {
		action.Unseen, action.Unobserved = []string{fmt.Sprintf("the objects could not be compared: %v", c.err)}, c.err
	} else {
		c.showReport(action)
	}
	if len(action.Unseen) > 0 && c.Options.AllowPruneAll && c.Options.Prune == applier.PruneOn {
		action.Changes = append(action.Changes, plan.Change{
			Action: plan.Delete, Kind: "objects", Name: "that have left the channel", Destructive: true, Reason: "--allow-prune-all consents to any number",
		})
	}
	return ctx.Err()
}

func (c *comparison) showReport(action *step.Action) {
	for i, found := range c.report.Changes {
		// Only an object that has changed gets a dry run, so a caller who may only read has its answer.
		if found.Outcome == applier.Failed && !action.Lifecycle().Writes() && kube.DeniedIn(found.Detail) && deniedWrite.MatchString(found.Detail) {
			c.report.Changes[i].Outcome, c.report.Changes[i].Detail = applier.Updated, ""
		}
		if !c.isEarly(found) {
			c.show(c.report.Changes[i], action)
		}
	}
	if len(action.Problems) > 0 {
		action.Unseen, action.Unobserved = []string{"objects that the API server refuses, and those that wait for them"}, c.report.Err()
	}
	if c.report.Consent != "" {
		action.Warnings = append(action.Warnings, fmt.Sprintf("pruning needs consent, because %s: give it with --allow-prune-all", c.report.Consent))
	}
	action.Warnings = append(action.Warnings, c.report.Warnings...)
}

func (c *comparison) show(found applier.Change, action *step.Action) {
	change := objectChange(plan.Keep, found.ID, source.Position{File: found.File, Line: found.Line})
	change.Reason, change.Destructive = found.Detail, found.Consented
	switch {
	case found.Outcome == applier.Unchanged:
		action.Unchanged++
		return
	case found.Outcome == applier.Failed:
		action.Problems = append(action.Problems, fmt.Sprintf("%s (%s): %s", found.ID, found.Source(), found.Detail))
		return
	case found.Outcome == applier.Created:
		change.Action = plan.Create
	case found.Recreated:
		change.Action = plan.Replace
	case found.Outcome == applier.Updated:
		change.Action = plan.Update
	// What a failure holds back today is pruned by the run that gets past it.
	case found.Outcome == applier.Pruned, found.Prunable && c.Options.Prune == applier.PruneOn && !found.NeedsConsent:
		change.Action, change.Reason = plan.Delete, "pruned, as it has left the channel"
	case found.Outcome == applier.Deleted:
		change.Action, change.Reason = plan.Delete, cmp.Or(found.Detail, "deletions.yaml names it")
	default:
		change.Destructive = false
	}
	action.Changes = append(action.Changes, change)
}

func (c *comparison) addFields(ctx context.Context, action *step.Action) error {
	updates := map[[3]string]applier.Comparison{}
	for _, stored := range c.updates.Range {
		update := stored.(applier.Comparison)
		updates[[3]string{update.Group, update.Kind, update.Path()}] = update
	}
	blind := sync.OnceValue(func() []source.Object { return c.Blind(ctx) })
	for i, change := range action.Changes {
		if update, differs := updates[[3]string{change.Group, change.Kind, change.Name}]; differs && c.Blind != nil {
			action.Changes[i].Fields = c.In.Ahead.Redactor.FieldsAgainst(update, blind())
		} else if differs {
			action.Changes[i].Fields = c.In.Ahead.Redactor.ObjectFields(ctx, update)
		}
	}
	return nil
}

func objectChange(action plan.Action, id applier.ID, at source.Position) plan.Change {
	return plan.Change{Action: action, Group: id.Group, Kind: id.Kind, Name: id.Path(), Source: at.String()}
}
