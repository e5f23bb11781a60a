package functions_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/control"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/rollout"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/release"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

func TestALongQueueDrainsWithoutASweepAndIsNeverReadWhole(t *testing.T) {
	limits := deployment.Limits{Fleet: 7, Account: 2, Region: 3}
	inFleet(t, deployment.Config{Limits: limits}, func(t *testing.T, f *fleet) {
		const clusters = 150
		f.pass(time.Second)
		meter, crowd := f.Meter(), watchCrowd(f, time.Minute)
		for i := range clusters {
			f.put(spread(i, 5, 10))
			f.pass(time.Millisecond)
		}
		f.pass(30 * time.Minute)
		for i := range clusters {
			f.expectApplied(spread(i, 5, 10).Alias, 1)
		}
		if f.expectExecutions(clusters); crowd.peak() != limits {
			t.Errorf("the peaks were %+v", crowd.peak())
		}
		if each := meter.ByKind()["queued"].Reads / clusters; each > 5 {
			t.Errorf("the queue took %.1f read units for each cluster", each)
		}
	})
}

func TestTheSweepReadsAgainOnlyTheClustersThatNeedIt(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		const clusters = 40
		for i := range clusters {
			f.put(spread(i, 5, 10))
		}
		f.pass(time.Minute)
		f.steer("c0001", control.Pause(""))
		f.sweepFor(time.Minute)
		f.Deliveries.Store(0)
		f.set("c0007", "size", "larger")
		f.pass(time.Second)
		meter := f.Meter()
		f.sweepFor(time.Minute)
		f.expectApplied("c0007", 2)
		before := meter.Total()
		f.sweepFor(time.Minute)
		if after := meter.Total(); after.Reads-before.Reads > clusters/2 {
			t.Errorf("an idle sweep took %.1f read units", after.Reads-before.Reads)
		}
	})
}

type forgetfulArchive struct{ audit.Archive }

func (forgetfulArchive) Add(context.Context, string, []byte) error { return nil }

func TestTheSweepOfALargeFleetReadsWhatIsDueAndMissesNothing(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		const clusters = 110
		f.pass(time.Second)
		var metrics bytes.Buffer
		f.Env.Archive, f.Env.Metrics = forgetfulArchive{}, &metrics
		f.reviews()
		for i := range clusters {
			c := spread(i, 5, 10)
			if i == 3 {
				c.ConfigItems["slipway_drift_interval"] = "30m"
			}
			f.put(c)
		}
		f.pass(time.Minute)
		f.sweepFor(2 * time.Minute)
		f.Deliveries.Store(0)
		meter := f.Meter()
		listings := &listingCounter{Table: meter}
		f.Env.Store = listings
		sweep := func(expected ...string) {
			t.Helper()
			metrics.Reset()
			f.sweepFor(time.Minute)
			for _, metric := range expected {
				if !strings.Contains(metrics.String(), metric) {
					t.Errorf("want %s in %s", metric, &metrics)
				}
			}
		}
		if sweep(`"Clusters":110`, `"ClustersFailing":0`); meter.Total().Reads > 9 || meter.Total().Writes > 1 {
			t.Errorf("an idle sweep took %+v units", meter.Total())
		}

		t.Log("a change whose event was lost is started, and its failure is retried in time")
		f.give(workflow.Stacks, fails(fault.Failed("StackFailed", "no room")))
		f.set("c0007", "size", "larger")
		sweep()
		f.give(workflow.Stacks, nil)
		sweep(`"ClustersFailing":1`)
		f.sweepFor(2 * time.Minute)
		f.expectApplied("c0007", 2)
		sweep(`"ClustersFailing":0`)

		t.Log("the lock of an execution that was stopped unheard is freed")
		f.MuteStatusChanges.Store(true)
		f.give(workflow.Stacks, blocked)
		f.set("c0008", "size", "larger")
		f.sweepFor(2 * time.Minute)
		sweep(`"RunsActive":1`)
		f.give(workflow.Stacks, func(context.Context, *run.Run) (progress.Result, error) { return progress.Done("done"), nil })
		_, err := f.Runner.Stop(f.state("c0008").Lock.Execution, "", "")
		f.must(err)
		f.sweepFor(10 * time.Minute)
		f.expectApplied("c0008", 2)

		t.Log("a drift check starts at its time")
		if f.sweepFor(time.Until(f.state("c0003").Applied.At.Add(29 * time.Minute))); f.driftChecks() != 0 {
			t.Error("it came early")
		}
		if f.sweepFor(6 * time.Minute); f.driftChecks() != 1 || listings.count.Load() != 0 {
			t.Errorf("there were %d checks and %d listings of the fleet", f.driftChecks(), listings.count.Load())
		}

		t.Log("a write that logs nothing is found within the hour")
		f.amend(func(known *state.Cluster) { known.Unfinished = true }, "c0009")
		f.sweepFor(30 * time.Minute)
		if f.expectApplied("c0009", 1); listings.count.Load() != 1 {
			t.Errorf("there were %d listings of the fleet", listings.count.Load())
		}

		t.Log("a pause shows once it holds up a retry")
		f.give(workflow.Stacks, fails(fault.Failed("StackFailed", "no room")))
		f.set("c0010", "size", "larger")
		sweep()
		f.steer("c0010", control.Pause(""))
		f.sweepFor(4 * time.Minute)
		f.expectReady("c0010", cluster.Unknown, target.Paused)

		t.Log("a slow sweep does not hide a failure whose entries a quicker one has archived")
		f.push("other", "v1")
		sweep()
		listings.beforeAgenda = func() {
			f.set("c0011", "size", "larger")
			for _, name := range []string{"third", "fourth"} {
				f.push(name, "v1")
				f.must(f.Sweep())
				f.pass(10 * time.Second)
			}
			f.expectReady("c0011", cluster.False, "StackFailed")
		}
		sweep()
		f.give(workflow.Stacks, nil)
		f.sweepFor(4 * time.Minute)
		f.expectApplied("c0011", 2)

		t.Log("a push whose event was lost gets its rollout")
		f.push("stable", "v2")
		if sweep(); f.rollout().Status != rollout.Running {
			t.Errorf("the rollout is %+v", f.rollout())
		}
	})
}

func TestTheSweepFollowsARolloutWithoutListingTheFleet(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		const clusters = 110
		f.pass(time.Second)
		f.Env.Archive = forgetfulArchive{}
		for i := range clusters {
			f.put(spread(i, 5, 10))
		}
		f.pass(time.Minute)
		listings := &listingCounter{Table: f.Env.Store}
		f.Env.Store = listings
		var broken atomic.Bool
		f.give(workflow.Stacks, func(_ context.Context, r *run.Run) (progress.Result, error) {
			if time.Sleep(40 * time.Second); broken.Load() {
				return progress.Result{}, fault.Failed("StackFailed", "no room")
			}
			return progress.Done("done"), nil
		})
		f.pushWith("v2", "waves: [{name: all, concurrency: 2, soak: 0s}]")
		f.sweepFor(3 * time.Minute)
		listings.count.Store(0)
		expect := func(status rollout.Status) {
			t.Helper()
			if f.expectRollout(status, ""); listings.count.Load() > 0 {
				t.Errorf("with the rollout %s, there were %d listings of the fleet", status, listings.count.Load())
			}
		}
		failing := func() (aliases []string) {
			for i := range clusters {
				if alias := spread(i, 5, 10).Alias; f.state(alias).Delay != nil {
					aliases = append(aliases, alias)
				}
			}
			return aliases
		}

		t.Log("an admission whose dispatch was lost gets its run")
		f.Env.Workflows = &forgetfulStarter{Workflows: f.Env.Workflows}
		f.sweepFor(10 * time.Minute)
		expect(rollout.Running)
		if lost := f.Env.Workflows.(*forgetfulStarter).lost.Load(); lost == nil {
			t.Fatal("no start was lost")
		} else if known, _, err := state.Items.Get(t.Context(), f.Registry.Table, *lost); err != nil || known.Applied.Commit != "v2" {
			t.Errorf("%s has applied %+v: %v", *lost, known.Applied, err)
		}

		t.Log("members that fail between two sweeps are retried in time, although the rollout has halted")
		broken.Store(true)
		f.pass(3 * time.Minute)
		failed := failing()
		broken.Store(false)
		if f.sweepFor(6 * time.Minute); len(failed) == 0 || len(failing()) > 0 {
			t.Errorf("of %v, %v still fail", failed, failing())
		}
		expect(rollout.Halted)

		t.Log("its end makes the clusters due that it has not reached, and nothing logs that")
		f.Deliveries.Store(0)
		_, err := channel.Heads.Update(t.Context(), f.Registry.Table, "stable", func(head *channel.Head) error {
			head.Complete()
			return nil
		})
		f.must(err)
		f.sweepFor(5 * time.Minute)
		f.expectVersions("c0108=v2 c0109=v2")
	})
}

func TestAStepwiseUpgradeInALargeFleetGoesOnAfterAFailedSweep(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.pass(time.Second)
		f.Env.Archive = forgetfulArchive{}
		for i := range 110 {
			f.put(spread(i, 5, 10))
		}
		f.sweepFor(3 * time.Minute)
		listings := &listingCounter{Table: f.Env.Store}
		f.Env.Store = listings
		f.give(workflow.Stacks, func(ctx context.Context, r *run.Run) (progress.Result, error) {
			return progress.Done("done"), r.Update(ctx, func(known *state.Cluster) {
				known.ReachKubernetes(cmp.Or(known.Step("1.36", r.Situation.Releases[release.Kubernetes]), known.Kubernetes))
			})
		})
		f.amend(func(known *state.Cluster) { known.Kubernetes = "1.33" }, "c0001")
		f.steer("c0001", control.Stepwise("1.36"))
		f.set("c0001", "kubernetes_version", "1.36")
		f.pass(time.Minute)

		listings.failing.Store(true)
		if err := f.Sweep(); err == nil || f.state("c0001").Kubernetes != "1.34" {
			t.Fatalf("the cluster has Kubernetes %s, and the sweep ended with %v", f.state("c0001").Kubernetes, err)
		}
		listings.failing.Store(false)
		if f.sweepFor(3 * time.Minute); f.state("c0001").Kubernetes == "1.34" {
			t.Error("the next step has not begun")
		}
	})
}

// forgetfulStarter says that it has started the first run, and has not.
type forgetfulStarter struct {
	deployment.Workflows
	lost atomic.Pointer[string]
}

func (s *forgetfulStarter) Start(ctx context.Context, which workflow.Workflow, name string, input workflow.Input) (string, error) {
	if which == workflow.Provision && s.lost.CompareAndSwap(nil, &input.Cluster) {
		return "", nil
	}
	return s.Workflows.Start(ctx, which, name, input)
}

// listingCounter counts the listings of all records.
type listingCounter struct {
	store.Table
	count   atomic.Int32
	failing atomic.Bool
	// beforeAgenda is called once, when a sweep is about to store its agenda.
	beforeAgenda func()
}

func (l *listingCounter) Commit(ctx context.Context, writes ...store.Write) error {
	if writes[0].Item.Kind == "agenda" && l.beforeAgenda != nil {
		call := l.beforeAgenda
		l.beforeAgenda = nil
		call()
	}
	return l.Table.Commit(ctx, writes...)
}

func (l *listingCounter) List(ctx context.Context, kind string) ([]store.Item, error) {
	if kind == registry.Records.Name {
		if l.count.Add(1); l.failing.Load() {
			return nil, errors.New("throttled")
		}
	}
	return l.Table.List(ctx, kind)
}

func TestChecksForReleasesKeepTheLimitsAndPassNoClusterOver(t *testing.T) {
	inFleet(t, deployment.Config{Limits: deployment.Limits{Account: 2}}, func(t *testing.T, f *fleet) {
		f.reviews()
		for i := range 5 {
			c := record(fmt.Sprint("c", i))
			c.ConfigItems["slipway_auto_update"] = "images"
			f.put(c)
		}
		f.pass(time.Hour)
		// No check succeeds here, so each is due again after an hour.
		for _, want := range []int{2, 4, 5, 5, 5, 5, 7} {
			f.must(f.Sweep())
			f.pass(11 * time.Minute)
			if checks := slices.DeleteFunc(f.executions(), func(e runner.Execution) bool { return !strings.Contains(e.Name, "-releases-") }); len(checks) != want {
				t.Fatalf("there were %d checks, want %d", len(checks), want)
			}
		}
	})
}

func TestDriftChecksKeepTheLimitsAndPassNoClusterOver(t *testing.T) {
	inFleet(t, deployment.Config{Limits: deployment.Limits{Account: 2}}, func(t *testing.T, f *fleet) {
		f.reviews()
		for i := range 7 {
			c := record(fmt.Sprint("c", i))
			c.ConfigItems["slipway_drift_interval"] = "5m"
			f.put(c)
		}
		f.pass(time.Hour)
		for sweeps := 1; sweeps <= 4; sweeps++ {
			f.must(f.Sweep())
			if f.pass(6 * time.Minute); f.driftChecks() != 2*sweeps {
				t.Fatalf("%d sweeps have started %d checks", sweeps, f.driftChecks())
			}
		}
		for i := range 7 {
			if f.state(fmt.Sprint("c", i)).Review.Drift.StartedAt.IsZero() {
				t.Errorf("c%d was passed over", i)
			}
		}
	})
}

func TestAnAccountsClustersAreFoundBeforeAndAfterTheyAreIndexed(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		const account = "aws:000000000001"
		f.Deliveries.Store(0)
		usual := spread(0, 3, 3)
		usual.ID = account + ":eu-central-1:c0000"
		f.put(usual)
		// As release 042c5ef stored them, with no entry in the index.
		for i := 1; i < 6; i++ {
			c := spread(i, 3, 3)
			f.must(registry.Records.Set(t.Context(), f.Registry.Table, c.ID, registry.Record{Cluster: *c, Generation: 1}))
		}
		expect := func(want ...string) {
			t.Helper()
			near, _, err := target.Near(t.Context(), f.Registry.Table, account)
			var got []string
			for _, s := range near {
				got = append(got, s.Alias())
			}
			if f.must(err); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
		expect("c0000", "c0001", "c0002", "c0003", "c0004", "c0005")
		f.sweepFor(time.Minute)
		expect("c0000", "c0001", "c0002")
		f.put(spread(6, 7, 7))
		expect("c0000", "c0001", "c0002", "c0006")
	})
}

// laggard answers each read that may lag with the first version that it has seen of the item.
type laggard struct {
	store.Table
	first sync.Map
}

func (l *laggard) Get(ctx context.Context, kind, key string) (store.Item, error) {
	item, err := l.Table.Get(ctx, kind, key)
	if first, _ := l.first.LoadOrStore([2]string{kind, key}, item); store.MayLag(ctx) {
		if item, err = first.(store.Item), nil; item.Version == 0 {
			err = store.ErrNotFound
		}
	}
	return item, err
}

func TestReadsThatLagEndNoRunAndLoseNoChange(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.pass(time.Second)
		f.Env.Store = &laggard{Table: f.Env.Store}
		f.give(workflow.Stacks, func(_ context.Context, r *run.Run) (progress.Result, error) {
			select {
			case <-r.Interrupted():
				return progress.Wait("interrupted"), nil
			case <-time.After(30 * time.Second):
				return progress.Done("done"), nil
			}
		})
		f.put(record("shop"))
		f.pass(10 * time.Second)
		f.set("shop", "size", "larger")
		f.pass(5 * time.Minute)
		f.expectApplied("shop", 2)
		f.push("stable", "v2")
		f.pass(time.Hour)
		f.expectVersions("shop=v2")
		f.expectReady("shop", cluster.True, "Provisioned")
		f.expectExecutions(3)
	})
}
