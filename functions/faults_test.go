package functions_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/scripted"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/control"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

// world is what the scripted steps have made of the clusters: for each step, the version that it last worked from.
type world struct {
	mu   sync.Mutex
	made map[string]map[workflow.Function]string
}

// build gives the steps work that leaves a trace. The roll takes several looks, and leaves a surge until its last.
func (f *fleet) build() *world {
	w := &world{made: map[string]map[workflow.Function]string{}}
	write := func(ctx context.Context, r *run.Run, step workflow.Function, value string) error {
		return f.Do(ctx, scripted.Call{Name: string(step), Write: true}, func() error {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.made[r.Situation.ID] == nil {
				w.made[r.Situation.ID] = map[workflow.Function]string{}
			}
			w.made[r.Situation.ID][step] = value
			return nil
		})
	}
	for _, step := range []workflow.Function{workflow.TagSubnets, workflow.Stacks, workflow.ApplyManifests, workflow.ReleaseResources, workflow.DeleteStacks, workflow.DeleteLeftovers} {
		f.give(step, func(ctx context.Context, r *run.Run) (progress.Result, error) {
			time.Sleep(time.Second)
			return progress.Done("done"), write(ctx, r, step, r.Lock().Version)
		})
	}
	f.give(workflow.Cleanup, func(ctx context.Context, r *run.Run) (progress.Result, error) {
		if time.Since(r.Lock().Step.Since) > 2*time.Second {
			return progress.Done("drained"), write(ctx, r, workflow.Cleanup, "")
		}
		if err := r.MarkForCleanUp(ctx); err != nil {
			return progress.Result{}, err
		}
		return progress.Wait("draining"), write(ctx, r, workflow.Cleanup, "surge")
	})
	return w
}

// ending is all that must be the same after a fault as without one.
type ending struct {
	Made                             map[workflow.Function]string
	Lifecycle                        cluster.Lifecycle
	Current, Next, Last, Ready       string
	Locked, NeedsCleanUp, Unfinished bool
	Problems, Running                int
	Slots                            string
}

func (f *fleet) ending(w *world, alias string) ending {
	f.t.Helper()
	known := f.state(alias)
	ready, _ := known.Status.Conditions.Get(cluster.ReadyCondition)
	slots, err := f.Env.Store.Get(f.t.Context(), "slots", "all")
	f.must(err)
	w.mu.Lock()
	defer w.mu.Unlock()
	return ending{
		Made: maps.Clone(w.made[idOf(alias)]), Lifecycle: known.Reached, Ready: ready.Reason, Problems: len(known.Status.Problems),
		Current: known.Status.CurrentVersion, Next: known.Status.NextVersion, Last: known.Status.LastVersion,
		Locked: known.Lock != nil, NeedsCleanUp: known.NeedsCleanUp != nil, Unfinished: known.Unfinished, Slots: string(slots.Body), Running: len(f.running()),
	}
}

func (f *fleet) running() []runner.Execution {
	return slices.DeleteFunc(f.Runner.List(), func(e runner.Execution) bool { return e.Status != runner.Running })
}

// sweepThrough is sweepFor while the sweep itself may fail.
func (f *fleet) sweepThrough(span time.Duration) {
	for range span / (2 * time.Minute) {
		f.pass(2 * time.Minute)
		_ = f.Sweep() // The next one makes up for it.
	}
	f.pass(time.Minute)
}

// strike makes a change, with a fault at its nth write. Struck names that write, if there were so many.
func strike(t *testing.T, isNew bool, change func(*fleet), nth int64, fault scripted.Fault) (end ending, struck string) {
	inFleet(t, deployment.Config{}, func(_ *testing.T, f *fleet) {
		w := f.build()
		if !isNew {
			f.ready("shop")
		}
		var writes atomic.Int64
		f.Inject(func(call scripted.Call) scripted.Fault {
			if !call.Write || writes.Add(1) != nth {
				return scripted.NoFault
			}
			struck = call.Name
			return fault
		})
		change(f)
		f.sweepThrough(30 * time.Minute)
		end = f.ending(w, "shop")
	})
	return end, struck
}

var faults = []scripted.Fault{scripted.Refused, scripted.ReplyLost, scripted.Killed}

func TestAFaultAtAnyWriteToTheTableOrStartOfAWorkflowChangesNoEnding(t *testing.T) {
	changes := map[string]func(*fleet){
		"create":       func(f *fleet) { f.put(record("shop")) },
		"update":       func(f *fleet) { f.set("shop", "image", "new") },
		"new commit":   func(f *fleet) { f.push("stable", "v2") },
		"decommission": func(f *fleet) { f.ask("shop", cluster.DecommissionRequested) },
		"change in mid-run": func(f *fleet) {
			f.steer("shop", control.Run(workflow.Options{}))
			f.pass(1500 * time.Millisecond)
			f.set("shop", "image", "new")
		},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			clean, _ := strike(t, name == "create", change, 0, scripted.NoFault)
			if clean.Locked || clean.Unfinished || len(clean.Made) == 0 {
				t.Fatalf("without a fault it ends as %+v", clean)
			}
			points := 0
			for _, fault := range faults {
				for at := int64(1); ; at++ {
					end, struck := strike(t, name == "create", change, at, fault)
					if struck == "" {
						break
					}
					points++
					if diff := cmp.Diff(clean, end); diff != "" {
						t.Errorf("write %d (%s), %s (-clean +got):\n%s", at, struck, fault, diff)
					}
				}
			}
			t.Logf("%d fault points", points)
		})
	}
}

// storm writes to the clusters while a fifth of all calls fail, events are lost or doubled, and executions are stopped.
func (f *fleet) storm(seed uint64, clusters, writers, writes int) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	draw := func(n int) int {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(n)
	}
	f.Inject(func(scripted.Call) scripted.Fault {
		if draw(5) > 0 {
			return scripted.NoFault
		}
		return faults[draw(len(faults))]
	})
	defer f.Inject(nil)
	var writing sync.WaitGroup
	for writer := range writers {
		writing.Go(func() {
			for i := range writes {
				time.Sleep(time.Duration(draw(90)) * time.Second)
				f.Deliveries.Store(int32(draw(3)))
				f.MuteStatusChanges.Store(draw(2) == 0)
				f.set(fmt.Sprint("c", draw(clusters)), "write", fmt.Sprint(writer, i))
				if running := f.running(); len(running) > 0 && draw(8) == 0 {
					_, _ = f.Runner.Stop(running[draw(len(running))].ARN, "", "") // It may just have ended.
				}
			}
		})
	}
	f.sweepThrough(20 * time.Minute)
	writing.Wait()
}

func TestTwoHundredWritesReachTwentyClustersThroughRandomFaults(t *testing.T) {
	const clusters, writers, writes = 20, 8, 25
	for seed := range uint64(2) {
		inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
			w := f.build()
			for i := range clusters {
				f.put(record(fmt.Sprint("c", i)))
			}
			f.storm(seed, clusters, writers, writes)
			f.sweepThrough(time.Hour)

			for i := range clusters {
				stored, err := f.Registry.Record(t.Context(), fmt.Sprint("c", i))
				f.must(err)
				f.expectApplied(stored.Cluster.Alias, stored.Generation)
				end := f.ending(w, stored.Cluster.Alias)
				want := map[workflow.Function]string{workflow.TagSubnets: end.Current, workflow.Stacks: end.Current, workflow.ApplyManifests: end.Current, workflow.Cleanup: ""}
				if !maps.Equal(end.Made, want) || end.Slots != "{}" || end.Running > 0 || end.NeedsCleanUp {
					t.Errorf("seed %d: cluster %s ends as %+v", seed, stored.Cluster.Alias, end)
				}
			}
		})
	}
}
