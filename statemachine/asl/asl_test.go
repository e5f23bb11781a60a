package asl_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
)

var everything = asl.Definition{Comment: "Uses the whole subset", TimeoutSeconds: 60, States: []asl.State{
	asl.Task{
		Name: "Tag", Call: asl.Invoke(workflow.TagSubnets).With(asl.Object{"id.$": "$$.Execution.Id"}), ResultPath: asl.Discard,
		Retry: []asl.Retrier{{ErrorEquals: asl.LambdaFaults(), MaxAttempts: 5, JitterStrategy: asl.FullJitter}, {ErrorEquals: []string{"X"}}},
		Catch: []asl.Catcher{{ErrorEquals: []string{asl.ErrAll}, ResultPath: "$.error", Next: "Failed"}},
		Next:  "Decide",
	},
	asl.Choice{Name: "Decide", Default: "Roll", Choices: []asl.Rule{
		asl.And(asl.Present("$.n"), asl.Not(asl.Or(asl.AtLeast("$.n", 3), asl.IsTrue("$.b")))).Then("Pause"),
		asl.Equals("$.outcome", workflow.Skip).Then("Done"),
	}},
	asl.Wait{Name: "Pause", SecondsPath: "$.n", Next: "Tag"},
	asl.Task{Name: "Roll", Call: asl.StartAndWait(workflow.Roll, "$.child"), Next: "Note"},
	asl.Pass{Name: "Note", Result: "rolled", ResultPath: "$.note", Next: "Done"},
	asl.Succeed{Name: "Done"},
	asl.Fail{Name: "Failed", ErrorPath: "$.error.Error", Cause: "see the history"},
}}

func TestDefinitionSurvivesJSONInItsOrder(t *testing.T) {
	text, err := everything.JSON()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"ResultPath": null`, `"Resource": "${function_tag_subnets}"`, "\"Done\": {\n      \"Type\": \"Succeed\"\n"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("the JSON lacks %s:\n%s", want, text)
		}
	}
	parsed, err := asl.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(everything, parsed); diff != "" {
		t.Error(diff)
	}
}

func TestDefinitionNamesWhatItCalls(t *testing.T) {
	if diff := cmp.Diff([]workflow.Function{workflow.TagSubnets}, everything.Functions()); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]workflow.Workflow{workflow.Roll}, everything.Children()); diff != "" {
		t.Error(diff)
	}
}

func TestParseStartsAtStartAt(t *testing.T) {
	d, err := asl.Parse([]byte(`{"StartAt": "B", "States": {"A": {"Type": "Succeed"}, "B": {"Type": "Pass", "Next": "A"}}}`))
	if err != nil || d.States[0].StateName() != "B" {
		t.Errorf("got %v, %v", d, err)
	}
}

func TestParseRefuses(t *testing.T) {
	const task = `"Type": "Task", "Resource": "${function_begin}", "End": true`
	choice := func(rule string) string {
		return `{"Type": "Choice", "Choices": [` + rule + `]}, "B": {"Type": "Succeed"}`
	}
	for name, c := range map[string]struct{ state, want string }{
		"a dangling Next":          {`{"Type": "Pass", "Next": "B"}`, `leads to "B"`},
		"a dangling Catch":         {`{` + task + `, "Catch": [{"ErrorEquals": ["X"], "Next": "B"}]}`, `leads to "B"`},
		"an unreachable state":     {`{"Type": "Succeed"}, "B": {"Type": "Succeed"}`, `"B": nothing leads here`},
		"a name used twice":        {`{"Type": "Succeed"}, "A": {"Type": "Fail"}`, "used twice"},
		"an endless loop":          {`{"Type": "Pass", "Next": "A"}`, "no state ends"},
		"neither Next nor End":     {`{"Type": "Pass"}`, "either Next or End"},
		"Parallel":                 {`{"Type": "Parallel", "Branches": []}`, `"Parallel" is not supported`},
		"variables":                {`{` + task + `, "Assign": {}}`, `unknown field "Assign"`},
		"another state's field":    {`{"Type": "Succeed", "Seconds": 1}`, `unknown field "Seconds"`},
		"an intrinsic function":    {`{` + task + `, "Parameters": {"a": [{"b.$": "States.UUID()"}]}}`, `"States.UUID()" is not supported`},
		"a field set twice":        {`{` + task + `, "Parameters": {"a": 1, "a.$": "$"}}`, `"a" is set twice`},
		"a filter expression":      {`{` + task + `, "InputPath": "$.a[?(@.b)]"}`, "not supported"},
		"writing to the context":   {`{` + task + `, "ResultPath": "$$.a"}`, "context object"},
		"another service":          {`{"Type": "Task", "Resource": "arn:aws:states:::sns:publish", "End": true}`, "sns:publish"},
		"States.ALL before others": {`{` + task + `, "Retry": [{"ErrorEquals": ["States.ALL"]}, {"ErrorEquals": ["X"]}]}`, "alone and last"},
		"no attempts":              {`{` + task + `, "Retry": [{"ErrorEquals": ["X"], "MaxAttempts": 0}]}`, "MaxAttempts 0"},
		"a misspelt retrier":       {`{` + task + `, "Retry": [{"ErrorEquals": ["X"], "Attempts": 1}]}`, `unknown field "Attempts"`},
		"a shrinking backoff":      {`{` + task + `, "Retry": [{"ErrorEquals": ["X"], "BackoffRate": 0.5}]}`, "below 1"},
		"two kinds of wait":        {`{"Type": "Wait", "Seconds": 1, "SecondsPath": "$.a", "Next": "A"}`, "either Seconds"},
		"an error and its path":    {`{"Type": "Fail", "Error": "X", "ErrorPath": "$.a"}`, "exclude each other"},
		"an unknown operator":      {choice(`{"Variable": "$.a", "StringMatches": "*", "Next": "B"}`), `"StringMatches" is not supported`},
		"an operand's wrong type":  {choice(`{"Variable": "$.a", "NumericEquals": "1", "Next": "B"}`), "cannot compare"},
		"two operators":            {choice(`{"Variable": "$.a", "IsPresent": true, "BooleanEquals": true, "Next": "B"}`), "has both"},
		"a nested Next":            {choice(`{"Not": {"Variable": "$.a", "IsPresent": true, "Next": "B"}, "Next": "B"}`), "top-level"},
		"a rule with no Next":      {choice(`{"Variable": "$.a", "IsPresent": true}`), `leads to ""`},
		"JSONata":                  {`{"Type": "Succeed"}}, "QueryLanguage": "JSONata", "X": {`, `unknown field "QueryLanguage"`},
		"trailing text":            {`{"Type": "Succeed"}}} {{`, "text follows"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := asl.Parse([]byte(`{"StartAt": "A", "States": {"A": ` + c.state + `}}`))
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		listed, raised string
		want           bool
	}{
		{"X", "X", true},
		{"X", "Y", false},
		{asl.ErrAll, asl.ErrTimeout, true},
		{asl.ErrAll, asl.ErrRuntime, false},
		{asl.ErrRuntime, asl.ErrRuntime, false},
		{asl.ErrAll, asl.ErrDataLimitExceeded, false},
		{asl.ErrDataLimitExceeded, asl.ErrDataLimitExceeded, true},
		{asl.ErrTaskFailed, "X", true},
		{asl.ErrTaskFailed, asl.ErrTimeout, false},
	} {
		if got := asl.Matches([]string{c.listed}, c.raised); got != c.want {
			t.Errorf("%s matches %s: got %t", c.listed, c.raised, got)
		}
	}
}
