package functions_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/deployment/deploymenttest"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps/manifests"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

func TestTheSweepRecoversAMissedEvent(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.pass(time.Second)
		f.Deliveries.Store(0)
		f.put(record("shop"))
		f.pass(time.Hour)
		f.expectExecutions(0)
		f.sweepFor(time.Minute)
		f.expectApplied("shop", 1)
	})
}

func TestAFailedClusterIsRetriedWithGrowingDelay(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.give(workflow.Stacks, fails(fault.Failed("StackFailed", "resource Bucket: already exists")))
		f.put(record("shop"))
		f.pass(time.Second)
		f.sweepFor(40 * time.Minute)

		var gaps []time.Duration
		for tries := f.visitsOf(workflow.Stacks); len(tries) > 1; tries = tries[1:] {
			gaps = append(gaps, tries[1].at.Sub(tries[0].at).Round(time.Minute))
		}
		if want := []time.Duration{2 * time.Minute, 4 * time.Minute, 8 * time.Minute, 16 * time.Minute}; !slices.Equal(gaps, want) {
			t.Errorf("the retries came after %v, want %v", gaps, want)
		}
		f.expectReady("shop", cluster.False, "StackFailed")
		status := f.state("shop").Status
		if len(status.Problems) != 1 || status.NextVersion == "" || status.CurrentVersion != "" {
			t.Errorf("the status is %+v", status)
		}
		if last := f.executions()[0]; last.Error != string(fault.KindFailed) || last.Cause != "resource Bucket: already exists" {
			t.Errorf("the execution failed with %s: %s", last.Error, last.Cause)
		}

		f.give(workflow.Stacks, nil)
		f.set("shop", "bucket", "another")
		f.pass(time.Second)
		f.expectApplied("shop", 2)
	})
}

func TestRevertingAChannelRepairsWhatItsFailedRunChanged(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		f.give(workflow.ApplyManifests, fails(fault.Invalid("BadObject", "no")))
		f.push("stable", "v2")
		f.pass(time.Minute)
		f.give(workflow.ApplyManifests, nil)
		f.push("stable", "v1")
		f.pass(time.Minute)
		f.expectApplied("shop", 1)
		f.expectExecutions(3)
	})
}

func TestAPassingErrorIsRetriedWithinTheRun(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.give(workflow.TagSubnets, func(context.Context, *run.Run) (progress.Result, error) {
			if len(f.visitsOf(workflow.TagSubnets)) < 4 {
				return progress.Result{}, fault.Transient("Unavailable", "throttled")
			}
			return progress.Done("tagged"), nil
		})
		f.put(record("shop"))
		f.pass(10 * time.Minute)
		f.expectApplied("shop", 1)
		f.expectExecutions(1)
	})
}

func TestAFailureInTheChildIsTidiedAndReportedInItsOwnWords(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.give(workflow.Cleanup, func(ctx context.Context, r *run.Run) (progress.Result, error) {
			if time.Since(r.Lock().Step.Since) < 30*time.Second {
				return blocked(ctx, r)
			}
			return progress.Result{}, fault.Failed("DrainTimedOut", "node a is still held")
		})
		f.put(record("shop"))
		f.pass(90 * time.Second)
		f.expectReady("shop", cluster.False, "DrainTimedOut")
		if top := f.executions()[0]; top.Cause != "node a is still held" || f.state("shop").NeedsCleanUp != nil {
			t.Errorf("the cause is %q, and untidy is %v", top.Cause, f.state("shop").NeedsCleanUp)
		}
	})
}

func TestAStoppedExecutionIsTidiedReleasedAndRetried(t *testing.T) {
	for name, muted := range map[string]bool{"by the event": false, "by the sweep": true} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
				f.MuteStatusChanges.Store(muted)
				f.give(workflow.Cleanup, blocked)
				f.put(record("shop"))
				f.pass(time.Minute)
				_, err := f.Runner.Stop(f.executions()[0].ARN, "", "")
				f.must(err)
				f.pass(time.Second)
				if muted {
					f.sweepFor(time.Minute)
				}
				f.expectReady("shop", cluster.False, "ExecutionEnded")
				if known := f.state("shop"); known.Lock != nil || known.NeedsCleanUp != nil {
					t.Fatalf("the lock is %v, and untidy is %v", known.Lock, known.NeedsCleanUp)
				}
				f.give(workflow.Cleanup, nil)
				f.sweepFor(4 * time.Minute)
				f.expectApplied("shop", 1)
			})
		})
	}
}

func TestASuccessorWaitsForAnInvocationThatOutlivesItsRun(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		var stopped error
		f.give(workflow.Stacks, func(ctx context.Context, r *run.Run) (progress.Result, error) {
			if r.Lock().Revision.Generation > 1 {
				return progress.Done("done"), nil
			}
			<-ctx.Done()
			stopped = context.Cause(ctx)
			time.Sleep(10 * time.Second) // A request in flight. The fleet fails the test if the successor overlaps it.
			return progress.Done("too late"), nil
		})
		f.put(record("shop"))
		f.pass(time.Second)
		_, err := f.Runner.Stop(f.executions()[0].ARN, "", "")
		f.must(err)
		f.set("shop", "image", "new")
		f.pass(2 * time.Minute)
		f.expectApplied("shop", 2)
		if fault.Classify(stopped).Kind != fault.KindLockLost {
			t.Errorf("the stray invocation was stopped by %v", stopped)
		}
	})
}

func TestAStepOfARunThatLostItsLockDoesNothing(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		step := run.Harness{Function: workflow.Stacks, Unopened: true, Do: func(context.Context, *run.Run) (progress.Result, error) {
			return progress.Result{}, errors.New("the step ran")
		}}
		_, err := step.Invoke(t.Context(), f.Env, workflow.Payload{Cluster: idOf("shop"), Run: f.executions()[0].Name})
		if fault.Classify(err).Kind != fault.KindLockLost {
			t.Errorf("a redriven step returned %v", err)
		}
	})
}

func TestEveryWaitInTheParentEndsWithinItsHistory(t *testing.T) {
	// All such loops slow down alike, so the one with the latest deadline stands for them.
	slowest := manifests.Step.Harness()
	loops := 0
	for _, step := range harnesses {
		if !step.Long {
			loops++
			if step.Timeout == 0 || step.Timeout > slowest.Timeout {
				t.Errorf("step %s may wait for %s", step.Function, step.Timeout)
			}
		}
	}
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.give(slowest.Function, func(context.Context, *run.Run) (progress.Result, error) { return progress.Moving("still at it"), nil })
		f.put(record("shop"))
		f.pass(slowest.Timeout + 2*time.Minute)
		if ready := f.expectReady("shop", cluster.False, "TimedOut"); !strings.Contains(ready.Message, "still at it") {
			t.Errorf("the message does not say what was awaited: %s", ready.Message)
		}
		history, err := f.Runner.History(f.executions()[0].ARN)
		f.must(err)
		var hours time.Duration
		for _, step := range harnesses {
			if !step.Long {
				hours += step.Timeout
			}
		}
		if worst := float64(len(history)) * float64(hours) / float64(slowest.Timeout); worst > runner.MaxHistoryEvents {
			t.Errorf("one loop took %d events, so all %d together could take %.0f", len(history), loops, worst)
		}
	})
}

func TestAHugeSecretErrorLeavesPayloadsSmallAndClean(t *testing.T) {
	const secret = "s3cr3t-marker-value"
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		log := &deploymenttest.Transcript{}
		f.Env.Log = log
		f.give(workflow.Cleanup, func(_ context.Context, r *run.Run) (progress.Result, error) {
			r.Masker.Add(secret)
			text := strings.Repeat(`"server said" `+secret+"\x1b[2J<\n", 10_000)
			if len(f.visitsOf(workflow.Cleanup)) < 3 {
				return progress.Wait("%s", text), nil
			}
			return progress.Result{}, errors.New(text)
		})
		f.put(record("shop"))
		f.pass(time.Minute)
		written := []string{log.String(), f.expectReady("shop", cluster.False, "Error").Message}
		for _, execution := range f.Runner.List() {
			history, err := f.Runner.History(execution.ARN)
			f.must(err)
			for _, event := range history {
				if written = append(written, event.Data, event.Cause); len(event.Data) >= 4096 {
					t.Errorf("%s in %q carries %d bytes", event.Type, event.State, len(event.Data))
				}
			}
		}
		if all := strings.Join(written, ""); strings.Contains(all, secret) || strings.Contains(all, "\x1b") {
			t.Error("a secret or a terminal escape got out")
		}
	})
}
