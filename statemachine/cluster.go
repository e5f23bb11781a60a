package statemachine

import (
	"slices"

	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps"
	"github.com/slipway-dev/slipway/statemachine/asl"
)

// opening are the steps that the engine puts before those of either workflow.
var opening = []step.Step{
	{Function: workflow.Begin, States: workflow.States{Task: "Pin and check inputs", Question: "Inputs pinned?", Waiting: "Wait for the last writer"}},
	{Function: workflow.Plan, Optional: workflow.NeedsApproval, States: workflow.States{Task: "Plan and check approval", Question: "Approved?", Waiting: "Wait for stacks to settle"}},
}

// stepsOf lists those that have states of their own.
func stepsOf(name workflow.Workflow) []step.Step {
	return slices.DeleteFunc(slices.Concat(opening, steps.Of[name]), func(s step.Step) bool { return s.Function == "" })
}

func provision() asl.Definition {
	return asl.Definition{
		Comment: `Creates or updates a cluster. Start it with {"cluster": "<id or alias>"}.`,
		States:  underLock(workflow.Provision),
	}
}

func decommission() asl.Definition {
	return asl.Definition{
		Comment: `Destroys a cluster whose lifecycle_status is decommission-requested. Start it with {"cluster": "<id or alias>"}.`,
		States:  underLock(workflow.Decommission),
	}
}
