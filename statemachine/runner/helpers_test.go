package runner_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-lambda-go/lambda/messages"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

var call = asl.Invoke(workflow.Begin)

func echo(_ context.Context, payload []byte) ([]byte, error) { return payload, nil }

func raise(name string) error { return messages.InvokeResponse_Error{Type: name, Message: "it broke"} }

func catchAll(next string) []asl.Catcher {
	return []asl.Catcher{{ErrorEquals: []string{asl.ErrAll}, ResultPath: "$.error", Next: next}}
}

// configure makes the states the provision workflow, and the handler its one function.
func configure(handler runner.HandlerFunc, states ...asl.State) runner.Config {
	return runner.Config{
		Definitions: map[workflow.Workflow]asl.Definition{workflow.Provision: {States: states}},
		Handlers:    map[workflow.Function]runner.Handler{workflow.Begin: handler},
	}
}

func inVirtualTime(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, config runner.Config) *runner.Runner {
	r := must(runner.New(t.Context(), config))
	t.Cleanup(r.Close)
	return r
}

func execute(t *testing.T, config runner.Config, input string) (runner.Execution, []runner.Event) {
	r := open(t, config)
	arn := must(r.Start(workflow.Provision, "run", []byte(input))).ARN
	return must(r.Wait(t.Context(), arn)), must(r.History(arn))
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func types(history []runner.Event) []runner.EventType {
	var all []runner.EventType
	for _, event := range history {
		all = append(all, event.Type)
	}
	return all
}
