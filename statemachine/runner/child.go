package runner

import (
	"context"
	"errors"
	"strings"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
)

// runChild is the startExecution.sync:2 integration.
func (e *execution) runChild(ctx context.Context, workflow workflow.Workflow, request object) (any, error) {
	request["StateMachineArn"] = e.runner.machines[workflow].ARN
	if err := e.recordAll(Event{Type: ChildScheduled, Data: encode(request)}, Event{Type: ChildStarted}); err != nil {
		return nil, err
	}
	child, err := e.startChild(workflow, request)
	if err != nil {
		return nil, e.recordFailure(Event{Type: ChildFailed}, err)
	}
	defer child.abort("", "the parent execution stopped waiting: "+e.initial.ARN)

	submitted := object{"ExecutionArn": child.initial.ARN, "StartDate": child.initial.Started.UnixMilli()}
	if err := e.record(Event{Type: ChildSubmitted, Data: encode(submitted)}); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, e.recordFailure(Event{Type: ChildTimedOut}, &failure{name: asl.ErrTimeout})
	case <-child.done:
	}

	ended := child.snapshot()
	result := encode(description(ended))
	if ended.Status != Succeeded {
		return nil, e.recordFailure(Event{Type: ChildFailed}, &failure{name: asl.ErrTaskFailed, cause: result})
	}
	if err := e.checkSize(result); err != nil {
		return nil, e.recordFailure(Event{Type: ChildFailed}, err)
	}
	return decode(result), e.record(Event{Type: ChildSucceeded, Data: result})
}

func (e *execution) startChild(workflow workflow.Workflow, request object) (*execution, error) {
	name, isText := request["Name"].(string)
	if _, named := request["Name"]; named && (!isText || name == "") {
		return nil, fail("StepFunctions.ValidationException", "%s is not an execution name", encode(request["Name"]))
	}
	input, isText := request["Input"].(string)
	switch {
	case request["Input"] == nil:
		input = "{}"
	case !isText:
		input = encode(request["Input"])
	}
	child, err := e.runner.start(workflow, name, input, e.initial.ARN)
	if code, refused := errors.AsType[Code](err); refused {
		return nil, fail("StepFunctions."+strings.TrimSuffix(string(code), "Exception")+"Exception", "%v", err)
	}
	return child, err
}

// description is what the integration reports of a child. Its Input is JSON only after a success,
// and otherwise a string.
func description(child Execution) object {
	described := object{
		"ExecutionArn":    child.ARN,
		"StateMachineArn": child.Machine,
		"Name":            child.Name,
		"Status":          child.Status,
		"StartDate":       child.Started.UnixMilli(),
		"StopDate":        child.Stopped.UnixMilli(),
		"Input":           child.Input,
	}
	if child.Status == Succeeded {
		described["Input"], described["Output"] = decode(child.Input), decode(child.Output)
	}
	if child.Error != "" {
		described["Error"] = child.Error
	}
	if child.Cause != "" {
		described["Cause"] = child.Cause
	}
	return described
}
