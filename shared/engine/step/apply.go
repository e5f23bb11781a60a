package step

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

// carryOut plans a stage, and applies the actions that are admitted. It judges them all before it applies any.
func (e *execution) carryOut(ctx context.Context, stage Stage) (progress.Result, error) {
	actions, err := e.in.actionsOf(ctx, stage)
	if err != nil {
		whole := Action{Instances: stage.Instances, mode: e.in.lifecycleOf(stage)}
		if len(stage.Tasks) == 1 {
			whole.Task = stage.Tasks[0]
		}
		return Done, e.unlessForgiven(ctx, err, whole)
	}
	var admitted []Action
	var said, left []string
	for _, action := range actions {
		v := e.in.govern(ctx, stage, &action)
		if v.heeded {
			v.err = cmp.Or(v.err, action.Unobserved)
		}
		if err := e.unlessForgiven(ctx, v.err, action); err != nil {
			return progress.Result{}, err
		}
		if v.warning != "" {
			e.in.Warn(ctx, "%s", v.warning)
		}
		if v.admitted && v.err == nil {
			admitted = append(admitted, action)
		} else if action.Task != "" {
			left = append(left, action.name())
		}
	}

	overall := Done
	for _, batch := range batches(stage, admitted) {
		result, err := e.apply(ctx, stage, batch)
		if err != nil {
			result, err = Done, e.unlessForgiven(ctx, err, batch...)
		}
		if err != nil || !result.Done {
			return result, err
		}
		overall.Moving = overall.Moving || result.Moving || slices.ContainsFunc(batch, Action.Acts)
		if result.Reason != "" {
			said = append(said, e.in.Mask(result.Reason))
		}
	}
	e.note(func(n *notes) { n.Worked, n.Said, n.Left = true, append(n.Said, said...), append(n.Left, left...) })
	return overall, nil
}

// batches are applied one after the other.
func batches(stage Stage, admitted []Action) [][]Action {
	size := 1
	if stage.Together != nil {
		size = max(len(admitted), 1)
	}
	return slices.Collect(slices.Chunk(admitted, size))
}

func (e *execution) apply(ctx context.Context, stage Stage, batch []Action) (result progress.Result, err error) {
	for _, action := range batch {
		for _, warning := range action.Warnings {
			e.in.Warn(ctx, "%s", warning)
		}
		if result, err := e.clearance(ctx, action.Disrupts); err != nil || !result.Done {
			return result, err
		}
	}
	writers := e.writers
	if !slices.ContainsFunc(batch, Action.Acts) {
		writers.Clients = e.in.Clients
		writers.Table = e.writers.Table
	}
	switch {
	case stage.Together != nil:
		return stage.Together(ctx, writers, batch)
	case batch[0].Apply != nil:
		return batch[0].Apply(ctx, writers)
	default:
		return Done, nil
	}
}

// clearance is done if a disruption may begin now. Outside the maintenance window it suspends the run, and a pause that has only just come holds too.
func (e *execution) clearance(ctx context.Context, disruption Disruption) (progress.Result, error) {
	if disruption.What == "" {
		return Done, nil
	}
	if opens := e.in.opensAt(disruption); !opens.IsZero() {
		return progress.Result{}, run.OutsideWindow(disruption.What+" waits", e.in.Settings.Roll.Window, opens)
	}
	if ending, err := e.in.run.Ending(ctx); err != nil || ending {
		return progress.Wait("%s is not begun, as the run is ending", disruption.What), err
	}
	return Done, nil
}

// unlessForgiven makes a warning of a denial, if the lifecycle of each action allows that.
func (e *execution) unlessForgiven(ctx context.Context, err error, actions ...Action) error {
	if !kube.IsDenied(err) || slices.ContainsFunc(actions, func(a Action) bool { return a.mode != lifecycle.WarnIfInsufficientAccess }) {
		return err
	}
	name := actions[0].name()
	if len(actions) > 1 {
		name = string(actions[0].Task)
	}
	e.in.Warn(ctx, "%s was not synced, for want of access: %v", name, err)
	e.note(func(n *notes) { n.Worked, n.Left = true, append(n.Left, name+" (for want of access)") })
	return nil
}
