package statemachine

import (
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
)

// rollout keeps all its progress in the table. So an execution can end at any time, when the rollout is
// paused or its history is filling up, and another carries on.
func rollout() asl.Definition {
	const admit, again, wait, end = "Admit and watch clusters", "More to do?", "Wait for clusters or the soak", "Finished or handed over"
	return asl.Definition{
		Comment: `Takes a channel's new snapshot to its clusters, wave by wave. It starts by itself; {"channel": "<name>"} restarts one that was stopped.`,
		States: []asl.State{
			task(admit, asl.Invoke(workflow.AdvanceRollout).With(asl.Object{"execution.$": "$$.Execution.Id", "state.$": "$"}), again),
			asl.Choice{Name: again, Choices: []asl.Rule{asl.Equals(outcome, workflow.Wait).Then(wait)}, Default: end},
			asl.Wait{Name: wait, SecondsPath: "$.waitSeconds", Next: admit},
			asl.Succeed{Name: end},
		},
	}
}
