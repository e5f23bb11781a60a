// Package runner executes workflow definitions in process, as Step Functions Standard would:
// with the same history, limits, error names and rules for execution names.
package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
)

// The limits of Step Functions and Lambda.
const (
	MaxPayloadBytes  = 262_144
	MaxHistoryEvents = 25_000

	maxCauseLength   = 32_768
	longestExecution = 365 * 24 * time.Hour
	nameReservation  = 90 * 24 * time.Hour
	longestFunction  = 15 * time.Minute
)

// Handler is a function as Lambda sees it, and is called concurrently. What lambda.NewHandler
// returns has this method, but reuses the bytes that it answers with: make one for each invocation.
type Handler interface {
	Invoke(ctx context.Context, payload []byte) ([]byte, error)
}

// HandlerFunc makes a Handler of a plain function.
type HandlerFunc func(ctx context.Context, payload []byte) ([]byte, error)

// Invoke calls f.
func (f HandlerFunc) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	return f(ctx, payload)
}

// Config is what a Runner executes. Only Definitions and Handlers are required.
type Config struct {
	Definitions map[workflow.Workflow]asl.Definition
	Handlers    map[workflow.Function]Handler

	// Prefix, Region and Account go into ARNs. A state machine is named <Prefix>-<workflow>.
	Prefix, Region, Account string
	// FunctionTimeout is each invocation's deadline. The default is Lambda's longest.
	FunctionTimeout time.Duration
	// MaxWait, if set, cuts short every Wait state and every delay before a retry.
	MaxWait time.Duration

	// Observe sees each execution's events in order, and holds up that execution while it runs.
	// Different executions call it at the same time. It may call any method but Close, and Wait
	// for the execution that it is observing.
	Observe func(Execution, Event)
}

// Runner holds state machines and their executions, in memory.
type Runner struct {
	config   Config
	machines map[workflow.Workflow]*machine
	ctx      context.Context
	cancel   context.CancelFunc
	busy     sync.WaitGroup

	mu      sync.Mutex
	byARN   map[string]*execution
	started []*execution
}

type machine struct {
	Machine
	states map[string]asl.State
}

// Machine is a state machine.
type Machine struct {
	Workflow   workflow.Workflow
	Name, ARN  string
	Definition asl.Definition
	Created    time.Time
}

// New checks that every definition is valid and can call what it names. Handlers inherit the
// values of ctx. When it is cancelled, so are they, and running executions are aborted.
func New(ctx context.Context, config Config) (*Runner, error) {
	config.Prefix = cmp.Or(config.Prefix, "slipway")
	config.Region = cmp.Or(config.Region, "local")
	config.Account = cmp.Or(config.Account, "000000000000")
	config.FunctionTimeout = cmp.Or(config.FunctionTimeout, longestFunction)

	r := &Runner{config: config, machines: map[workflow.Workflow]*machine{}, byARN: map[string]*execution{}}
	for _, workflow := range slices.Sorted(maps.Keys(config.Definitions)) {
		definition := config.Definitions[workflow]
		if err := config.check(definition); err != nil {
			return nil, fmt.Errorf("loading workflow %s: %w", workflow, err)
		}
		name := config.Prefix + "-" + string(workflow)
		m := &machine{
			Machine: Machine{Workflow: workflow, Name: name, ARN: r.arn("states", "stateMachine:"+name), Definition: definition, Created: time.Now()},
			states:  map[string]asl.State{},
		}
		for _, state := range definition.States {
			m.states[state.StateName()] = state
		}
		r.machines[workflow] = m
	}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r, nil
}

func (c Config) check(definition asl.Definition) error {
	problems := []error{definition.Validate()}
	for _, function := range definition.Functions() {
		if c.Handlers[function] == nil {
			problems = append(problems, fmt.Errorf("function %s has no handler", function))
		}
	}
	for _, child := range definition.Children() {
		if _, ok := c.Definitions[child]; !ok {
			problems = append(problems, fmt.Errorf("child workflow %s has no definition", child))
		}
	}
	return errors.Join(problems...)
}

func (r *Runner) arn(service, resource string) string {
	return fmt.Sprintf("arn:aws:%s:%s:%s:%s", service, r.config.Region, r.config.Account, resource)
}

// FunctionARN is the resource by which histories name a function.
func (r *Runner) FunctionARN(function workflow.Function) string {
	return r.arn("lambda", "function:"+r.config.Prefix+"-"+string(function))
}

// Machines lists the state machines by name.
func (r *Runner) Machines() []Machine {
	var machines []Machine
	for _, workflow := range slices.Sorted(maps.Keys(r.machines)) {
		machines = append(machines, r.machines[workflow].Machine)
	}
	return machines
}

// Start begins an execution, under a random name if none is given. Starting a running execution
// again with the same input returns it; any other reuse of its name is ExecutionAlreadyExists.
func (r *Runner) Start(workflow workflow.Workflow, name string, input []byte) (Execution, error) {
	e, err := r.start(workflow, name, cmp.Or(string(input), "{}"), "")
	if err != nil {
		return Execution{}, err
	}
	return e.snapshot(), nil
}

func (r *Runner) start(workflow workflow.Workflow, name, input, parent string) (*execution, error) {
	if name == "" {
		name = randomID()
	}
	m := r.machines[workflow]
	switch {
	case m == nil:
		return nil, refuse(StateMachineDoesNotExist, "there is no workflow %q", workflow)
	case !validName(name):
		return nil, refuse(InvalidName, "%q is not an execution name: use up to %d letters, digits, hyphens and underscores", name, longestName)
	case len(input) > MaxPayloadBytes:
		return nil, refuse(InvalidRequest, "the input has %d bytes, and the limit is %d", len(input), MaxPayloadBytes)
	case !json.Valid([]byte(input)):
		return nil, refuse(InvalidExecutionInput, "the input is not JSON")
	}
	arn := r.arn("states", "execution:"+m.Name+":"+name)

	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.ctx.Err(); err != nil {
		return nil, fmt.Errorf("starting execution %s on a closed runner: %w", name, err)
	}
	if existing := r.byARN[arn]; existing != nil {
		before := existing.snapshot()
		if before.Status == Running && before.Input == input {
			return existing, nil
		}
		if before.Status == Running || time.Since(before.Stopped) < nameReservation {
			return nil, refuse(ExecutionAlreadyExists, "execution %s already exists", arn)
		}
		r.started = slices.DeleteFunc(r.started, func(e *execution) bool { return e == existing })
	}
	e := newExecution(r, m, Execution{Workflow: workflow, Machine: m.ARN, Name: name, ARN: arn, Parent: parent, Input: input})
	r.byARN[arn] = e
	r.started = append(r.started, e)
	r.busy.Go(e.run)
	return e, nil
}

func (r *Runner) find(arn string) (*execution, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.byARN[arn]; e != nil {
		return e, nil
	}
	return nil, refuse(ExecutionDoesNotExist, "there is no execution %s", arn)
}

// Describe returns an execution as it is now.
func (r *Runner) Describe(arn string) (Execution, error) {
	e, err := r.find(arn)
	if err != nil {
		return Execution{}, err
	}
	return e.snapshot(), nil
}

// Wait returns when the execution has ended and Observe has seen all of it.
// An execution that failed is not an error: look at its Status.
func (r *Runner) Wait(ctx context.Context, arn string) (Execution, error) {
	e, err := r.find(arn)
	if err != nil {
		return Execution{}, err
	}
	select {
	case <-e.done:
		return e.snapshot(), nil
	case <-ctx.Done():
		return e.snapshot(), fmt.Errorf("waiting for execution %s: %w", arn, ctx.Err())
	}
}

// Stop aborts an execution, and then the child that it waits for. As on AWS, no Catch runs and
// a handler in flight runs on. An execution that has already ended stays as it is.
func (r *Runner) Stop(arn, errorName, cause string) (Execution, error) {
	e, err := r.find(arn)
	if err != nil {
		return Execution{}, err
	}
	e.abort(errorName, cause)
	return e.snapshot(), nil
}

// History returns an execution's events so far, oldest first. The caller must not change them.
func (r *Runner) History(arn string) ([]Event, error) {
	e, err := r.find(arn)
	if err != nil {
		return nil, err
	}
	return e.events(), nil
}

// List returns the executions of all workflows, newest first.
func (r *Runner) List() []Execution {
	r.mu.Lock()
	defer r.mu.Unlock()
	executions := make([]Execution, 0, len(r.started))
	for _, e := range slices.Backward(r.started) {
		executions = append(executions, e.snapshot())
	}
	return executions
}

// Close aborts what is running, cancels the handlers in flight, and waits for them to return.
func (r *Runner) Close() {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.busy.Wait()
}
