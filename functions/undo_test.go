package functions_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/sandbox/scripted"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/control"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/settings"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps"
	"github.com/slipway-dev/slipway/shared/steps/manifests"
	"github.com/slipway-dev/slipway/statemachine"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

var errNoQuota = fault.Failed("StackFailed", "no quota")

// armEveryRun has begin ask for an undo whatever the cluster is, so that only the guards after it are left.
func (f *fleet) armEveryRun() {
	f.give(workflow.Begin, func(ctx context.Context, r *run.Run) (progress.Result, error) {
		return progress.Done("pinned"), r.Update(ctx, func(known *state.Cluster) {
			if known.Lock.Pin = "pin"; known.Lock.Workflow == workflow.Provision {
				_, byRecord := r.Situation.Record.Cluster.ConfigItems[settings.OnCreateFailureItem]
				known.Attempt, known.Lock.UndoOnFailure = &state.Attempt{ByRecord: byRecord}, true
			}
		})
	})
}

func (f *fleet) expectTeardowns(want int) {
	f.t.Helper()
	if got := len(f.visitsOf(workflow.DeleteLeftovers)); got != want {
		f.t.Fatalf("%d teardowns reached their end, want %d", got, want)
	}
}

func TestALaunchThatWasUndoneIsTriedAgainOnlyWhenAsked(t *testing.T) {
	inFleet(t, deployment.Config{RemoveVolumes: true}, func(t *testing.T, f *fleet) {
		f.armEveryRun()
		f.give(workflow.Stacks, fails(errNoQuota))
		f.give(workflow.DeleteStacks, func(_ context.Context, r *run.Run) (progress.Result, error) {
			if problems := r.State().Status.Problems; len(problems) != 1 || r.Options().RemoveVolumes {
				t.Errorf("the teardown runs with the problems %v and the options %+v", problems, r.Options())
			}
			return progress.Done("gone"), nil
		})
		f.put(record("demo"))
		f.sweepFor(8 * time.Hour)
		f.expectExecutions(2)
		if ready := f.expectReady("demo", cluster.False, "StackFailed"); !strings.HasPrefix(ready.Message, "no quota") {
			t.Errorf("the cause is not first in: %s", ready.Message)
		}
		f.steer("demo", control.Run(workflow.Options{}))
		f.sweepFor(time.Hour)
		f.expectTeardowns(2)

		f.give(workflow.Stacks, nil)
		f.set("demo", "corrected", "yes")
		f.pass(time.Minute)
		f.expectApplied("demo", 2)

		f.give(workflow.Stacks, fails(errNoQuota))
		f.set("demo", "an", "update")
		f.sweepFor(time.Hour)
		f.expectTeardowns(2)
	})
}

func TestALaunchIsKept(t *testing.T) {
	for name, test := range map[string]struct {
		items   map[string]string
		failure error
	}{
		"after trouble that passes":       {failure: fault.Transient("Unavailable", "throttled")},
		"if the cluster is protected":     {map[string]string{"slipway_deletion_protection": "true"}, errNoQuota},
		"if the record says to keep it":   {map[string]string{settings.OnCreateFailureItem: "keep"}, errNoQuota},
		"if a safety rule has stopped it": {failure: fault.Refused("NotOurs", "the stack is another's")},
	} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
				f.armEveryRun()
				f.give(workflow.Stacks, fails(test.failure))
				launch := record("demo")
				launch.ConfigItems = test.items
				f.put(launch)
				f.sweepFor(time.Hour)
				if byHand := f.wait(f.start(workflow.Decommission, `{"cluster": "demo"}`)); byHand.Status != runner.Failed {
					t.Errorf("a teardown that was started by hand ended as %s", byHand.Status)
				}
				if began, tries := len(f.visitsOf(workflow.ReleaseResources)), len(f.visitsOf(workflow.TagSubnets)); began > 0 || tries < 2 {
					t.Errorf("%d teardowns began, and the launch was tried %d times", began, tries)
				}
			})
		})
	}
}

func TestAnUndoThatFailsIsRetriedUntilTheRecordCallsItOff(t *testing.T) {
	asking := func(value string) *cluster.Cluster {
		launch := record("demo")
		if value != "" {
			launch.ConfigItems = map[string]string{settings.OnCreateFailureItem: value}
		}
		return launch
	}
	for name, values := range map[string][2]string{"by overriding the channel": {"", "keep"}, "by dropping its own item": {"destroy", ""}} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
				f.armEveryRun()
				f.give(workflow.Stacks, fails(errNoQuota))
				f.give(workflow.DeleteStacks, fails(fault.Failed("DeleteFailed", "in use")))
				f.put(asking(values[0]))
				f.sweepFor(10 * time.Minute)
				if launches, undos := len(f.visitsOf(workflow.Stacks)), len(f.visitsOf(workflow.DeleteStacks)); launches != 1 || undos < 2 {
					t.Errorf("there were %d launches and %d teardowns", launches, undos)
				}
				f.give(workflow.Stacks, nil)
				f.put(asking(values[1]))
				f.pass(time.Minute)
				f.expectApplied("demo", 2)
			})
		})
	}
}

func TestARunWithEveryOptionalStepAndNothingToDoStaysWithin40Transitions(t *testing.T) {
	handlers := map[workflow.Function]runner.Handler{}
	for _, definition := range statemachine.Definitions() {
		for _, function := range definition.Functions() {
			handlers[function] = runner.HandlerFunc(func(context.Context, []byte) ([]byte, error) {
				payload := workflow.Payload{Outcome: workflow.Done}
				payload.Needs = workflow.Needs{workflow.NeedsApproval: true}
				for _, s := range steps.Provision {
					// Health is checked at the end only after a change to the manifests.
					payload.Needs[s.Optional] = s.Optional != manifests.Health.Optional
				}
				return json.Marshal(payload)
			})
		}
	}
	engine, err := runner.New(t.Context(), runner.Config{Definitions: statemachine.Definitions(), Handlers: handlers})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	f := &fleet{Deployment: &scripted.Deployment{Runner: engine}, t: t}
	execution := f.wait(f.start(workflow.Provision, "{}"))
	history, err := engine.History(execution.ARN)
	f.must(err)
	transitions := runner.Transitions(history)
	t.Logf("%d transitions", transitions)
	if execution.Status != runner.Succeeded || transitions > 40 {
		t.Errorf("the run ended as %s after %d transitions", execution.Status, transitions)
	}
}
