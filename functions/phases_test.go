package functions_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/control"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

func TestAPartialRunNeitherLoopsNorHidesThatAFullOneIsDue(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		version := f.state("shop").Status.CurrentVersion
		f.give(workflow.Stacks, fails(fault.Invalid("AccessDenied", "the network is another team's")))
		f.set("shop", "size", "large")
		f.pass(time.Minute)
		f.give(workflow.Stacks, func(context.Context, *run.Run) (progress.Result, error) { return progress.Done("done"), nil })

		f.steer("shop", control.Run(workflow.Options{Phases: []string{"network"}}))
		f.sweepFor(time.Hour)
		f.expectExecutions(3)
		f.expectReady("shop", cluster.Unknown, state.FullRunDue)
		if status := f.state("shop").Status; status.CurrentVersion != version {
			t.Errorf("the partial run has left %+v", status)
		}

		f.steer("shop", control.Run(workflow.Options{}))
		f.pass(time.Minute)
		f.expectApplied("shop", 2)
	})
}

func TestAPartialRunLeavesACurrentClusterReady(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		f.wait(f.start(workflow.Provision, `{"cluster": "shop", "phases": ["addons"]}`))
		f.sweepFor(10 * time.Minute)
		f.expectExecutions(2)
		f.expectReady("shop", cluster.True, "Provisioned")
		if rolls, applies := len(f.visitsOf(workflow.RollNodes)), len(f.visitsOf(workflow.ApplyManifests)); rolls > 1 || applies != 2 {
			t.Errorf("there were %d rolls and %d applies", rolls, applies)
		}
	})
}

func TestAChangeDuringAPartialRunGetsAFullOneWithTheSameOverrides(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		var last lifecycle.Policy
		f.give(workflow.TagSubnets, func(_ context.Context, r *run.Run) (progress.Result, error) {
			last = r.Policy()
			return progress.Result{Done: last.Phases == nil, Reason: "tagging"}, nil
		})
		f.start(workflow.Provision, `{"cluster": "shop", "phases": ["network"], "lifecycleOverrides": "security=Ignore"}`)
		f.pass(time.Minute)
		f.set("shop", "size", "large")
		f.pass(3 * time.Minute)
		f.expectApplied("shop", 2)
		if got := last.Of(lifecycle.SecurityStack, ""); got != lifecycle.Ignore {
			t.Errorf("the security stack became %s", got)
		}
	})
}

func TestWorkflowInputWithAnUnknownNameListsTheChoices(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		for option, want := range map[string]string{
			`"phases": ["dns"]`:                          "choose from assets, network, security, cluster, addons",
			`"lifecycleOverrides": "network=Skip"`:       "choose from Sync, Ignore",
			`"lifecycleOverrides": "roll/genral=Ignore"`: "did you mean general?",
		} {
			if ended := f.wait(f.start(workflow.Provision, `{"cluster": "shop", `+option+`}`)); ended.Status != runner.Failed || !strings.Contains(ended.Cause, want) {
				t.Errorf("%s ended as %s: %s", option, ended.Status, ended.Cause)
			}
		}
		f.expectReady("shop", cluster.True, "Provisioned")
	})
}
