package statemachine

import (
	"cmp"

	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Stage is a step as people see it.
type Stage struct {
	// ID is what the step calls itself in a run's timeline.
	ID workflow.Function
	// Name is that of its Task state.
	Name     string
	Optional bool
}

// Stages lists what a workflow does while it holds a cluster's lock, in order. Only a run that ends early cleans up.
func Stages(name workflow.Workflow) (stages []Stage) {
	for _, s := range stepsOf(name) {
		stages = append(stages, Stage{ID: cmp.Or(s.ID, s.Function), Name: s.States.Task, Optional: s.Optional != ""})
	}
	return append(stages, Stage{ID: workflow.Tidy, Name: cleanUp, Optional: true}, Stage{ID: workflow.Finish, Name: recordResult})
}
