package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"runtime/debug"

	"github.com/aws/aws-lambda-go/lambda/messages"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
)

type executionKey struct{}

// Caller returns the execution that invoked a handler, from the handler's context.
func Caller(ctx context.Context) (Execution, bool) {
	caller, ok := ctx.Value(executionKey{}).(Execution)
	return caller, ok
}

type answer struct {
	output string
	err    error
}

// invoke gives up when ctx ends. The handler runs on, as a Lambda would, until its own deadline.
func (e *execution) invoke(ctx context.Context, function workflow.Function, payload string) (any, error) {
	err := e.recordAll(Event{Type: FunctionScheduled, Function: function, Data: payload}, Event{Type: FunctionStarted, Function: function})
	if err != nil {
		return nil, err
	}
	answered := make(chan answer, 1)
	e.runner.busy.Go(func() {
		output, err := e.callHandler(function, payload)
		answered <- answer{output, err}
	})
	select {
	case <-ctx.Done():
		return nil, e.recordFailure(Event{Type: FunctionTimedOut, Function: function}, &failure{name: asl.ErrTimeout})
	case got := <-answered:
		if err := cmp.Or(got.err, e.checkSize(got.output)); err != nil {
			return nil, e.recordFailure(Event{Type: FunctionFailed, Function: function}, err)
		}
		return decode(got.output), e.record(Event{Type: FunctionSucceeded, Function: function, Data: got.output})
	}
}

func (e *execution) callHandler(function workflow.Function, payload string) (_ string, err error) {
	r := e.runner
	ctx, cancel := context.WithTimeout(context.WithValue(r.ctx, executionKey{}, e.initial), r.config.FunctionTimeout)
	defer cancel()
	ctx = lambdacontext.NewContext(ctx, &lambdacontext.LambdaContext{AwsRequestID: randomID(), InvokedFunctionArn: r.FunctionARN(function)})
	defer func() {
		if value := recover(); value != nil {
			err = lambdaFailure(value, fmt.Sprintf("%v\n%s", value, debug.Stack()))
		}
	}()

	output, err := r.config.Handlers[function].Invoke(ctx, []byte(payload))
	switch {
	case ctx.Err() != nil:
		return "", reported("Sandbox.Timedout", fmt.Sprintf("the function did not answer within %s", r.config.FunctionTimeout))
	case err != nil:
		return "", lambdaFailure(err, err.Error())
	case len(output) == 0:
		return "null", nil
	case !json.Valid(output):
		return "", fail(asl.ErrRuntime, "function %s answered with something other than JSON", function)
	default:
		return string(output), nil
	}
}

// lambdaFailure names an error or a panic as Lambda's Go runtime does: after its outermost type,
// unless it is an InvokeResponse_Error by value.
func lambdaFailure(value any, message string) error {
	if explicit, ok := value.(messages.InvokeResponse_Error); ok {
		return reported(explicit.Type, explicit.Message)
	}
	kind := reflect.TypeOf(value)
	if kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	return reported(kind.Name(), message)
}

func reported(name, message string) error {
	return &failure{name: name, cause: encode(messages.InvokeResponse_Error{Type: name, Message: message})}
}
