package cloudformation

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/shared/base/progress"
)

func inspecting(answer func(any) any) Inspector {
	return Inspector{Client: New(canned.Config(answer)), Prefix: "plan-", ChangeSets: &ChangeSets{}}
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
			}).Drift(t.Context(), &Stack{}, nil)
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

// pastEvent is one of the stack demo itself.
func pastEvent(id, token string, status types.ResourceStatus) types.StackEvent {
	return types.StackEvent{
		EventId: &id, StackName: new("demo"), LogicalResourceId: new("demo"), ResourceType: new("AWS::CloudFormation::Stack"),
		ResourceStatus: status, ClientRequestToken: &token, Timestamp: new(time.Now()),
	}
}

// replayed is a settled stack with those events, newest first. It notes the tokens that it is sent.
func replayed(events *[]types.StackEvent, tokens *[]string) Client {
	return New(canned.Config(func(input any) any {
		switch input := input.(type) {
		case *cfn.DescribeStacksInput:
			return &cfn.DescribeStacksOutput{Stacks: []types.Stack{{StackName: new("demo"), StackStatus: types.StackStatusUpdateComplete, EnableTerminationProtection: new(true)}}}
		case *cfn.DescribeStackEventsInput:
			return &cfn.DescribeStackEventsOutput{StackEvents: *events}
		case *cfn.GetTemplateInput:
			return &cfn.GetTemplateOutput{TemplateBody: new("Resources: {}")}
		case *cfn.UpdateStackInput:
			*tokens = append(*tokens, *input.ClientRequestToken)
			return &cfn.UpdateStackOutput{}
		case *cfn.DeleteStackInput:
			*tokens = append(*tokens, *input.ClientRequestToken)
			return &cfn.DeleteStackOutput{}
		}
		return &cfn.UpdateTerminationProtectionOutput{}
	}))
}

func anyStack(map[string]string) bool { return true }

func ensure(t *testing.T, client Client) (progress.Result, error) {
	template, _ := Parse(topic)
	spec := Spec{Name: "demo", Template: template, Owns: anyStack}
	seen, err := client.Observe(t.Context(), spec)
	decision, verdict := Decide(spec, seen)
	if err := errors.Join(err, verdict); err != nil {
		return progress.Result{}, err
	}
	return client.Apply(t.Context(), spec, decision, seen.Stack)
}

func TestAStatusThatLagsBehindTheEventsEndsNoOperation(t *testing.T) {
	for status, step := range map[types.ResourceStatus]func(Client) (progress.Result, error){
		types.ResourceStatusDeleteInProgress: func(c Client) (progress.Result, error) { return c.Delete(t.Context(), "demo", anyStack) },
		types.ResourceStatusUpdateInProgress: func(c Client) (progress.Result, error) { return ensure(t, c) },
	} {
		events, tokens := []types.StackEvent{pastEvent("1", "", types.ResourceStatusUpdateComplete)}, []string{}
		client := replayed(&events, &tokens)
		if _, err := step(client); err != nil {
			t.Fatal(err)
		}
		events = append([]types.StackEvent{pastEvent("2", tokens[0], status)}, events...)
		if result, err := step(client); err != nil || result.Done || len(tokens) != 1 {
			t.Errorf("%s: got %+v and %v after %d requests", status, result, err, len(tokens))
		}
	}
}

// CloudFormation refuses a token that the stack has seen, so with the same one the run would ask for ever.
func TestAnUpdateThatFollowsSomeoneElsesHasANewToken(t *testing.T) {
	events, tokens := []types.StackEvent{pastEvent("1", "", types.ResourceStatusUpdateComplete)}, []string{}
	client := replayed(&events, &tokens)
	for _, newest := range []string{"1", "1", "2"} {
		events[0].EventId = &newest
		if _, err := ensure(t, client); err != nil {
			t.Fatal(err)
		}
	}
	if tokens[0] != tokens[1] || tokens[1] == tokens[2] {
		t.Errorf("got %v, want a repetition and then a new token", tokens)
	}
}

func TestADeletionThatNoReadShowsYetDoesNotFailOnTheStacksProtection(t *testing.T) {
	for _, status := range []string{"DELETE_IN_PROGRESS", "DELETE_COMPLETE"} {
		result, err := New(canned.Config(func(input any) any {
			switch input.(type) {
			case *cfn.DescribeStacksInput:
				return &cfn.DescribeStacksOutput{Stacks: []types.Stack{{StackStatus: types.StackStatusCreateComplete, EnableTerminationProtection: new(true)}}}
			case *cfn.DescribeStackEventsInput:
				return &cfn.DescribeStackEventsOutput{}
			case *cfn.DeleteStackInput:
				return &cfn.DeleteStackOutput{}
			}
			return canned.Refusal("ValidationError", "Termination protection cannot be changed while the stack is in "+status+" state")
		})).Delete(t.Context(), "demo", anyStack)
		if err != nil || result.Done {
			t.Errorf("%s: got %+v and %v, want to wait", status, result, err)
		}
	}
}
