package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/fleet/api"
)

func TestTheWorkflowWaitsForSlowChangeSetsAndNoneIsLeft(t *testing.T) {
	t.Parallel()
	s := newSite(t, "patient").withDials()
	items := s.record.ConfigItems
	items["slipway_require_approval"] = "destructive"
	s.create()
	defer s.Cloud.SlowChangeSets(s.account, progress.Patience+3*time.Second)()
	// Each try at a plan lists the stack's change sets.
	expectOneChangeSetInSeveralTries := func(mark calllog.Mark) {
		t.Helper()
		calls := s.Calls.Since(mark).Where(func(call calllog.Call) bool { return call.Account == s.account && call.Function != "" })
		if made, tries := calls.To("cloudformation", "CreateChangeSet"), calls.To("cloudformation", "ListChangeSets"); len(made) != 1 || len(tries) < 2 {
			t.Errorf("there were %d change sets in %d tries", len(made), len(tries))
		}
	}

	t.Log("a run that is paused while it waits for one still removes it")
	mark := s.Calls.Mark()
	items["topic"] = "t1"
	s.write()
	s.waitsFor("CloudFormation is working out a change set")
	s.must(s.post("pause", nil, nil))
	s.awaitsApproval("REPLACE AWS::SNS::Topic Alarms")
	expectOneChangeSetInSeveralTries(mark)
	s.expectNoTrace(mark)

	t.Log("a dry run has the change set's verdict, and not the templates'")
	mark = s.Calls.Mark()
	made := s.dryRun(api.PlanRequest{})
	if s.contains(textOf(made), "! REPLACE AWS::SNS::Topic Alarms"); slices.ContainsFunc(made.Warnings, func(text string) bool { return strings.Contains(text, "templates alone") }) {
		t.Errorf("the plan is:\n%s", textOf(made))
	}
	expectOneChangeSetInSeveralTries(mark)
}
