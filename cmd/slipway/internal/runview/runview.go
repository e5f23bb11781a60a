// Package runview words what a cluster is doing, and lays a run over its workflow, for the terminal and the console alike.
package runview

import (
	"slices"

	"github.com/slipway-dev/slipway/shared/engine/history"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine"
)

// The outcomes of steps that a run has not reached.
const (
	Pending    history.Outcome = "pending"
	NotReached history.Outcome = "not-reached"
)

// Step is a stage of the workflow, with what the run did there.
type Step struct {
	history.Step
	Name     string `json:"name"`
	Optional bool   `json:"optional,omitempty"`
}

// Steps returns every stage of the run's workflow, in order.
func Steps(run history.Run) []Step {
	stages := statemachine.Stages(run.Workflow)
	for _, step := range run.Steps {
		// The deployment may be of a later release than this program.
		if !slices.ContainsFunc(stages, func(stage statemachine.Stage) bool { return stage.ID == step.ID }) {
			stages = slices.Insert(stages, len(stages)-2, statemachine.Stage{ID: step.ID, Name: string(step.ID)})
		}
	}
	unreached := NotReached
	switch {
	case run.Outcome == history.Succeeded && !run.CleanUpOnly:
		unreached = history.Skipped
	case run.Outcome == history.Running && !run.CleanUpOnly && visit(run, workflow.Tidy) < 0:
		unreached = Pending
	}
	steps := make([]Step, len(stages))
	for i, stage := range slices.Backward(stages) {
		steps[i] = Step{Step: history.Step{ID: stage.ID, Outcome: unreached}, Name: stage.Name, Optional: stage.Optional}
		switch at := visit(run, stage.ID); {
		case at >= 0:
			steps[i].Step = run.Steps[at]
			if stage.ID != workflow.Tidy {
				unreached = history.Skipped
			}
		case stage.ID == workflow.Finish && run.Outcome == history.Running:
			steps[i].Outcome = Pending
		case stage.ID == workflow.Finish:
			steps[i].Outcome = history.Succeeded
		}
	}
	return steps
}

func visit(run history.Run, id workflow.Function) int {
	return slices.IndexFunc(run.Steps, func(step history.Step) bool { return step.ID == id })
}

// Current names the step that a run is at, or last was at before it cleaned up.
func Current(run history.Run) string {
	name := ""
	for _, step := range Steps(run) {
		if !step.Began.IsZero() && (step.ID != workflow.Tidy || run.Outcome == history.Running) {
			name = step.Name
		}
	}
	return name
}
