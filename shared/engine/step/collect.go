package step

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/cloud/kube"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

// Collector makes a plan of the actions that a run would apply. It calls none of them.
type Collector struct {
	Plan *plan.Plan
	// Refusals are the errors among the plan's problems, and Busy the stacks that could not be compared for now.
	Refusals []error
	Busy     []string

	in      *Inputs
	remarks []plan.Section
}

// Collect has the plan say what the steps would do with these inputs. The run behind them must be one that cannot write.
func Collect(in *Inputs, into *plan.Plan) *Collector {
	in.Ahead.planning = true
	return &Collector{Plan: into, in: in}
}

// Add takes the next step.
func (c *Collector) Add(ctx context.Context, s Step) error {
	for _, stage := range s.Work(c.in).Stages {
		actions, err := c.in.preview(ctx, stage, true)
		if err != nil {
			return fmt.Errorf("planning %s: %w", cmp.Or(stage.Section.Name, string(s.Function)), err)
		}
		c.Show(actions...)
	}
	return nil
}

// Close follows the last step.
func (c *Collector) Close() {
	for _, section := range c.remarks {
		c.Plan.Add(section)
	}
	c.Plan.Later = c.in.Ahead.later
}

// Show puts actions in the plan.
func (c *Collector) Show(actions ...Action) {
	p := c.Plan
	for _, action := range actions {
		if action.Refusal != nil {
			c.Refusals, p.Problems = append(c.Refusals, action.Refusal), append(p.Problems, action.Refusal.Error())
			c.in.Ahead.Refused = true
		}
		if action.Busy != "" {
			c.Busy = append(c.Busy, action.Busy)
		}
		p.Problems, p.Warnings = append(p.Problems, action.Problems...), append(p.Warnings, action.Warnings...)
		p.Add(plan.Section{Name: action.Section.Name, Title: action.Section.Title, Changes: action.Changes, Unchanged: action.Unchanged, Unseen: action.Unseen})
		c.remarks = append(c.remarks, action.Remarks)
	}
	c.in.Ahead.changes = p.Count(plan.Change.Acts)
}

// Actions returns those of several steps, without their details.
func (in *Inputs) Actions(ctx context.Context, steps []Step) ([]Action, error) {
	var stages []Stage
	for _, s := range steps {
		stages = append(stages, s.Work(in).Stages...)
	}
	return in.preview(ctx, Stage{Parts: func(context.Context) ([]Stage, error) { return stages, nil }}, false)
}

// preview returns a stage's actions as they stand once they have been governed: what a run would not apply has its changes kept.
func (in *Inputs) preview(ctx context.Context, stage Stage, explain bool) (actions []Action, err error) {
	switch skipped, kept := in.skips(stage); {
	case skipped && kept != "":
		action := Keeping(stage.Subject, kept)
		action.Section = stage.Section
		return One(action, nil)
	case skipped:
		return nil, nil
	case stage.Parts != nil:
		actions, err = in.previewParts(ctx, stage, explain)
	default:
		actions, err = in.actionsOf(ctx, stage)
		for i := 0; i < len(actions) && err == nil; i++ {
			err = in.previewAction(ctx, stage, &actions[i], explain)
		}
	}
	switch {
	case err == nil:
		return actions, nil
	case in.Excuses(ctx, err, stage.Tasks...):
		return nil, nil
	case in.lifecycleOf(stage) == lifecycle.WarnIfInsufficientAccess && kube.IsDenied(err):
		return []Action{{Warnings: []string{fmt.Sprintf("%s cannot be synced, for want of access: %v", stage.Tasks[0], err)}}}, nil
	case fault.ReasonOf(err) == "" || fault.IsTransient(err):
		return nil, err
	default:
		// A run would fail here, and a person needs to know what else it would do.
		return []Action{{Refusal: err}}, nil
	}
}

func (in *Inputs) previewParts(ctx context.Context, stage Stage, explain bool) ([]Action, error) {
	parts, err := stage.Parts(ctx)
	if err != nil {
		return nil, err
	}
	atOnce, actions := 1, make([][]Action, len(parts))
	if stage.Parallel {
		atOnce = parallelParts
	}
	err = parallel.Each(atOnce, parts, func(i int, part Stage) (err error) {
		part.Section = cmp.Or(part.Section, stage.Section)
		actions[i], err = in.preview(ctx, part, explain)
		return err
	})
	return slices.Concat(actions...), err
}

func (in *Inputs) previewAction(ctx context.Context, stage Stage, action *Action, explain bool) error {
	v := in.govern(ctx, stage, action)
	if v.err != nil && (fault.ReasonOf(v.err) == "" || fault.IsTransient(v.err)) {
		return v.err
	}
	// A lifecycle that only compares has had its comparison.
	if action.Compare != nil && action.mode.Writes() && (v.admitted || v.kept != "") {
		if err := action.Compare(ctx, action); err != nil {
			return err
		}
	}
	if action.Refusal = v.err; !v.admitted {
		action.keep(v)
		return nil
	}
	if !in.opensAt(action.Disrupts).IsZero() {
		action.Warnings = append(action.Warnings, fmt.Sprintf("%s starts only in the maintenance window %s", action.Disrupts.What, in.Settings.Roll.Window))
	}
	if action.Explain == nil || !explain {
		return nil
	}
	return action.Explain(ctx, action)
}

// keep turns the changes that a run would not make into ones that are shown as kept.
func (a *Action) keep(v verdict) {
	a.Changes = slices.DeleteFunc(a.Changes, func(c plan.Change) bool { return v.kept == "" || !c.Acts() || c.Incidental })
	for i := range a.Changes {
		change := &a.Changes[i]
		change.Reason = strings.TrimSuffix(fmt.Sprintf("%s, so it does not %s this: %s", v.kept, change.Action, change.Reason), ": ")
		change.Action, change.Destructive, change.Parts = plan.Keep, false, nil
	}
	if a.Warnings, a.Busy = nil, ""; v.warning != "" {
		a.Warnings = []string{v.warning}
	}
	if !v.heeded {
		a.Unchanged, a.Unseen, a.Problems = 0, nil, nil
	}
}
