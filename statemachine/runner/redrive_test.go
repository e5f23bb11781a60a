package runner_test

import (
	"context"
	"errors"
	"testing"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

func TestARedriveResumesAtTheStateThatFailed(t *testing.T) {
	var inputs []string
	r := open(t, configure(func(_ context.Context, payload []byte) ([]byte, error) {
		if inputs = append(inputs, string(payload)); len(inputs) == 2 {
			return nil, raise("Broken")
		}
		return []byte(`"answer"`), nil
	}, asl.Task{Name: "First", Call: call, Next: "Second"}, asl.Task{Name: "Second", Call: call, Next: "End"}, asl.Succeed{Name: "End"}))
	arn := must(r.Start(workflow.Provision, "run", []byte(`"input"`))).ARN
	expect(t, "the first status", must(r.Wait(t.Context(), arn)).Status, runner.Failed)

	must(r.Redrive(arn))
	ended := must(r.Wait(t.Context(), arn))
	expect(t, "the ending", []string{string(ended.Status), ended.Error}, []string{"SUCCEEDED", ""})
	expect(t, "the inputs", inputs, []string{`"input"`, `"answer"`, `"answer"`})
	expect(t, "the states", runner.Visited(must(r.History(arn))), []string{"First", "Second", "Second", "End"})
	if _, err := r.Redrive(arn); !errors.Is(err, runner.ExecutionNotRedrivable) {
		t.Errorf("redriving a success returned %v", err)
	}
}
