package functions_test

import (
	"context"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

func TestAPauseThatHeldNothingBackHidesNoFailureAndNoWaitingPlan(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.reviews()
		f.ready("guarded")
		f.ready("broken")
		f.give(workflow.Stacks, func(context.Context, *run.Run) (progress.Result, error) {
			return progress.Result{}, fault.Failed("StackFailed", "no such image")
		})
		f.set("guarded", "slipway_require_approval", "always")
		f.set("broken", "size", "larger")
		f.pass(20 * time.Second)
		for _, pause := range []*state.Pause{{Reason: "incident"}, nil} {
			f.pauseAll(pause)
			f.pass(10 * time.Second)
		}
		f.expectReady("guarded", cluster.Unknown, state.AwaitingApproval)
		f.expectReady("broken", cluster.False, "StackFailed")
	})
}
