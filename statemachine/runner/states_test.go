package runner_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

func TestDataFlowsThroughAState(t *testing.T) {
	const input = `{"a":{"b":12345678901234567890},"s":"<&>"}`
	for name, c := range map[string]struct {
		state         asl.State
		output, error string
	}{
		"numbers and text stay as they are": {state: asl.Task{Name: "A", Call: call, End: true}, output: input},
		"the filters apply in order": {
			state: asl.Task{Name: "A", End: true, InputPath: "$.a", ResultPath: "$.r.s", Call: asl.Call{
				Resource: call.Resource, Parameters: asl.Object{"p.$": "$.b"}, ResultSelector: asl.Object{"q.$": "$.p"}, OutputPath: "$.r",
			}},
			output: `{"s":{"q":12345678901234567890}}`,
		},
		"a null ResultPath keeps the input": {state: asl.Pass{Name: "A", Result: 1, ResultPath: asl.Discard, End: true}, output: input},
		"a null InputPath gives an object":  {state: asl.Pass{Name: "A", InputPath: asl.Discard, End: true}, output: `{}`},
		"the input can go inside itself":    {state: asl.Pass{Name: "A", InputPath: "$.a", ResultPath: "$.a.b", OutputPath: "$.a", End: true}, output: `{"b":{"b":12345678901234567890}}`},
		"templates read the context": {
			state:  asl.Pass{Name: "A", Parameters: asl.Object{"l": []any{1, asl.Object{"id.$": "$$.Execution.Id"}}, "state.$": "$$.State.Name"}, End: true},
			output: `{"l":[1,{"id":"arn:aws:states:local:000000000000:execution:slipway-provision:run"}],"state":"A"}`,
		},
		"a missing field ends the execution": {state: asl.Pass{Name: "A", Parameters: asl.Object{"x.$": "$.s.x"}, End: true}, error: asl.ErrRuntime},
		"a result cannot go into a string":   {state: asl.Pass{Name: "A", ResultPath: "$.s.x", End: true}, error: asl.ErrResultPath},
		"Fail takes its error from a path":   {state: asl.Fail{Name: "A", ErrorPath: "$.s"}, error: "<&>"},
		"Fail may not raise a reserved name": {state: asl.Fail{Name: "A", Error: asl.ErrTaskFailed}, error: asl.ErrRuntime},
		"Fail takes only a string":           {state: asl.Fail{Name: "A", Error: "X", CausePath: "$.a"}, error: asl.ErrRuntime},
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := execute(t, configure(echo, c.state), input)
			expect(t, "output", got.Output, c.output)
			expect(t, "error", got.Error, c.error)
		})
	}
}

func TestChoice(t *testing.T) {
	number := func(operator asl.Operator) asl.Rule { return asl.Rule{Operator: operator, Variable: "$.v", Value: 2.0} }
	values := []string{`{"v":1}`, `{"v":2.0}`, `{"v":3}`, `{"v":"2"}`, `{"v":true}`, `{"v":{}}`, `{"v":null}`, `{}`}
	// A letter for each value: yes, no, or a runtime error.
	for name, c := range map[string]struct {
		rule asl.Rule
		want string
	}{
		"equal":          {number(asl.NumericEquals), "nynnnnnE"},
		"less":           {number(asl.NumericLessThan), "ynnnnnnE"},
		"at most":        {number(asl.NumericLessThanEquals), "yynnnnnE"},
		"greater":        {number(asl.NumericGreaterThan), "nnynnnnE"},
		"at least":       {asl.AtLeast("$.v", 2), "nyynnnnE"},
		"text":           {asl.Equals("$.v", "2"), "nnnynnnE"},
		"true":           {asl.IsTrue("$.v"), "nnnnynnE"},
		"not":            {asl.Not(asl.IsTrue("$.v")), "yyyynyyE"},
		"present":        {asl.Present("$.v"), "yyyyyyyn"},
		"and stops soon": {asl.And(asl.Present("$.v"), asl.IsTrue("$.v")), "nnnnynnn"},
		"or stops soon":  {asl.Or(asl.Not(asl.Present("$.v")), asl.IsTrue("$.v")), "nnnnynny"},
	} {
		t.Run(name, func(t *testing.T) {
			config := configure(echo, asl.Choice{Name: "A", Choices: []asl.Rule{c.rule.Then("Yes")}}, asl.Succeed{Name: "Yes"})
			got := ""
			for _, value := range values {
				ended, _ := execute(t, config, value)
				got += map[string]string{"": "y", asl.ErrNoChoiceMatched: "n", asl.ErrRuntime: "E"}[ended.Error]
			}
			expect(t, "answers", got, c.want)
		})
	}
}

func TestWait(t *testing.T) {
	config := configure(echo, asl.Wait{Name: "A", SecondsPath: "$.s", Next: "B"}, asl.Wait{Name: "B", Seconds: 7, Next: "C"}, asl.Succeed{Name: "C"})
	inVirtualTime(t, "lasts as long as it says", func(t *testing.T) {
		got, _ := execute(t, config, `{"s":3600}`)
		expect(t, "duration", got.Stopped.Sub(got.Started), 3607*time.Second)
	})
	inVirtualTime(t, "is cut to MaxWait", func(t *testing.T) {
		hurried := config
		hurried.MaxWait = 10 * time.Second
		got, _ := execute(t, hurried, `{"s":3600}`)
		expect(t, "duration", got.Stopped.Sub(got.Started), 17*time.Second)
	})
	inVirtualTime(t, "takes only whole seconds", func(t *testing.T) {
		for _, value := range []string{"-1", "1.5", `"1"`, "null"} {
			got, _ := execute(t, config, `{"s":`+value+`}`)
			expect(t, value, got.Error, asl.ErrRuntime)
		}
	})
}

// pollLoop calls its function until that answers with done.
func pollLoop(handler runner.HandlerFunc) runner.Config {
	return configure(handler,
		asl.Task{Name: "Look", Call: call, Catch: catchAll("Caught"), Next: "Done?"},
		asl.Choice{Name: "Done?", Choices: []asl.Rule{asl.IsTrue("$.done").Then("Done")}, Default: "Pause"},
		asl.Wait{Name: "Pause", Seconds: 30, Next: "Look"},
		asl.Succeed{Name: "Done"},
		asl.Succeed{Name: "Caught"})
}

func doneAfter(polls int) runner.HandlerFunc {
	return func(context.Context, []byte) ([]byte, error) {
		polls--
		return fmt.Appendf(nil, `{"done":%t}`, polls == 0), nil
	}
}

func TestLimits(t *testing.T) {
	inVirtualTime(t, "a poll costs nine events and three transitions", func(t *testing.T) {
		_, once := execute(t, pollLoop(doneAfter(1)), `{}`)
		expect(t, "history", types(once), []runner.EventType{
			"ExecutionStarted", "TaskStateEntered", "LambdaFunctionScheduled", "LambdaFunctionStarted", "LambdaFunctionSucceeded", "TaskStateExited",
			"ChoiceStateEntered", "ChoiceStateExited", "SucceedStateEntered", "SucceedStateExited", "ExecutionSucceeded",
		})
		_, twice := execute(t, pollLoop(doneAfter(2)), `{}`)
		expect(t, "events", len(twice)-len(once), 9)
		expect(t, "transitions", []int{runner.Transitions(once), runner.Transitions(twice)}, []int{5, 8})
	})
	inVirtualTime(t, "a full history fails the execution, and nothing catches it", func(t *testing.T) {
		fits, _ := execute(t, pollLoop(doneAfter(2777)), `{}`)
		expect(t, "status with 24,995 events", fits.Status, runner.Succeeded)
		got, history := execute(t, pollLoop(doneAfter(2778)), `{}`)
		expect(t, "error", got.Error, asl.ErrRuntime)
		expect(t, "events", len(history), runner.MaxHistoryEvents)
	})
	inVirtualTime(t, "an oversized result fails the execution, and nothing catches it", func(t *testing.T) {
		for extra, want := range []string{"", asl.ErrDataLimitExceeded} {
			got, _ := execute(t, pollLoop(func(context.Context, []byte) ([]byte, error) {
				return fmt.Appendf(nil, `{"done":true,"x":"%s"}`, strings.Repeat("<", runner.MaxPayloadBytes-20+extra)), nil
			}), `{}`)
			expect(t, "error", got.Error, want)
		}
	})
	inVirtualTime(t, "a state may not grow its payload past the limit", func(t *testing.T) {
		got, _ := execute(t, configure(echo, asl.Pass{Name: "A", ResultPath: "$.copy", End: true}), `{"x":"`+strings.Repeat("x", 140_000)+`"}`)
		expect(t, "error", got.Error, asl.ErrDataLimitExceeded)
	})
	inVirtualTime(t, "an execution times out, and nothing catches it", func(t *testing.T) {
		config := pollLoop(doneAfter(100))
		config.Definitions[workflow.Provision] = asl.Definition{TimeoutSeconds: 100, States: config.Definitions[workflow.Provision].States}
		got, _ := execute(t, config, `{}`)
		expect(t, "status", got.Status, runner.TimedOut)
		expect(t, "duration", got.Stopped.Sub(got.Started), 100*time.Second)
	})
}
