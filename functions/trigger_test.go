package functions_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

func TestOneWriteStartsOneRunHoweverOftenItIsDelivered(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.Deliveries.Store(5)
		f.ready("shop")
		f.put(record("shop"))
		_, err := f.Trigger([2]string{registry.Records.Name, idOf("shop")})
		f.must(err)
		f.sweepFor(10 * time.Minute)
		f.expectExecutions(1)
		if name := f.executions()[0].Name; !strings.HasPrefix(name, "shop-") {
			t.Errorf("execution %s does not start with the alias", name)
		}
	})
}

func (f *fleet) overwrite(alias, body string) {
	f.t.Helper()
	item, _ := f.Env.Store.Get(f.t.Context(), registry.Records.Name, idOf(alias))
	f.must(f.Env.Store.Commit(f.t.Context(), store.Write{Delete: body == "", Item: store.Item{
		Kind: registry.Records.Name, Key: idOf(alias), Version: item.Version, Format: 1, Body: []byte(body),
	}}))
}

func TestABadRecordBecomesItsOwnProblemAndHoldsUpNoOther(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("quiet")
		f.Deliveries.Store(0)
		f.overwrite("broken", `{"cluster": {"node_pools": 7}}`)
		f.put(record("sound"))

		reply, err := f.Trigger(
			[2]string{registry.Records.Name, idOf("broken")},
			[2]string{registry.Records.Name, idOf("sound")},
			[2]string{state.Items.Name, idOf("quiet")},
		)
		f.must(err)
		if len(reply.BatchItemFailures) > 0 {
			t.Errorf("records were left to be retried: %v", reply.BatchItemFailures)
		}
		f.sweepFor(5 * time.Minute)
		f.expectApplied("sound", 1)
		f.expectReady("broken", cluster.False, "UnreadableItem")
		if problems := f.state("broken").Status.Problems; len(problems) != 1 {
			t.Errorf("the problems are %v, want one", problems)
		}
		f.expectExecutions(2)
	})
}

func TestARecordThatIsDamagedOrGoneDestroysNothing(t *testing.T) {
	for reason, body := range map[string]string{"UnreadableItem": `{"cluster": "lifecycle_status`, "BadRecord": `{}`, target.NoRecord: ""} {
		t.Run(reason, func(t *testing.T) {
			inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
				f.ready("shop")
				f.overwrite("shop", body)
				f.sweepFor(5 * time.Minute)
				f.expectReady("shop", cluster.False, reason)
				f.expectExecutions(1)

				if byHand := f.wait(f.start(workflow.Decommission, `{"cluster": "shop"}`)); byHand.Error == "" {
					t.Errorf("decommissioning by hand ended as %s", byHand.Status)
				}
				if len(f.visitsOf(workflow.ReleaseResources)) > 0 {
					t.Error("the teardown began")
				}
			})
		})
	}
}

func TestAChangeInMidRunTakesOverAndInheritsWhatIsHalfDone(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		f.give(workflow.Cleanup, func(ctx context.Context, r *run.Run) (progress.Result, error) {
			if r.Lock().Revision.Generation == 2 {
				return blocked(ctx, r)
			}
			if r.State().NeedsCleanUp == nil {
				t.Error("the newer revision did not inherit the temporary changes")
			}
			return progress.Done("done"), nil
		})
		f.set("shop", "image", "never-joins")
		f.pass(time.Hour)
		f.set("shop", "image", "fixed")
		f.pass(2 * time.Minute)
		f.expectApplied("shop", 3)
		if len(f.visitsOf(workflow.Tidy)) > 0 {
			t.Error("the hand-over undid the surge")
		}
	})
}

func TestAWatchingStepHearsOfANewerRevisionWithinSeconds(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.give(workflow.Stacks, func(_ context.Context, r *run.Run) (progress.Result, error) {
			if r.Lock().Revision.Generation > 1 {
				return progress.Done("done"), nil
			}
			select {
			case <-r.Interrupted():
			case <-time.After(4 * time.Minute):
			}
			return progress.Moving("stopped watching"), nil
		})
		f.put(record("shop"))
		f.pass(2 * time.Minute) // Longer than a lease, which must have been renewed.
		f.set("shop", "image", "new")
		f.pass(10 * time.Second)
		f.expectApplied("shop", 2)
	})
}

func TestADecommissionRequestInMidRunIsNotErased(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		// The last step, after which nothing checks again before the status is written.
		f.give(workflow.Cleanup, func(context.Context, *run.Run) (progress.Result, error) {
			f.ask("shop", cluster.DecommissionRequested)
			return progress.Done("done"), nil
		})
		f.put(record("shop"))
		f.pass(time.Minute)
		entry, err := f.Registry.Get(t.Context(), "shop")
		f.must(err)
		if entry.Lifecycle() != cluster.Decommissioned || entry.State.Status.CurrentVersion != "" || entry.State.Status.LastVersion == "" {
			t.Errorf("the cluster is %s with the status %+v", entry.Lifecycle(), entry.State.Status)
		}
	})
}

func TestEveryClusterEndsAtItsLastWrite(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		const clusters, writers, writes = 5, 4, 25
		f.Deliveries.Store(2)
		f.give(workflow.Stacks, func(_ context.Context, r *run.Run) (progress.Result, error) {
			time.Sleep(3 * time.Second)
			return progress.Result{Done: time.Since(r.Lock().Step.Since) > 5*time.Second, Reason: "stacks"}, nil
		})
		for i := range clusters {
			f.put(record(fmt.Sprint("c", i)))
		}
		var writing sync.WaitGroup
		for writer := range writers {
			writing.Go(func() {
				random := rand.New(rand.NewPCG(7, uint64(writer)))
				for i := range writes {
					time.Sleep(time.Duration(random.IntN(8)) * time.Second)
					f.set(fmt.Sprint("c", random.IntN(clusters)), "write", fmt.Sprint(writer, i))
				}
			})
		}
		writing.Wait()
		f.pass(5 * time.Minute) // Without a sweep.
		for i := range clusters {
			stored, err := f.Registry.Record(t.Context(), fmt.Sprint("c", i))
			f.must(err)
			f.expectApplied(stored.Cluster.Alias, stored.Generation)
		}
	})
}

func TestAnUpdateBlockStopsTheRunAndHoldsEvenDecommissioning(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.give(workflow.Cleanup, blocked)
		f.put(record("shop"))
		f.pass(time.Minute)
		f.set("shop", cluster.UpdateBlockItem, "")
		f.ask("shop", cluster.DecommissionRequested)
		f.sweepFor(10 * time.Minute)
		f.expectReady("shop", cluster.Unknown, target.Blocked)
		f.expectExecutions(1)
		if f.state("shop").NeedsCleanUp != nil {
			t.Error("the stopped run was not tidied")
		}

		f.edit("shop", func(c *cluster.Cluster) { delete(c.ConfigItems, cluster.UpdateBlockItem) })
		f.pass(time.Minute)
		f.expectReady("shop", cluster.False, target.Retired)
	})
}

func TestAccountsOutsideTheFilterAreLeftAlone(t *testing.T) {
	for name, filter := range map[string]deployment.Filter{
		"not included":   {Include: "^aws:9"},
		"excluded":       {Include: "1234", Exclude: "9012$"},
		"other provider": {Providers: []string{cluster.ProviderEKS}},
	} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, deployment.Config{Filter: filter}, func(t *testing.T, f *fleet) {
				f.put(record("shop"))
				f.sweepFor(2 * time.Minute)
				f.expectExecutions(0)
				if byHand := f.wait(f.start(workflow.Provision, `{"cluster": "shop"}`)); !strings.Contains(byHand.Cause, "outside the filter") {
					t.Errorf("by hand it ended as %s: %s", byHand.Status, byHand.Cause)
				}
			})
		})
	}
}

func TestAChannelReachesItsOwnClustersOnly(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.ready("shop")
		lab := record("lab")
		lab.Channel = "dev"
		f.put(lab)
		f.pass(time.Minute)
		f.expectReady("lab", cluster.False, "NoChannel")

		f.push("dev", "v2")
		f.pass(time.Minute)
		f.expectApplied("lab", 1)
		f.expectExecutions(2)
		if problems := f.state("lab").Status.Problems; len(problems) > 0 {
			t.Errorf("problems outlived the success: %v", problems)
		}
	})
}

func TestAClusterThatCLMLeftUpToDateNeedsNoRun(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		for alias, version := range map[string]string{"current": "v1", "behind": "v0"} {
			taken := record(alias)
			taken.LifecycleStatus = cluster.Ready
			taken.Status = &cluster.Status{CurrentVersion: taken.Version(version)}
			f.put(taken)
		}
		f.sweepFor(2 * time.Minute)
		f.expectExecutions(1)
		f.expectApplied("behind", 1)

		f.push("stable", "v2")
		f.pass(15 * time.Minute)
		f.expectApplied("current", 1)
	})
}
