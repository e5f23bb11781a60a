package history_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/engine/history"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

func TestTheHistoryIsBoundedAndHasEachRunOnce(t *testing.T) {
	for cause, want := range map[string]int{"short": 20, strings.Repeat("<", 3000): 3} {
		table := &store.Memory{}
		for i := range 60 {
			if err := history.Record(t.Context(), table, "c", history.Run{Name: strconv.Itoa(i / 2), Cause: cause}); err != nil {
				t.Fatal(err)
			}
		}
		runs, err := history.List(t.Context(), table, "c")
		encoded, _ := json.Marshal(runs)
		if err != nil || len(runs) != want || runs[0].Name != "29" || runs[1].Name != "28" || len(encoded) > 64<<10 {
			t.Errorf("got %d runs in %d bytes (%v), want the newest %d", len(runs), len(encoded), err, want)
		}
	}
}

func TestAStepThatCrashesFailsWithoutAnEarlierRunsWords(t *testing.T) {
	now := time.Now()
	known := &state.Cluster{Lock: &state.Lock{Run: "second", Step: state.Step{Function: workflow.Stacks}}}
	known.Status.Conditions.Set(cluster.Condition{Type: "StacksDeployed", Status: cluster.True, Message: "3 stacks created"}, now)
	known.Lock.Visit(workflow.Stacks, "StacksDeployed", now)
	if step := history.Live(known).Steps[0]; step.Outcome != history.Running || step.Message != "" {
		t.Errorf("while it runs, got %+v", step)
	}
	run := history.Ended(known, &state.Ending{Reason: "StepCrashed", Message: "out of memory", Failed: true}, now)
	if step := run.Steps[0]; run.Cause != "out of memory" || step.Outcome != history.Failed || step.Message != "" || step.Ended.IsZero() {
		t.Errorf("afterwards, got %+v", run)
	}
}
