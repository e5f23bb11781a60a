package stepfunctions_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/stepfunctions"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

const (
	arnPrefix = "arn:aws:states:eu-central-1:123456789012:"
	provision = arnPrefix + "stateMachine:slipway-provision"
	roll      = arnPrefix + "stateMachine:slipway-roll"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// serve has a provision workflow that polls 20 times and then runs a child, which waits as long as its input says.
func serve(t *testing.T) (*sfn.Client, *runner.Runner) {
	count := func(_ context.Context, payload []byte) ([]byte, error) {
		var in struct{ Polls int }
		err := json.Unmarshal(payload, &in)
		return fmt.Appendf(nil, `{"polls":%d,"child":"c","seconds":0}`, in.Polls+1), err
	}
	r := must(runner.New(t.Context(), runner.Config{
		Region: "eu-central-1", Account: "123456789012",
		Handlers: map[workflow.Function]runner.Handler{workflow.Begin: runner.HandlerFunc(count)},
		Definitions: map[workflow.Workflow]asl.Definition{
			workflow.Provision: {States: []asl.State{
				asl.Task{Name: "Count", Call: asl.Invoke(workflow.Begin), Next: "Enough?"},
				asl.Choice{Name: "Enough?", Choices: []asl.Rule{asl.AtLeast("$.polls", 20).Then("Roll")}, Default: "Count"},
				asl.Task{Name: "Roll", Call: asl.StartAndWait(workflow.Roll, "$.child"), End: true},
			}},
			workflow.Roll: {States: []asl.State{asl.Wait{Name: "Pause", SecondsPath: "$.seconds", Next: "Done"}, asl.Succeed{Name: "Done"}}},
		},
	}))
	t.Cleanup(r.Close)
	server := httptest.NewServer(stepfunctions.Handler(r))
	t.Cleanup(server.Close)
	return sfn.New(sfn.Options{Region: "eu-central-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}), r
}

func start(t *testing.T, client *sfn.Client, machine, name, input string) *string {
	return must(client.StartExecution(t.Context(), &sfn.StartExecutionInput{StateMachineArn: &machine, Name: &name, Input: &input})).ExecutionArn
}

func history(t *testing.T, client *sfn.Client, in *sfn.GetExecutionHistoryInput) (all []types.HistoryEvent, pages int) {
	for pager := sfn.NewGetExecutionHistoryPaginator(client, in); pager.HasMorePages(); pages++ {
		all = append(all, must(pager.NextPage(t.Context())).Events...)
	}
	return all, pages
}

func TestAnExecutionCanBeFollowedWithTheSDK(t *testing.T) {
	client, r := serve(t)
	arn := start(t, client, provision, "a", `{"polls": 0}`)
	must(r.Wait(t.Context(), *arn))

	got := must(client.DescribeExecution(t.Context(), &sfn.DescribeExecutionInput{ExecutionArn: arn}))
	expect(t, "description", []string{*got.ExecutionArn, string(got.Status), *got.Input, *got.Output},
		[]string{arnPrefix + "execution:slipway-provision:a", "SUCCEEDED", `{"polls": 0}`, `{"child":"c","polls":20,"seconds":0}`})
	if got.StopDate.Before(*got.StartDate) || time.Since(*got.StartDate).Abs() > time.Hour {
		t.Errorf("it ran from %v to %v", got.StartDate, got.StopDate)
	}

	all, pages := history(t, client, &sfn.GetExecutionHistoryInput{ExecutionArn: arn})
	expect(t, "events and pages", []int{len(all), pages}, []int{148, 3})
	for i, event := range all {
		if event.Id != int64(i+1) || !slices.Contains(event.Type.Values(), event.Type) {
			t.Errorf("event %d is %d, of type %s", i+1, event.Id, event.Type)
		}
	}
	expect(t, "state", *all[1].StateEnteredEventDetails.Name, "Count")
	expect(t, "function", *all[2].LambdaFunctionScheduledEventDetails.Resource, "arn:aws:lambda:eu-central-1:123456789012:function:slipway-begin")
	expect(t, "answer", *all[4].LambdaFunctionSucceededEventDetails.Output, `{"polls":1,"child":"c","seconds":0}`)
	expect(t, "names the child", strings.Contains(*all[144].TaskSubmittedEventDetails.Output, "execution:slipway-roll:c"), true)

	reversed, _ := history(t, client, &sfn.GetExecutionHistoryInput{ExecutionArn: arn, ReverseOrder: true, IncludeExecutionData: aws.Bool(false)})
	expect(t, "reversed", []int64{reversed[0].Id, reversed[147].Id}, []int64{148, 1})
	expect(t, "data", reversed[1].StateExitedEventDetails.Output, nil)
}

func TestListingPagesWhileExecutionsStartAndStop(t *testing.T) {
	client, _ := serve(t)
	var arns []string
	for i := range 25 {
		arns = slices.Insert(arns, 0, *start(t, client, roll, fmt.Sprint("r", i), `{"seconds":3600}`))
	}
	pager := sfn.NewListExecutionsPaginator(client, &sfn.ListExecutionsInput{StateMachineArn: aws.String(roll), StatusFilter: types.ExecutionStatusRunning})
	listed := must(pager.NextPage(t.Context())).Executions

	start(t, client, roll, "late", `{"seconds":3600}`)
	must(client.StopExecution(t.Context(), &sfn.StopExecutionInput{ExecutionArn: &arns[10], Cause: aws.String("asked")}))
	for pager.HasMorePages() {
		listed = append(listed, must(pager.NextPage(t.Context())).Executions...)
	}

	stopped := must(client.DescribeExecution(t.Context(), &sfn.DescribeExecutionInput{ExecutionArn: &arns[10]}))
	expect(t, "stopped", string(stopped.Status)+" "+*stopped.Cause, "ABORTED asked")
	var got []string
	for _, execution := range listed {
		got = append(got, *execution.ExecutionArn)
	}
	expect(t, "listing", got, slices.Delete(arns, 10, 11))
}

func TestStateMachinesShowRealARNs(t *testing.T) {
	client, _ := serve(t)
	machines := must(client.ListStateMachines(t.Context(), &sfn.ListStateMachinesInput{})).StateMachines
	expect(t, "names", []string{*machines[0].Name, *machines[1].Name}, []string{"slipway-provision", "slipway-roll"})
	definition := *must(client.DescribeStateMachine(t.Context(), &sfn.DescribeStateMachineInput{StateMachineArn: machines[0].StateMachineArn})).Definition
	if strings.Contains(definition, "${") || !strings.Contains(definition, roll) || !strings.Contains(definition, ":function:slipway-begin") {
		t.Error(definition)
	}
}

func TestRefusalsCarryTheAPIsCodes(t *testing.T) {
	client, _ := serve(t)
	ctx := t.Context()
	running := start(t, client, roll, "a", `{"seconds":3600}`)
	expect(t, "the same start again", start(t, client, roll, "a", `{"seconds":3600}`), running)
	starting := func(machine, name, input string) error {
		return errorOf(client.StartExecution(ctx, &sfn.StartExecutionInput{StateMachineArn: &machine, Name: &name, Input: &input}))
	}
	for want, err := range map[string]error{
		"ExecutionAlreadyExists":    starting(roll, "a", `{}`),
		"InvalidName":               starting(roll, "a:b", `{}`),
		"InvalidExecutionInput":     starting(roll, "b", `{cluster}`),
		"InvalidArn":                starting("slipway-roll", "b", `{}`),
		"StateMachineDoesNotExist":  starting(roll+"s", "b", `{}`),
		"ExecutionDoesNotExist":     errorOf(client.StopExecution(ctx, &sfn.StopExecutionInput{ExecutionArn: aws.String(*running + "b")})),
		"InvalidToken":              errorOf(client.GetExecutionHistory(ctx, &sfn.GetExecutionHistoryInput{ExecutionArn: running, NextToken: aws.String("x")})),
		"ValidationException":       errorOf(client.ListExecutions(ctx, &sfn.ListExecutionsInput{StateMachineArn: aws.String(roll), StatusFilter: "DONE"})),
		"ExecutionNotRedrivable":    errorOf(client.RedriveExecution(ctx, &sfn.RedriveExecutionInput{ExecutionArn: running})),
		"UnknownOperationException": errorOf(client.ListActivities(ctx, &sfn.ListActivitiesInput{})),
	} {
		if got, ok := errors.AsType[smithy.APIError](err); !ok || got.ErrorCode() != want || got.ErrorMessage() == "" {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestStatusChangeIsAnEventBridgeEvent(t *testing.T) {
	client, r := serve(t)
	stopped := must(r.Stop(*start(t, client, roll, "a", `{"seconds":3600}`), "", ""))
	var event events.EventBridgeEvent
	expect(t, "decoding", json.Unmarshal(must(json.Marshal(stepfunctions.StatusChange(stopped))), &event), nil)
	var detail struct{ Status, StateMachineArn, Input string }
	expect(t, "decoding the detail", json.Unmarshal(event.Detail, &detail), nil)
	expect(t, "event", []string{event.Source, event.AccountID, detail.Status, detail.StateMachineArn, detail.Input},
		[]string{"aws.states", "123456789012", "ABORTED", roll, `{"seconds":3600}`})
}
