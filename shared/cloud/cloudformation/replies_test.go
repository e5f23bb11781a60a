package cloudformation

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
)

func inspecting(answer func(any) any) Inspector {
	return Inspector{Client: New(canned.Config(answer)), Prefix: "plan-"}
}

func TestADetectionThatCannotStartAtOnceFailsNoDriftCheck(t *testing.T) {
	const taken = "Drift detection is already in progress for stack [demo]"
	for _, test := range []struct {
		refusal       string
		times, drifts int
		partial       string
	}{
		{taken, 2, 1, ""},
		{taken, 1000, 0, "takes more than"},
		{"Stack [demo] is in UPDATE_IN_PROGRESS", 1, 0, "has just begun"},
	} {
		synctest.Test(t, func(t *testing.T) {
			drifts, partial, err := inspecting(func(input any) any {
				switch input.(type) {
				case *cfn.DetectStackDriftInput:
					if test.times--; test.times >= 0 {
						return canned.Refusal("ValidationError", test.refusal)
					}
					return &cfn.DetectStackDriftOutput{}
				case *cfn.DescribeStackDriftDetectionStatusInput:
					return &cfn.DescribeStackDriftDetectionStatusOutput{DetectionStatus: types.StackDriftDetectionStatusDetectionComplete}
				}
				return &cfn.DescribeStackResourceDriftsOutput{StackResourceDrifts: []types.StackResourceDrift{{StackResourceDriftStatus: types.StackResourceDriftStatusDeleted}}}
			}).Drift(t.Context(), &Stack{})
			if err != nil || len(drifts) != test.drifts || !strings.Contains(partial, test.partial) {
				t.Errorf("%s: got %v, %q, %v", test.refusal, drifts, partial, err)
			}
		})
	}
}

func TestNeitherAStuckChangeSetNorABusyStackRejectsAPlan(t *testing.T) {
	_, err := inspecting(func(input any) any {
		switch input.(type) {
		case *cfn.ListChangeSetsInput:
			return &cfn.ListChangeSetsOutput{Summaries: []types.ChangeSetSummary{{ChangeSetName: new("plan-old")}}}
		case *cfn.DeleteChangeSetInput:
			return &types.InvalidChangeSetStatusException{}
		}
		return canned.Refusal("ValidationError", "Stack:demo is in UPDATE_IN_PROGRESS state and can not be updated.")
	}).changeSet(t.Context(), Spec{}, "{}", &Stack{})
	if none, ok := errors.AsType[noChangeSet](err); !ok || none.rejected {
		t.Errorf("got %v", err)
	}
}
