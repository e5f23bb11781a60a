package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

func TestNewRefusesWhatItCannotRun(t *testing.T) {
	for want, state := range map[string]asl.State{
		"function tidy has no handler":          asl.Task{Name: "A", Call: asl.Invoke(workflow.Tidy), End: true},
		"child workflow roll has no definition": asl.Task{Name: "A", Call: asl.StartAndWait(workflow.Roll, "$.a"), End: true},
		`it leads to "B"`:                       asl.Pass{Name: "A", Next: "B"},
	} {
		if _, err := runner.New(t.Context(), configure(echo, state)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStart(t *testing.T) {
	config := configure(echo, asl.Wait{Name: "A", Seconds: 60, Next: "B"}, asl.Succeed{Name: "B"})
	refused := func(t *testing.T, r *runner.Runner, name, input string, want runner.Code) {
		t.Helper()
		if _, err := r.Start(workflow.Provision, name, []byte(input)); !errors.Is(err, want) {
			t.Errorf("starting %q: got %v, want %s", name, err, want)
		}
	}
	inVirtualTime(t, "a name is idempotent while running, then taken for 90 days", func(t *testing.T) {
		r := open(t, config)
		first := must(r.Start(workflow.Provision, "a", []byte(`1`)))
		time.Sleep(time.Second)
		expect(t, "second start", must(r.Start(workflow.Provision, "a", []byte(`1`))), first)
		refused(t, r, "a", `2`, runner.ExecutionAlreadyExists)
		time.Sleep(90 * 24 * time.Hour)
		refused(t, r, "a", `1`, runner.ExecutionAlreadyExists)
		time.Sleep(time.Minute)
		expect(t, "input", must(r.Start(workflow.Provision, "a", nil)).Input, "{}")
		expect(t, "executions", len(r.List()), 1)
	})
	inVirtualTime(t, "bad names and inputs start nothing", func(t *testing.T) {
		r := open(t, config)
		for _, name := range []string{"aws:123:eu-central-1:a", "a b", "a/b", "a*", "a\x00", "\xff", strings.Repeat("a", 81)} {
			refused(t, r, name, `{}`, runner.InvalidName)
		}
		refused(t, r, "a", `{cluster: a}`, runner.InvalidExecutionInput)
		refused(t, r, "a", `"`+strings.Repeat("x", runner.MaxPayloadBytes)+`"`, runner.InvalidRequest)
		expect(t, "executions", len(r.List()), 0)
		must(r.Start(workflow.Provision, strings.Repeat("a", 80), nil))
	})
}

func TestEnding(t *testing.T) {
	// slow takes a minute unless it is cancelled, and then a second more to return.
	slow := func(outcome *atomic.Value) runner.HandlerFunc {
		return func(ctx context.Context, _ []byte) ([]byte, error) {
			select {
			case <-time.After(time.Minute):
				outcome.Store("finished")
			case <-ctx.Done():
				time.Sleep(time.Second)
				outcome.Store("cancelled")
			}
			return nil, raise("X")
		}
	}
	inVirtualTime(t, "Stop skips Catch and lets the handler run on", func(t *testing.T) {
		var outcome atomic.Value
		r := open(t, pollLoop(slow(&outcome)))
		arn := must(r.Start(workflow.Provision, "", nil)).ARN
		synctest.Wait()
		stopped := must(r.Stop(arn, "Operator", "asked"))
		expect(t, "ending", []string{string(stopped.Status), stopped.Error, stopped.Cause}, []string{"ABORTED", "Operator", "asked"})
		time.Sleep(time.Hour)
		expect(t, "handler", outcome.Load(), "finished")
		expect(t, "states", runner.Visited(must(r.History(arn))), []string{"Look"})
		expect(t, "a second stop", must(r.Stop(arn, "Other", "")), stopped)
	})
	inVirtualTime(t, "Close cancels the handler and waits for it", func(t *testing.T) {
		var outcome atomic.Value
		r := open(t, pollLoop(slow(&outcome)))
		arn := must(r.Start(workflow.Provision, "", nil)).ARN
		synctest.Wait()
		r.Close()
		expect(t, "handler", outcome.Load(), "cancelled")
		expect(t, "status", must(r.Describe(arn)).Status, runner.Aborted)
		expect(t, "states", runner.Visited(must(r.History(arn))), []string{"Look"})
		if _, err := r.Start(workflow.Provision, "", nil); err == nil {
			t.Error("a closed runner started an execution")
		}
	})
	inVirtualTime(t, "an observer sees every event once, and may stop the execution", func(t *testing.T) {
		var r *runner.Runner
		var seen []runner.Event
		var statuses []runner.Status
		config := pollLoop(doneAfter(5))
		config.Observe = func(e runner.Execution, event runner.Event) {
			seen = append(seen, event)
			if event.ChangesStatus() {
				statuses = append(statuses, e.Status)
			}
			if event.State == "Pause" {
				must(r.Stop(e.ARN, "", ""))
			}
		}
		r = open(t, config)
		arn := must(r.Start(workflow.Provision, "", nil)).ARN
		must(r.Wait(t.Context(), arn))
		expect(t, "events", seen, must(r.History(arn)))
		expect(t, "statuses", statuses, []runner.Status{runner.Running, runner.Aborted})
	})
}

func TestAThousandExecutionsRunSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, pollLoop(func(_ context.Context, payload []byte) ([]byte, error) {
			var in struct{ ID, Polls int }
			err := json.Unmarshal(payload, &in)
			return fmt.Appendf(nil, `{"id":%d,"polls":%d,"done":%t}`, in.ID, in.Polls+1, in.Polls == 10), err
		}))
		began := time.Now()
		var arns []string
		for id := range 1000 {
			arns = append(arns, must(r.Start(workflow.Provision, "", fmt.Appendf(nil, `{"id":%d}`, id))).ARN)
		}
		for id, arn := range arns {
			expect(t, "output", must(r.Wait(t.Context(), arn)).Output, fmt.Sprintf(`{"done":true,"id":%d,"polls":11}`, id))
		}
		expect(t, "virtual time", time.Since(began), 10*30*time.Second)
	})
}
