package e2e

import (
	"errors"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

func TestTheSweepFreesTheLockOfAnExecutionThatWasStopped(t *testing.T) {
	t.Parallel()
	s := newEKSSite(t, "stopped")
	s.push()
	s.write()
	held := s.until(func(overview api.Overview) error {
		if overview.State.Lock == nil {
			return errors.New("no run has begun")
		}
		return nil
	}).State.Lock

	mark := s.Calls.Mark()
	_, err := s.Workflows.Stop(held.Execution, "", "stopped from outside")
	s.must(err)
	s.until(func(overview api.Overview) error {
		if s.must(s.Sweep(t.Context())); overview.State.HeldBy(held.Run) {
			return errors.New("the stopped run has the lock")
		}
		return nil
	})
	if !slices.ContainsFunc(s.Calls.Since(mark).Writes(), func(call calllog.Call) bool {
		return call.Function == string(workflow.Sweep) && call.Service == "dynamodb"
	}) {
		t.Error("it was not the sweep that freed the lock")
	}
	s.runAgain()
	s.succeeds()
}
