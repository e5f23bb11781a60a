package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/stepfunctions"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

const (
	functionTimeout = 5 * time.Minute
	sweepInterval   = 30 * time.Second
)

// Interceptor stands between a function and whatever invokes it. It may call next, or not, or with a context that it cancels.
type Interceptor func(ctx context.Context, function workflow.Function, event []byte, next invoke.Handler) ([]byte, error)

// Intercept puts an interceptor around every invocation until undo is called. Several nest in no fixed order.
func (s *Sandbox) Intercept(interceptor Interceptor) (undo func()) {
	s.interceptors.Store(&interceptor, nil)
	return func() { s.interceptors.Delete(&interceptor) }
}

// Function returns a deployed function. As on Lambda, a panic fails only that invocation.
func (s *Sandbox) Function(function workflow.Function) invoke.Handler {
	return func(ctx context.Context, event []byte) (answer []byte, err error) {
		handler, deployed := s.handlers[function]
		if !deployed {
			return nil, fmt.Errorf("there is no function %s", function)
		}
		for key := range s.interceptors.Range {
			interceptor, next := *key.(*Interceptor), handler
			handler = func(ctx context.Context, event []byte) ([]byte, error) {
				return interceptor(ctx, function, event, next)
			}
		}
		ctx, cancel := context.WithTimeout(ctx, functionTimeout)
		defer cancel()
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("function %s panicked: %v", function, cause)
				zerolog.Ctx(s.life).Error().Err(err).Bytes("stack", debug.Stack()).Send()
			}
		}()
		return handler(ctx, event)
	}
}

// Sweep sends the sweep its scheduled event now, and waits for it.
func (s *Sandbox) Sweep(ctx context.Context) error {
	return s.sweepWith(ctx, events.EventBridgeEvent{
		Version: "0", DetailType: "Scheduled Event", Source: "aws.events",
		AccountID: cloud.Account, Region: cloud.Region, Time: time.Now(), Detail: []byte("{}"),
	})
}

func (s *Sandbox) sweepWith(ctx context.Context, event any) error {
	payload, err := json.Marshal(event)
	if err != nil {
		return err
	}
	if _, err = s.Function(workflow.Sweep)(ctx, payload); err != nil && ctx.Err() == nil {
		zerolog.Ctx(s.life).Error().Err(err).Msg("the sweep failed")
	}
	return err
}

func (s *Sandbox) sweepOnSchedule() {
	// A negative interval never ticks.
	ticks := time.Tick(cmp.Or(s.options.SweepEvery, sweepInterval))
	for {
		select {
		case <-s.life.Done():
			return
		case <-ticks:
			_ = s.Sweep(s.life) // Logged.
		}
	}
}

// observe is the EventBridge rule that tells the sweep of a run that ended badly.
func (s *Sandbox) observe(execution runner.Execution, event runner.Event) {
	if s.options.Observe != nil {
		s.options.Observe(execution, event)
	}
	endedBadly := event.ChangesStatus() && event.Type != runner.ExecutionStarted && event.Type != runner.ExecutionSucceeded
	if endedBadly && execution.Parent == "" {
		s.background.Go(func() { _ = s.sweepWith(s.life, stepfunctions.StatusChange(execution)) })
	}
}
