package statemachine

import (
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps"
	"github.com/slipway-dev/slipway/statemachine/asl"
)

// roll repeats one of the steps that drain nodes. The step answers "more" well before this
// execution's history is full, and the parent then starts another.
func roll() asl.Definition {
	const wait, which, again, back = "Wait", "Which step?", "Again?", "Back to the parent"
	choice := asl.Choice{Name: which, Default: "Unknown step"}
	var tasks []asl.State
	for _, s := range steps.Provision {
		if s.Long {
			choice.Choices = append(choice.Choices, asl.Equals("$.step", s.Function).Then(s.States.Task))
			tasks = append(tasks, task(s.States.Task, asl.Invoke(s.Function), again))
		}
	}
	states := append([]asl.State{asl.Wait{Name: wait, SecondsPath: "$.waitSeconds", Next: which}, choice}, tasks...)
	return asl.Definition{
		Comment: "Holds the loops that can last for days. Only the provision workflow starts it.",
		States: append(states,
			asl.Choice{Name: again, Choices: []asl.Rule{asl.Equals(outcome, workflow.Wait).Then(wait)}, Default: back},
			asl.Succeed{Name: back},
			asl.Fail{Name: "Unknown step", Error: "Slipway.Invalid", Cause: "Start the provision workflow instead of this one."},
		),
	}
}
