package asl

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// StartAndWaitResource runs a child execution to its end, and returns its output as JSON.
const StartAndWaitResource = "arn:aws:states:::states:startExecution.sync:2"

const (
	functionPrefix = "${function_"
	workflowPrefix = "${workflow_"
)

// Call is what a Task does. Build one with Invoke or StartAndWait.
type Call struct {
	Resource       string
	Parameters     Object `json:",omitempty"`
	ResultSelector Object `json:",omitempty"`
	OutputPath     Path   `json:",omitempty"`
}

// Invoke hands the state's input to a function. The function's answer is the result.
func Invoke(function workflow.Function) Call {
	return Call{Resource: FunctionPlaceholder(function)}
}

// With sends the filled-in template instead of the state's input.
func (c Call) With(parameters Object) Call {
	c.Parameters = parameters
	return c
}

// StartAndWait hands the state's input to a child execution, named by the text that name finds.
// The child's output becomes the state's. If the child does not succeed the error is
// ErrTaskFailed, and the cause is the child's description in JSON, with its Status, Error and Cause.
func StartAndWait(workflow workflow.Workflow, name Path) Call {
	return Call{
		Resource:   StartAndWaitResource,
		Parameters: Object{"StateMachineArn": WorkflowPlaceholder(workflow), "Name.$": string(name), "Input.$": "$"},
		OutputPath: "$.Output",
	}
}

// FunctionPlaceholder stands for a function's ARN until deployment.
func FunctionPlaceholder(function workflow.Function) string {
	return placeholder(functionPrefix, string(function))
}

// WorkflowPlaceholder stands for a state machine's ARN until deployment.
func WorkflowPlaceholder(workflow workflow.Workflow) string {
	return placeholder(workflowPrefix, string(workflow))
}

// Function returns the function that the call invokes, if it invokes one.
func (c Call) Function() (workflow.Function, bool) {
	name, ok := placeholderName(functionPrefix, c.Resource)
	return workflow.Function(name), ok
}

// Workflow returns the child that the call starts, if it starts one.
func (c Call) Workflow() (workflow.Workflow, bool) {
	arn, _ := c.Parameters["StateMachineArn"].(string)
	name, ok := placeholderName(workflowPrefix, arn)
	return workflow.Workflow(name), ok && c.Resource == StartAndWaitResource
}

// Functions lists the functions that the definition invokes, in order of first mention.
func (d Definition) Functions() []workflow.Function { return callees(d, Call.Function) }

// Children lists the workflows that the definition starts, in order of first mention.
func (d Definition) Children() []workflow.Workflow { return callees(d, Call.Workflow) }

func callees[T comparable](d Definition, callee func(Call) (T, bool)) []T {
	var found []T
	for _, state := range d.States {
		if task, ok := state.(Task); ok {
			if name, ok := callee(task.Call); ok && !slices.Contains(found, name) {
				found = append(found, name)
			}
		}
	}
	return found
}

// Substitution keys keep to letters, digits and underscores, which every tool accepts.
func placeholder(prefix, name string) string {
	return prefix + strings.ReplaceAll(name, "-", "_") + "}"
}

func placeholderName(prefix, text string) (string, bool) {
	name, hasPrefix := strings.CutPrefix(text, prefix)
	name, hasSuffix := strings.CutSuffix(name, "}")
	return strings.ReplaceAll(name, "_", "-"), hasPrefix && hasSuffix && name != ""
}
