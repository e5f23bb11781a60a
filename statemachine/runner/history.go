package runner

import (
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Status is where an execution stands.
type Status string

// The statuses. Only a redrive leads back to Running.
const (
	Running   Status = "RUNNING"
	Succeeded Status = "SUCCEEDED"
	Failed    Status = "FAILED"
	TimedOut  Status = "TIMED_OUT"
	Aborted   Status = "ABORTED"
)

// Execution is an execution at one moment. Input and Output are JSON.
type Execution struct {
	Workflow workflow.Workflow
	// Machine is the state machine's ARN.
	Machine   string
	Name, ARN string
	// Parent is the ARN of the execution that started this one, if any did.
	Parent string

	Status           Status
	Started, Stopped time.Time
	Input, Output    string
	Error, Cause     string
}

// EventType is the type of a history event, as AWS spells it.
type EventType string

// The event types, besides <Type>StateEntered and <Type>StateExited for each type of state.
const (
	ExecutionStarted   EventType = "ExecutionStarted"
	ExecutionSucceeded EventType = "ExecutionSucceeded"
	ExecutionFailed    EventType = "ExecutionFailed"
	ExecutionTimedOut  EventType = "ExecutionTimedOut"
	ExecutionAborted   EventType = "ExecutionAborted"
	ExecutionRedriven  EventType = "ExecutionRedriven"

	FunctionScheduled EventType = "LambdaFunctionScheduled"
	FunctionStarted   EventType = "LambdaFunctionStarted"
	FunctionSucceeded EventType = "LambdaFunctionSucceeded"
	FunctionFailed    EventType = "LambdaFunctionFailed"
	FunctionTimedOut  EventType = "LambdaFunctionTimedOut"

	ChildScheduled EventType = "TaskScheduled"
	ChildStarted   EventType = "TaskStarted"
	ChildSubmitted EventType = "TaskSubmitted"
	ChildSucceeded EventType = "TaskSucceeded"
	ChildFailed    EventType = "TaskFailed"
	ChildTimedOut  EventType = "TaskTimedOut"

	stateEntered EventType = "StateEntered"
	stateExited  EventType = "StateExited"
)

var statusAfter = map[EventType]Status{
	ExecutionStarted:   Running,
	ExecutionSucceeded: Succeeded,
	ExecutionFailed:    Failed,
	ExecutionTimedOut:  TimedOut,
	ExecutionAborted:   Aborted,
}

// Event is one line of an execution's history.
type Event struct {
	// ID counts from 1.
	ID   int
	Time time.Time
	Type EventType
	// State is the state in which it happened, and Function the one that it is about, if any.
	State    string
	Function workflow.Function
	// Data is the JSON that went in or came out.
	Data         string
	Error, Cause string
}

// EntersState says whether the event is the first of a state. Its Data is then the state's input.
func (e Event) EntersState() bool { return strings.HasSuffix(string(e.Type), string(stateEntered)) }

// ExitsState says whether the event is the last of a state. Its Data is then the state's output.
func (e Event) ExitsState() bool { return strings.HasSuffix(string(e.Type), string(stateExited)) }

// ChangesStatus says whether AWS would announce the event on EventBridge: the start and the end.
func (e Event) ChangesStatus() bool { return statusAfter[e.Type] != "" }

// Visited lists the states that a history entered, in order.
func Visited(history []Event) []string {
	var states []string
	for _, event := range history {
		if event.EntersState() {
			states = append(states, event.State)
		}
	}
	return states
}

// Transitions counts what AWS bills: the start, the end, each state entered and each retry.
func Transitions(history []Event) int {
	count := 0
	for i, event := range history {
		retry := (event.Type == FunctionScheduled || event.Type == ChildScheduled) && !history[i-1].EntersState()
		if retry || event.EntersState() || event.ChangesStatus() {
			count++
		}
	}
	return count
}
