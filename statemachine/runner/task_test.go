package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

func TestErrorsAreNamedAsLambdaNamesThem(t *testing.T) {
	for want, function := range map[string]func() error{
		"Slipway.Invalid": func() error { return raise("Slipway.Invalid") },
		"wrapError":       func() error { return fmt.Errorf("wrapping: %w", raise("Slipway.Invalid")) },
		"errorString":     func() error { return errors.New("plain") },
		"PathError":       func() error { return &fs.PathError{Err: fs.ErrClosed} },
		"string":          func() error { panic("in a handler") },
	} {
		got, _ := execute(t, configure(lambda.NewHandler(function).Invoke, asl.Task{Name: "A", Call: call, End: true}), `{}`)
		expect(t, "error", got.Error, want)
		var cause struct{ ErrorType, ErrorMessage string }
		if err := json.Unmarshal([]byte(got.Cause), &cause); err != nil || cause.ErrorType != want || cause.ErrorMessage == "" {
			t.Errorf("the cause of %s is %s", want, got.Cause)
		}
	}
}

// retryDelays raises the errors in turn, then succeeds. It returns the seconds between the attempts.
func retryDelays(t *testing.T, retry []asl.Retrier, names ...string) ([]float64, runner.Execution, []runner.Event) {
	var times []time.Time
	got, history := execute(t, configure(func(context.Context, []byte) ([]byte, error) {
		if times = append(times, time.Now()); len(times) <= len(names) {
			return nil, raise(names[len(times)-1])
		}
		return []byte(`"fine"`), nil
	}, asl.Task{Name: "A", Call: call, Retry: retry, Catch: catchAll("Caught"), End: true}, asl.Succeed{Name: "Caught"}), `{"kept":1}`)
	var delays []float64
	for i := 1; i < len(times); i++ {
		delays = append(delays, times[i].Sub(times[i-1]).Seconds())
	}
	return delays, got, history
}

func TestRetry(t *testing.T) {
	inVirtualTime(t, "doubles three times by default, then leaves the error to Catch", func(t *testing.T) {
		delays, got, history := retryDelays(t, []asl.Retrier{{ErrorEquals: []string{"X"}}, {ErrorEquals: []string{asl.ErrAll}}}, "X", "X", "X", "X")
		expect(t, "delays", delays, []float64{1, 2, 4})
		expect(t, "output", got.Output, `{"error":{"Cause":"{\"errorMessage\":\"it broke\",\"errorType\":\"X\"}","Error":"X"},"kept":1}`)
		expect(t, "events", len(history), 9+3*3)
		expect(t, "transitions", runner.Transitions(history), 4+3)
	})
	inVirtualTime(t, "counts and caps each retrier on its own", func(t *testing.T) {
		delays, got, _ := retryDelays(t, []asl.Retrier{
			{ErrorEquals: []string{"X"}, IntervalSeconds: 2, BackoffRate: 3, MaxDelaySeconds: 10},
			{ErrorEquals: []string{"Y"}, IntervalSeconds: 5, MaxAttempts: 1},
		}, "X", "Y", "X", "X")
		expect(t, "delays", delays, []float64{2, 5, 6, 10})
		expect(t, "output", got.Output, `"fine"`)
	})
	inVirtualTime(t, "spreads delays below the cap with jitter", func(t *testing.T) {
		delays, _, _ := retryDelays(t, []asl.Retrier{
			{ErrorEquals: []string{"X"}, IntervalSeconds: 10, MaxDelaySeconds: 10, MaxAttempts: 100, JitterStrategy: asl.FullJitter},
		}, slices.Repeat([]string{"X"}, 100)...)
		if low, high := slices.Min(delays), slices.Max(delays); low > 4 || high < 6 || high > 10 {
			t.Errorf("delays run from %v to %v", low, high)
		}
	})
}

func TestInvocation(t *testing.T) {
	inVirtualTime(t, "a task's timeout does not stop the handler", func(t *testing.T) {
		finished := make(chan error)
		got, history := execute(t, configure(func(ctx context.Context, _ []byte) ([]byte, error) {
			time.Sleep(time.Minute)
			finished <- ctx.Err()
			return nil, nil
		}, asl.Task{Name: "A", Call: call, TimeoutSeconds: 5, End: true}), `{}`)
		expect(t, "error", got.Error, asl.ErrTimeout)
		expect(t, "event", history[4].Type, runner.FunctionTimedOut)
		expect(t, "the handler's context", <-finished, nil)
	})
	inVirtualTime(t, "a handler that overruns its deadline is a Lambda fault", func(t *testing.T) {
		got, _ := execute(t, configure(func(ctx context.Context, _ []byte) ([]byte, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, asl.Task{Name: "A", Call: call, End: true}), `{}`)
		expect(t, "retried as a Lambda fault", slices.Contains(asl.LambdaFaults(), got.Error), true)
		expect(t, "duration", got.Stopped.Sub(got.Started), 15*time.Minute)
	})
	inVirtualTime(t, "a handler learns who called it", func(t *testing.T) {
		got, _ := execute(t, configure(func(ctx context.Context, _ []byte) ([]byte, error) {
			caller, _ := runner.Caller(ctx)
			invocation, _ := lambdacontext.FromContext(ctx)
			return json.Marshal([]any{caller.Name, invocation.InvokedFunctionArn, len(invocation.AwsRequestID)})
		}, asl.Task{Name: "A", Call: call, End: true}), `{}`)
		expect(t, "output", got.Output, `["run","arn:aws:lambda:local:000000000000:function:slipway-begin",36]`)
	})
	inVirtualTime(t, "a long cause is cut", func(t *testing.T) {
		got, _ := execute(t, configure(func(context.Context, []byte) ([]byte, error) {
			return nil, errors.New(strings.Repeat("x", 50_000))
		}, asl.Task{Name: "A", Call: call, End: true}), `{}`)
		expect(t, "length", len(got.Cause), 32_768)
	})
}

func withChild(handler runner.HandlerFunc, parent ...asl.State) runner.Config {
	config := configure(handler, parent...)
	config.Definitions[workflow.Roll] = asl.Definition{States: []asl.State{
		asl.Wait{Name: "Pause", Seconds: 60, Next: "Work"},
		asl.Task{Name: "Work", Call: call, ResultPath: "$.worked", End: true},
	}}
	return config
}

func TestChild(t *testing.T) {
	roll := asl.Task{Name: "Roll", Call: asl.StartAndWait(workflow.Roll, "$.child"), End: true}
	inVirtualTime(t, "its output is the state's, for six events", func(t *testing.T) {
		got, history := execute(t, withChild(echo, roll), `{"child":"c"}`)
		expect(t, "output", got.Output, `{"child":"c","worked":{"child":"c"}}`)
		expect(t, "history", types(history[1:7]), []runner.EventType{
			"TaskStateEntered", "TaskScheduled", "TaskStarted", "TaskSubmitted", "TaskSucceeded", "TaskStateExited",
		})
	})
	inVirtualTime(t, "its failure is described in the cause", func(t *testing.T) {
		got, _ := execute(t, withChild(func(context.Context, []byte) ([]byte, error) { return nil, raise("X") }, roll), `{"child":"c"}`)
		expect(t, "error", got.Error, asl.ErrTaskFailed)
		var cause struct{ Status, Error, Input string }
		expect(t, "decoding the cause", json.Unmarshal([]byte(got.Cause), &cause), nil)
		expect(t, "cause", fmt.Sprint(cause), `{FAILED X {"child":"c"}}`)
	})
	inVirtualTime(t, "its name obeys the rules for names", func(t *testing.T) {
		config := withChild(echo, asl.Task{Name: "First", Call: roll.Call, Next: "Roll"}, roll)
		for child, want := range map[string]string{`"c"`: "ExecutionAlreadyExists", `"a:b"`: "InvalidName", `""`: "Validation", `1`: "Validation"} {
			got, _ := execute(t, config, `{"child":`+child+`}`)
			expect(t, child, got.Error, "StepFunctions."+want+"Exception")
		}
	})
	inVirtualTime(t, "it is stopped with its parent", func(t *testing.T) {
		r := open(t, withChild(echo, roll))
		parent := must(r.Start(workflow.Provision, "", []byte(`{"child":"c"}`)))
		synctest.Wait()
		must(r.Stop(parent.ARN, "", ""))
		synctest.Wait()
		child := r.List()[0]
		expect(t, "parent", child.Parent, parent.ARN)
		expect(t, "status", child.Status, runner.Aborted)
	})
	inVirtualTime(t, "stopping it fails the parent's task", func(t *testing.T) {
		r := open(t, withChild(echo, roll))
		parent := must(r.Start(workflow.Provision, "", []byte(`{"child":"c"}`)))
		synctest.Wait()
		must(r.Stop(r.List()[0].ARN, "", ""))
		expect(t, "error", must(r.Wait(t.Context(), parent.ARN)).Error, asl.ErrTaskFailed)
	})
}
