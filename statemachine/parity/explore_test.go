package parity

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

func goal(workflow workflow.Workflow, state, what string) string {
	return fmt.Sprintf("%s: %q %s", workflow, state, what)
}

// goals lists every branch and catch of the definitions, and for each task a retry and the last retry.
func goals(t *testing.T, definitions map[workflow.Workflow]asl.Definition) []string {
	var all []string
	for workflow, definition := range definitions {
		for _, state := range definition.States {
			for _, target := range branches(state) {
				edge := goal(workflow, state.StateName(), "to "+target)
				if slices.Contains(all, edge) {
					t.Errorf("%s is written twice, and a history cannot tell the two apart", edge)
				}
				all = append(all, edge)
			}
			if task, ok := state.(asl.Task); ok {
				for _, retrier := range task.Retry {
					all = append(all, goal(workflow, task.Name, "retry 1"), goal(workflow, task.Name, fmt.Sprint("retry ", cmp.Or(retrier.MaxAttempts, 3))))
				}
			}
		}
	}
	return all
}

// branches lists a state's targets. A rule about the outcome gives one for each outcome that it names.
func branches(state asl.State) []string {
	choice, ok := state.(asl.Choice)
	if !ok {
		return state.Targets()
	}
	targets := state.Targets()[len(choice.Choices):]
	for _, rule := range choice.Choices {
		alternatives := []asl.Rule{rule}
		if rule.Operator == asl.AnyOf {
			alternatives = rule.Operands
		}
		for _, alternative := range alternatives {
			if alternative.Variable == "$.outcome" {
				targets = append(targets, fmt.Sprint(rule.Next, " on ", alternative.Value))
			} else {
				targets = append(targets, rule.Next)
			}
		}
	}
	return targets
}

// reached lists the goals that a history meets, and with which outcome it entered each state.
func reached(machine workflow.Workflow, history []runner.Event) []string {
	var met []string
	var state string
	var attempts int
	for _, event := range history {
		switch {
		case event.EntersState():
			var payload workflow.Payload
			_ = json.Unmarshal([]byte(event.Data), &payload) // A first input is no payload.
			met = append(met, goal(machine, state, "to "+event.State), goal(machine, state, "to "+event.State+" on "+string(payload.Outcome)))
			state, attempts = event.State, 0
		case event.Type == runner.FunctionScheduled || event.Type == runner.ChildScheduled:
			met = append(met, goal(machine, state, fmt.Sprint("retry ", attempts)))
			attempts++
		}
	}
	return met
}

// trial is a script and the goals that it meets.
type trial struct {
	script
	met []string
}

// explore tries every move at every invocation of each script that has met a new goal.
// try runs one, and says what it met in how many invocations.
func explore(seeds []script, try func(script) (met []string, invocations int)) []trial {
	var trials []trial
	covered := map[string]bool{}
	for queue := seeds; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		met, invocations := try(s)
		slices.Sort(met)
		met = slices.Compact(met)
		trials = append(trials, trial{s, met})
		before := len(covered)
		for _, goal := range met {
			covered[goal] = true
		}
		for at := len(s.answers); len(covered) > before && at < invocations; at++ {
			for _, move := range moves() {
				queue = append(queue, script{s.workflow, s.input, slices.Concat(s.answers, slices.Repeat([]answer{done}, at-len(s.answers)), move)})
			}
		}
	}
	return trials
}

// choose picks few scripts that together meet the goals, since moto is slow. It returns the goals that none meets.
func choose(trials []trial, goals []string) (chosen []script, unmet []string) {
	open := map[string]bool{}
	for _, goal := range goals {
		open[goal] = true
	}
	for {
		var best trial
		for i := range trials {
			trials[i].met = slices.DeleteFunc(trials[i].met, func(goal string) bool { return !open[goal] })
			if len(trials[i].met) > len(best.met) {
				best = trials[i]
			}
		}
		if len(best.met) == 0 {
			return chosen, slices.Sorted(maps.Keys(open))
		}
		chosen = append(chosen, best.script)
		for _, goal := range best.met {
			delete(open, goal)
		}
	}
}
