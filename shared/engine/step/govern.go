package step

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// This file has the rules that a plan and a run apply alike.

// verdict is what becomes of an action.
type verdict struct {
	// admitted says that a run applies it. Otherwise kept says why its changes stay undone, or is empty if they are not worth showing.
	admitted bool
	kept     string
	// heeded says that a run needs to have observed all that the action is about.
	heeded  bool
	warning string
	err     error
}

// lifecycleOf is Sync for a stage that has no one task.
func (in *Inputs) lifecycleOf(stage Stage) lifecycle.Lifecycle {
	if len(stage.Tasks) != 1 {
		return lifecycle.Sync
	}
	return in.Policy.Strictest(stage.Tasks[0], stage.Instances)
}

// skips reports whether a stage is not even planned. A teardown compares nothing, and says what it keeps.
func (in *Inputs) skips(stage Stage) (skipped bool, kept string) {
	switch mode := in.lifecycleOf(stage); {
	case in.Workflow == workflow.Decommission && !mode.Writes():
		return true, fmt.Sprintf("%s is %s", stage.Tasks[0], mode)
	case len(stage.Instances) > 0:
		return mode == lifecycle.Ignore, ""
	default:
		return stage.Within == lifecycle.Ignore || len(stage.Tasks) > 0 && in.Policy.Ignores(stage.Tasks...), ""
	}
}

// Excuses reports whether err is a missing prerequisite of tasks that would at most have warned. It then warns.
func (in *Inputs) Excuses(ctx context.Context, err error, tasks ...lifecycle.Task) bool {
	if fault.ReasonOf(err) != lifecycle.ReasonMissing || len(tasks) == 0 || in.Policy.Any(lifecycle.Lifecycle.Insists, tasks...) {
		return false
	}
	if !in.Policy.Ignores(tasks...) {
		in.Warn(ctx, "not everything could be compared: %v", err)
	}
	return true
}

// actionsOf plans a stage, and fills in what its actions leave to it.
func (in *Inputs) actionsOf(ctx context.Context, stage Stage) ([]Action, error) {
	actions, err := stage.Plan(ctx)
	for i := range actions {
		action := &actions[i]
		if action.Task == "" && len(stage.Tasks) == 1 {
			action.Task = stage.Tasks[0]
		}
		if action.Instances == nil {
			action.Instances = stage.Instances
		}
		action.Section, action.mode = cmp.Or(action.Section, stage.Section), lifecycle.Sync
		if action.Task != "" {
			action.mode = in.Policy.Strictest(action.Task, action.Instances)
		}
	}
	return actions, err
}

// govern passes an action through its lifecycle, and the run's wish to leave nodes alone.
func (in *Inputs) govern(ctx context.Context, stage Stage, action *Action) verdict {
	const replacesNone = "this run replaces no nodes"
	spared := func(pool string) bool { return !in.run.MayReplace() || !in.Policy.Of(lifecycle.Roll, pool).Writes() }
	switch {
	case action.mode == lifecycle.Ignore:
		return verdict{}
	case action.Task == lifecycle.Roll && !in.run.MayReplace():
		return verdict{kept: replacesNone}
	case !action.mode.Writes():
		return in.judge(ctx, action)
	case stage.Within != "" && !stage.Within.Writes():
		return verdict{}
	case action.Refusal == nil && slices.ContainsFunc(action.Disrupts.Pools, spared):
		return verdict{kept: replacesNone, warning: action.Disrupts.What + " is left to a later run, as " + replacesNone}
	default:
		return verdict{admitted: true, heeded: true, err: action.Refusal}
	}
}

// judge is for a lifecycle that only compares. What would refuse a write does not matter to it.
func (in *Inputs) judge(ctx context.Context, action *Action) (v verdict) {
	v.heeded = true
	if action.Compare != nil {
		v.err = action.Compare(ctx, action)
	}
	if v.err != nil || action.Unobserved != nil {
		return v
	}
	if action.mode != lifecycle.Required {
		v.kept = fmt.Sprintf("%s is %s", action.Task, action.mode)
	}
	found := action.finding()
	if action.Finding != nil {
		found, v.err = action.Finding(ctx)
	}
	if v.err == nil {
		v.warning, v.err = action.mode.Judge(action.Task, found)
	}
	return v
}

func (a *Action) finding() lifecycle.Finding {
	var missing, differing []string
	for _, change := range a.Changes {
		switch name := change.Kind + " " + change.Name; {
		case !change.Acts() || change.Incidental:
		case change.Action == plan.Create:
			missing = append(missing, name)
		case change.Reason != "":
			differing = append(differing, fmt.Sprintf("%s %s (%s)", change.Action, name, change.Reason))
		default:
			differing = append(differing, fmt.Sprintf("%s %s", change.Action, name))
		}
	}
	if len(differing) == 0 {
		return lifecycle.Finding{Missing: progress.Names(missing)}
	}
	for _, name := range missing {
		differing = append(differing, "create "+name)
	}
	return lifecycle.Finding{Differs: "a run would " + progress.Names(differing)}
}

// name is such as node-pools/general.
func (a *Action) name() string {
	if len(a.Instances) == 1 {
		return string(a.Task) + "/" + a.Instances[0]
	}
	return string(a.Task)
}

// opensAt is when the maintenance window lets a disruption begin, or zero if it may now.
func (in *Inputs) opensAt(disruption Disruption) time.Time {
	if window, now := in.Settings.Roll.Window, time.Now(); disruption.What != "" && !window.Open(now) {
		return window.Next(now)
	}
	return time.Time{}
}
