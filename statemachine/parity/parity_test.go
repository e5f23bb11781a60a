package parity

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/motostates"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine"
	"github.com/slipway-dev/slipway/statemachine/asl"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

const unknownStep = `{"step":"unknown","waitSeconds":0}`

var seeds = []script{
	{workflow: workflow.Provision, input: `{"cluster":"a"}`},
	{workflow: workflow.Decommission, input: `{"cluster":"a"}`},
	{workflow: workflow.Rollout, input: `{"channel":"a"}`},
	{workflow: workflow.Roll, input: unknownStep},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// committed returns the JSON that is committed and deployed, but for one name. No script can make
// Step Functions refuse a child for a while, so a name that is taken stands in for that.
func committed() (map[workflow.Workflow][]byte, map[workflow.Workflow]asl.Definition) {
	texts, definitions := map[workflow.Workflow][]byte{}, map[workflow.Workflow]asl.Definition{}
	for workflow, definition := range statemachine.Definitions() {
		text := string(must(definition.JSON()))
		texts[workflow] = []byte(strings.ReplaceAll(text, asl.ChildFaults()[0], "StepFunctions.ExecutionAlreadyExistsException"))
		definitions[workflow] = must(asl.Parse(texts[workflow]))
	}
	return texts, definitions
}

// onRunner returns a script's executions by ARN: its own, and its children.
func onRunner(t *testing.T, definitions map[workflow.Workflow]asl.Definition, name string, s script) (histories map[runner.Execution][]runner.Event, invocations int) {
	var p player
	r := must(runner.New(t.Context(), runner.Config{
		Definitions: definitions, Handlers: p.handlers(definitions), Account: motostates.Account, Region: motostates.Region, MaxWait: time.Nanosecond,
	}))
	defer r.Close()
	must(r.Wait(t.Context(), must(r.Start(workflow.Roll, takenName, []byte(unknownStep))).ARN))
	p.load(name, s)
	must(r.Wait(t.Context(), must(r.Start(s.workflow, name, []byte(s.input))).ARN))
	histories = map[runner.Execution][]runner.Event{}
	for _, execution := range r.List() {
		if execution.Name != takenName {
			histories[execution] = must(r.History(execution.ARN))
		}
	}
	return histories, p.played
}

func TestRunnerAndMotoAgreeOnEveryBranchRetryAndCatch(t *testing.T) {
	texts, definitions := committed()
	trials := explore(seeds, func(s script) (met []string, _ int) {
		histories, invocations := onRunner(t, definitions, "trial", s)
		for execution, history := range histories {
			met = append(met, reached(execution.Workflow, history)...)
		}
		return met, invocations
	})
	wanted := goals(t, definitions)
	scripts, unmet := choose(trials, wanted)
	for _, goal := range unmet {
		t.Errorf("no script reaches %s", goal)
	}

	var p player
	moto := motostates.Start(t, texts, p.handlers(definitions))
	moto.Run(t, workflow.Roll, takenName, unknownStep)
	events := 0
	for i, s := range scripts {
		name := fmt.Sprint("script", i)
		p.load(name, s)
		moto.Run(t, s.workflow, name, s.input)
		histories, _ := onRunner(t, definitions, name, s)
		for execution, ours := range histories {
			events += len(ours)
			if diff := cmp.Diff(essence(moto.History(t, execution.ARN)), essence(ours)); diff != "" {
				t.Fatalf("%s, in %s (-moto +runner):\n%s", s, execution.Name, diff)
			}
		}
	}
	t.Logf("%d scripts cover %d branches, retries and catches, in %d equal events", len(scripts), len(wanted), events)
}

// essence keeps each event's type, and the states, payloads and errors that both engines report.
func essence(history []runner.Event) []string {
	var lines []string
	for _, event := range history {
		line := []any{event.Type, event.Error, canonical(event.Cause)}
		switch {
		case event.EntersState(), event.ExitsState():
			line = append(line, event.State, canonical(event.Data))
		case event.Type == runner.FunctionScheduled, event.Type == runner.ExecutionSucceeded:
			line = append(line, event.Function, canonical(event.Data))
		}
		lines = append(lines, fmt.Sprintln(line...))
	}
	return lines
}

// canonical opens JSON inside strings, and drops what differs by nature: a child's dates, and the wording of refusals.
func canonical(value any) any {
	switch value := value.(type) {
	case string:
		var inner map[string]any
		if json.Unmarshal([]byte(value), &inner) == nil {
			return canonical(inner)
		}
		if strings.Contains(value, "ExecutionAlreadyExists") {
			return "ExecutionAlreadyExists"
		}
		if strings.Contains(value, "'States.'") {
			return "a reserved error name"
		}
	case map[string]any:
		kept := map[string]any{}
		for key, item := range value {
			if value["ExecutionArn"] == nil || slices.Contains([]string{"ExecutionArn", "Status", "Input", "Error", "Cause"}, key) {
				kept[key] = canonical(item)
			}
		}
		return kept
	}
	return value
}
