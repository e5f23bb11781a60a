package diagram_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
	"github.com/slipway-dev/slipway/statemachine/diagram"
)

var definition = asl.Definition{States: []asl.State{
	asl.Task{Name: `Say "hi"`, Call: asl.Invoke(workflow.Begin), Next: "Ready?", Catch: []asl.Catcher{{ErrorEquals: []string{asl.ErrAll}, Next: "Failed"}}},
	asl.Choice{Name: "Ready?", Default: "Roll", Choices: []asl.Rule{
		asl.And(asl.Equals("$.outcome", workflow.Wait), asl.Not(asl.Or(asl.AtLeast("$.polls", 9), asl.Present("$.error")))).Then("Pause"),
		asl.Present("$.skip").Then("Done"),
	}},
	asl.Wait{Name: "Pause", Seconds: 1, Next: `Say "hi"`},
	asl.Task{Name: "Roll", Call: asl.StartAndWait(workflow.Roll, "$.child"), Next: "Done"},
	asl.Fail{Name: "Failed"},
	asl.Succeed{Name: "Done"},
}}

func TestOutlineDrawsOnlyTheMainLine(t *testing.T) {
	want := `flowchart TD
    s0["Say #quot;hi#quot;"]
    s3[["Roll"]]
    s4(["Failed"])
    s5(["Done"])
    s0 --> s3
    s3 --> s5
`
	if diff := cmp.Diff(want, diagram.Outline(definition)); diff != "" {
		t.Error(diff)
	}
}
