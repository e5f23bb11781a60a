package functions_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/capacity"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/fleet/rollout"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// crowd counts the clusters that are at work at once, in the fleet and in each account and region.
type crowd struct {
	mu        sync.Mutex
	now, most map[string]int
}

func watchCrowd(f *fleet, took time.Duration) *crowd {
	c := &crowd{now: map[string]int{}, most: map[string]int{}}
	f.give(workflow.Stacks, func(_ context.Context, r *run.Run) (progress.Result, error) {
		c.move(&r.Situation.Record.Cluster, 1)
		time.Sleep(took)
		c.move(&r.Situation.Record.Cluster, -1)
		return progress.Done("done"), nil
	})
	return c
}

func (c *crowd) move(record *cluster.Cluster, by int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for scope, name := range map[string]string{"fleet": "", "account": record.InfrastructureAccount, "region": record.Region} {
		c.now[scope+name] += by
		c.most[scope] = max(c.most[scope], c.now[scope+name])
	}
}

func (c *crowd) peak() deployment.Limits {
	c.mu.Lock()
	defer c.mu.Unlock()
	return deployment.Limits{Fleet: c.most["fleet"], Account: c.most["account"], Region: c.most["region"]}
}

// spread puts clusters into accounts and regions, neighbours into the same ones, so that the narrow limits bite first.
func spread(i, perAccount, perRegion int) *cluster.Cluster {
	c := record(fmt.Sprintf("c%04d", i))
	c.InfrastructureAccount = fmt.Sprintf("aws:%012d", i/perAccount+1)
	c.Region = []string{"eu-central-1", "eu-west-1", "us-east-1", "us-west-2"}[i/perRegion%4]
	return c
}

func TestABurstOfChangesKeepsEveryLimitAndLosesNothing(t *testing.T) {
	limits := deployment.Limits{Fleet: 7, Account: 2, Region: 3}
	inFleet(t, deployment.Config{Limits: limits}, func(t *testing.T, f *fleet) {
		const clusters = 40
		crowd := watchCrowd(f, time.Minute)
		for i := range clusters {
			f.put(spread(i, 5, 10))
			f.pass(time.Millisecond)
		}
		f.expectReady("c0039", cluster.Unknown, capacity.Full)
		if byHand := f.wait(f.start(workflow.Provision, `{"cluster": "c0039"}`)); !strings.Contains(byHand.Cause, "at its limit") {
			t.Errorf("an execution by hand ended as %s: %s", byHand.Status, byHand.Cause)
		}
		f.pass(20 * time.Minute) // Without a sweep.
		for i := range clusters {
			f.expectApplied(spread(i, 5, 10).Alias, 1)
		}
		if f.expectExecutions(clusters + 1); crowd.peak() != limits {
			t.Errorf("the peaks were %+v", crowd.peak())
		}

		crowd = watchCrowd(f, time.Minute)
		f.pushWith("v2", "max_per_account: 1\nmax_per_region: 2\nwaves: [{name: all, concurrency: 5}]")
		f.pass(time.Hour)
		if f.expectRollout(rollout.Finished, "40 clusters updated"); crowd.peak() != (deployment.Limits{Fleet: 5, Account: 1, Region: 2}) {
			t.Errorf("in the rollout the peaks were %+v", crowd.peak())
		}
	})
}

func TestTheSweepReclaimsTheSlotOfAnExecutionThatNeverLocked(t *testing.T) {
	inFleet(t, deployment.Config{Limits: deployment.Limits{Fleet: 1}}, func(t *testing.T, f *fleet) {
		f.must(capacity.Take(t.Context(), f.Env, record("ghost"), "died-at-once"))
		f.put(record("shop"))
		f.sweepFor(5 * time.Minute)
		f.expectReady("shop", cluster.Unknown, capacity.Full)
		f.sweepFor(10 * time.Minute)
		f.expectApplied("shop", 1)
	})
}
