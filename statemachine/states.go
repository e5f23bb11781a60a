// Package statemachine defines the workflows. Their main lines are the lists in package steps.
package statemachine

//go:generate go run ./generate

import (
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
)

// Definitions returns every workflow.
func Definitions() map[workflow.Workflow]asl.Definition {
	return map[workflow.Workflow]asl.Definition{
		workflow.Provision:    provision(),
		workflow.Decommission: decommission(),
		workflow.Roll:         roll(),
		workflow.Rollout:      rollout(),
	}
}

const (
	outcome asl.Path = "$.outcome"
	caught  asl.Path = "$.error"
)

// The states that both top workflows share.
const (
	lockCluster  = "Lock cluster"
	makePlan     = "Make a plan"
	cleanUp      = "Tidy up"
	recordResult = "Record result"
	nothingToDo  = "Nothing to do"
)

// retries ride out some minutes of trouble. A failure after that is retried by the sweep, in a new run.
func retries() []asl.Retrier {
	return []asl.Retrier{{
		ErrorEquals:     append([]string{string(fault.KindTransient)}, asl.LambdaFaults()...),
		IntervalSeconds: 3,
		BackoffRate:     2.5,
		MaxDelaySeconds: 120,
		MaxAttempts:     7,
		JitterStrategy:  asl.FullJitter,
	}}
}

func task(name string, call asl.Call, next string, catchers ...asl.Catcher) asl.Task {
	return asl.Task{Name: name, Call: call, Retry: retries(), Catch: catchers, Next: next}
}

func onFailure() asl.Catcher {
	return asl.Catcher{ErrorEquals: []string{asl.ErrAll}, ResultPath: caught, Next: cleanUp}
}

// whenDone leads from a step straight to the next that the run needs, so that a skipped one costs no transition.
func whenDone(following []step.Step) (rules []asl.Rule) {
	done := asl.Equals(outcome, workflow.Done)
	for _, s := range following {
		if s.Optional == "" {
			return append(rules, done.Then(s.States.Task))
		}
		rules = append(rules, asl.And(done, asl.IsTrue(asl.Path("$.needs."+s.Optional))).Then(s.States.Task))
	}
	return append(rules, done.Then(recordResult))
}

func statesOf(s step.Step, following []step.Step) []asl.State {
	again := asl.Equals(outcome, workflow.Wait)
	var waiting asl.State = asl.Wait{Name: s.States.Waiting, SecondsPath: "$.waitSeconds", Next: s.States.Task}
	if s.Long {
		// The first call is the parent's own, so that a cluster with nothing to replace starts no child.
		again = asl.Or(again, asl.Equals(outcome, workflow.More))
		child := task(s.States.Waiting, asl.StartAndWait(workflow.Roll, "$.child"), s.States.Question, onFailure())
		child.Retry[0].ErrorEquals = asl.ChildFaults()
		waiting = child
	}
	return []asl.State{
		task(s.States.Task, asl.Invoke(s.Function), s.States.Question, onFailure()),
		asl.Choice{Name: s.States.Question, Default: cleanUp, Choices: append(whenDone(following),
			again.Then(s.States.Waiting),
			asl.Equals(outcome, workflow.Yield).Then(recordResult),
		)},
		waiting,
	}
}

// underLock puts steps between taking the cluster's lock and giving it back.
func underLock(machine workflow.Workflow) []asl.State {
	steps := stepsOf(machine)
	begin := asl.Invoke(workflow.Begin).With(asl.Object{"workflow": machine, "execution.$": "$$.Execution.Id", "input.$": "$"})
	states := []asl.State{
		// No Catch: a refusal here has changed nothing, and is the execution's own error.
		task(lockCluster, begin, "Locked?"),
		asl.Choice{Name: "Locked?", Default: nothingToDo, Choices: []asl.Rule{
			asl.Equals(outcome, workflow.Done).Then(steps[0].States.Task),
			asl.Equals(outcome, workflow.Stop).Then(cleanUp),
			asl.Equals(outcome, workflow.Preview).Then(makePlan),
		}},
	}
	states = append(states, planning(machine)...)
	for i, s := range steps {
		states = append(states, statesOf(s, steps[i+1:])...)
	}
	return append(states, ending()...)
}

// planning is all that follows for an execution that takes no lock. Only that of a provisioning has change sets or drift detections to wait for.
func planning(machine workflow.Workflow) []asl.State {
	const again, wait, planned = "Plan complete?", "Wait for CloudFormation", "Planned"
	call := asl.Invoke(workflow.Plan).With(asl.Object{"workflow": machine, "execution.$": "$$.Execution.Id", "input.$": "$$.Execution.Input", "state.$": "$"})
	if machine != workflow.Provision {
		return []asl.State{task(makePlan, call, planned), asl.Succeed{Name: planned}}
	}
	return []asl.State{
		task(makePlan, call, again),
		asl.Choice{Name: again, Choices: []asl.Rule{asl.Equals(outcome, workflow.Wait).Then(wait)}, Default: planned},
		asl.Wait{Name: wait, SecondsPath: "$.waitSeconds", Next: makePlan},
		asl.Succeed{Name: planned},
	}
}

func ending() []asl.State {
	// A failure to clean up must not hide the first error, nor keep the lock. The sweep tries again later.
	goOn := asl.Catcher{ErrorEquals: []string{asl.ErrAll}, ResultPath: asl.Discard, Next: recordResult}
	return []asl.State{
		task(cleanUp, asl.Invoke(workflow.Tidy), "Tidy?", goOn),
		asl.Choice{Name: "Tidy?", Choices: []asl.Rule{asl.Equals(outcome, workflow.Wait).Then("Wait to tidy")}, Default: recordResult},
		asl.Wait{Name: "Wait to tidy", SecondsPath: "$.waitSeconds", Next: cleanUp},
		task(recordResult, asl.Invoke(workflow.Finish), "Result?"),
		asl.Choice{Name: "Result?", Default: "Stopped early", Choices: []asl.Rule{
			asl.Present(caught).Then("Failed"),
			asl.Equals(outcome, workflow.Done).Then("Finished"),
		}},
		asl.Succeed{Name: "Finished"},
		asl.Succeed{Name: "Stopped early"},
		asl.Succeed{Name: nothingToDo},
		asl.Fail{Name: "Failed", ErrorPath: "$.error.Error", CausePath: "$.error.Cause"},
	}
}
