package roll_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
)

func TestTidyingAfterAKillAtEachWrite(t *testing.T) {
	for writes, finished := 1, false; !finished; writes++ {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, uint64(writes))
			g, _ := r.workers(4, threeZones...)
			g.Balancers, g.Deregistration, r.pace = []nodegroup.Balancer{{Name: "ingress"}}, 20*time.Second, 10*time.Second
			r.KillAfter = func() bool { return r.Writes == writes }
			roller := r.roller(r.taskFor(roll.Replace))
			for err := error(nil); err == nil && !finished; time.Sleep(r.pace) {
				var report roll.Report
				report, err = roller.Poll(r.ctx)
				finished = err == nil && report.Done
			}
			r.Revive()
			r.mustReach(roll.Restore)
			if r.mustBeCleanedUp(); t.Failed() {
				t.Fatalf("that was after write %d", writes)
			}
		})
	}
}

func TestTidying(t *testing.T) {
	simulate(t, "a pause moves no more pods, and a cancel then gives back the rest", func(t *testing.T, r *rig) {
		g := r.outdated(nodegroup.Group{Name: "workers", Size: size(3, 3, 3)})
		web := r.AddWorkload(rolltest.Workload{Name: "web", Replicas: 12, Budgets: 1, MaxUnavailable: 1, StartTime: 30 * time.Second})
		r.runFor(roll.Replace, 100*time.Second)
		evictions := web.Evictions
		r.task.NoEvictions = true
		report := r.mustReach(roll.Restore)
		if web.Evictions != evictions || len(report.Kept) != 1 || g.Desired != 4 || len(markedMembers(g, false)) > 0 {
			t.Errorf("%d more evictions, %d nodes, %q, %v", web.Evictions-evictions, g.Desired, report, markedMembers(g, false))
		}
		r.task.NoEvictions = false
		r.mustReach(roll.Restore)
		r.mustBeCleanedUp()
	})
	simulate(t, "it keeps a node rather than break a budget, and a later run gives it back", func(t *testing.T, r *rig) {
		g, _ := r.workers(1)
		r.database()
		r.runFor(roll.Replace, 10*time.Minute)
		other := r.AddWorkload(rolltest.Workload{Name: "ledger", Replicas: 1, Budgets: 1})
		if report := r.mustReach(roll.Restore); len(report.Kept) != 1 || len(g.Members) != 2 || len(r.Harm) > 0 {
			t.Errorf("%q, with %d nodes; %v", report, len(g.Members), r.Harm)
		}
		other.Budgets = 0
		r.mustReach(roll.Restore)
		r.mustBeCleanedUp()
	})
	simulate(t, "a maximum that someone has changed since is left as it is", func(t *testing.T, r *rig) {
		g, _ := r.workers(3)
		r.runFor(roll.Replace, 30*time.Second)
		r.Do(func() { g.Max, r.before[g].Max = 20, 20 })
		r.mustReach(roll.Restore)
		r.mustBeCleanedUp()
	})
	simulate(t, "protection and cordons that others have set stay", func(t *testing.T, r *rig) {
		g, _ := r.workers(3)
		kept := g.Members[2]
		kept.Protected = true
		r.runFor(roll.Replace, 30*time.Second)
		if r.mustReach(roll.Restore); !kept.Protected {
			t.Error("the protection is gone")
		}
	})
}

func (r *rig) makeRoom(g *rolltest.Group, limits nodegroup.Limits) {
	r.t.Helper()
	r.task.Only, r.task.Maxima = []string{g.Pool}, map[string]int{g.LogicalID: limits.Max}
	r.mustReach(roll.Fit)
	r.updateStack(g, limits)
}

func TestStackUpdates(t *testing.T) {
	simulate(t, "one that drops nothing needs no write and no API server", func(t *testing.T, r *rig) {
		g := r.outdated(nodegroup.Group{Name: "workers", Size: size(2, 5, 5)})
		r.APIDown = true
		if r.makeRoom(g, nodegroup.Limits{Min: 2, Max: 9}); r.Writes > 0 || g.Desired != 5 {
			t.Errorf("%d writes, %d nodes", r.Writes, g.Desired)
		}
	})
	simulate(t, "a lower maximum has the surplus drained first, evenly and around a blocked node", func(t *testing.T, r *rig) {
		g, _ := r.workers(9, threeZones...)
		_, node := r.database()
		r.makeRoom(g, nodegroup.Limits{Min: 1, Max: 3})
		r.mustReach(roll.Restore)
		if r.mustBeCleanedUp(); node.Terminated || !slices.Equal(g.ByZone(), []int{1, 1, 1}) {
			t.Errorf("the zones are %v", g.ByZone())
		}
	})
	simulate(t, "a move to spot instances is left to the roll, even if that is cancelled first", func(t *testing.T, r *rig) {
		g, _ := r.workers(3)
		r.task.Market = nodegroup.Spot
		r.makeRoom(g, g.Limits)
		r.Do(func() { g.Launches.Market = nodegroup.Spot })
		if report := r.mustReach(roll.Restore); len(report.Kept) != 1 {
			t.Errorf("got %q", report)
		}
		r.mustRoll()
	})
	simulate(t, "a fix gets past a trial node that never joins, at once", func(t *testing.T, r *rig) {
		g, web := r.workers(3)
		r.Boot = neverBoots(2)
		r.runFor(roll.Replace, 3*time.Minute)
		arrived := time.Now()
		if r.makeRoom(g, r.before[g].Limits); time.Since(arrived) > 10*time.Second || web.Evictions > 0 {
			t.Errorf("making room took %s and %d evictions", time.Since(arrived), web.Evictions)
		}
		r.mustRoll()
	})
	simulate(t, "a newer revision inherits the cordons and the surge that fit under the maximum", func(t *testing.T, r *rig) {
		g := r.outdated(nodegroup.Group{Name: "workers", Size: size(1, 6, 20)})
		r.AddWorkload(rolltest.Workload{Name: "web", Replicas: 6, StopTime: 10 * time.Minute})
		r.runFor(roll.Replace, 3*time.Minute)
		if r.makeRoom(g, nodegroup.Limits{Min: 1, Max: 23}); g.Desired != 9 || count(g, draining) != 3 {
			t.Errorf("%d nodes, %d being drained", g.Desired, count(g, draining))
		}
		r.mustRoll()
	})
}

func TestEmptying(t *testing.T) {
	removed := func(r *rig) (*rolltest.Group, *rolltest.Workload) {
		g := r.outdated(nodegroup.Group{Name: "old", Size: size(5, 5, 9), Zones: threeZones, Tags: map[string]nodegroup.Tag{nodegroup.AutoscalerTag: {Propagate: true}}})
		web := r.AddWorkload(rolltest.Workload{Name: "web", Replicas: 10, Budgets: 1, MaxUnavailable: 1, StartTime: 20 * time.Second})
		r.outdated(nodegroup.Group{Name: "new", Size: size(2, 2, 2)}).Version = 1
		r.task.Only = []string{"old"}
		return g, web
	}
	simulate(t, "a removed pool is drained within its budgets, with the autoscaler off", func(t *testing.T, r *rig) {
		g, web := removed(r)
		r.OnTerminate = func(*rolltest.Instance) {
			if _, scaled := g.Tags[nodegroup.AutoscalerTag]; scaled || count(g, func(i *rolltest.Instance) bool { return i.Protected }) > 0 {
				t.Error("the autoscaler is on, or protection would keep the stack from being deleted")
			}
		}
		if report := r.mustReach(roll.Empty); report.String() != "5 nodes removed" || g.Size != size(0, 0, 0) || web.Evictions != 10 || len(r.Harm) > 0 {
			t.Errorf("%q: the size is %v after %d evictions; %v", report, g.Size, web.Evictions, r.Harm)
		}
	})
	simulate(t, "a pool that is listed again half way gets its size and its autoscaler back", func(t *testing.T, r *rig) {
		g, _ := removed(r)
		g.Version = 1
		r.runFor(roll.Empty, 2*time.Minute)
		r.mustReach(roll.Replace)
		time.Sleep(2 * time.Minute)
		r.mustRoll()
	})
	simulate(t, "protected instances beyond the desired capacity are drained too", func(t *testing.T, r *rig) {
		g := r.outdated(nodegroup.Group{Name: "old", Size: size(0, 3, 3), ProtectsNew: true})
		g.Desired, r.task.Only = 0, []string{"old"}
		if r.mustReach(roll.Empty); len(g.Members) > 0 {
			t.Errorf("%d instances are left", len(g.Members))
		}
	})
	simulate(t, "a strict budget stops it at the deadline", func(t *testing.T, r *rig) {
		r.outdated(nodegroup.Group{Name: "old", Size: size(2, 2, 2)})
		r.AddWorkload(rolltest.Workload{Name: "db", Replicas: 1, Budgets: 1})
		r.outdated(nodegroup.Group{Name: "new", Size: size(1, 1, 1)})
		r.task.Only = []string{"old"}
		r.mustFail(roll.Empty, "DrainTimedOut", "held by budget shop/db")
	})
	simulate(t, "the last masters are refused", func(t *testing.T, r *rig) {
		r.outdated(nodegroup.Group{Name: "master", Master: true, Size: size(1, 1, 1)})
		r.task.Only = []string{"master"}
		if r.mustFail(roll.Empty, "LastMasters"); r.Writes > 0 {
			t.Errorf("%d writes", r.Writes)
		}
	})
}

// runController stands in for the Cluster Lifecycle Controller: it replaces a marked node each minute.
func (r *rig) runController() {
	r.At(time.Minute, func() {
		for _, g := range r.groups {
			if i := slices.IndexFunc(g.Members, func(i *rolltest.Instance) bool { return i.Node != nil && i.Node.Mark.Stage == drain.Delegated }); i >= 0 {
				if g.Members[i].Node.Mark.NoReplacement && g.Desired > g.Min {
					g.Desired--
				}
				r.Interrupt(g.Members[i])
			}
		}
		r.runController()
	})
}

func TestControllerStrategy(t *testing.T) {
	simulate(t, "where the controller runs, nodes are only marked", func(t *testing.T, r *rig) {
		r.workers(3)
		r.task.Controller = true
		r.runController()
		if report := r.mustRoll(); r.Writes != r.Calls["SetMark"] || report.Total != 3 {
			t.Errorf("%q, after the calls %v", report, r.Calls)
		}
	})
	simulate(t, "it has a deadline, and the marks go again", func(t *testing.T, r *rig) {
		g, _ := r.workers(2)
		r.items = items{"update_strategy": "clc", "slipway_clc_timeout": "3h"}
		began := time.Now()
		if r.mustFail(roll.Replace, "ControllerTimedOut", g.Members[0].Node.Name); time.Since(began).Round(5*time.Minute) != 3*time.Hour {
			t.Errorf("it gave up after %s", time.Since(began))
		}
		r.mustReach(roll.Restore)
		r.mustBeCleanedUp()
	})
	simulate(t, "a removed pool is handed over with no replacement", func(t *testing.T, r *rig) {
		g, _ := r.workers(3)
		r.task.Controller, r.task.Only = true, []string{"workers"}
		r.runController()
		if r.mustFail(roll.Empty, "NowhereToGo", "pod shop/web-"); len(g.Members) != 3 {
			t.Errorf("%d nodes are left, though their pods had nowhere to go", len(g.Members))
		}
		r.outdated(nodegroup.Group{Name: "next", Size: size(1, 1, 1)})
		if r.mustReach(roll.Empty); g.Desired != 0 || r.Calls["Evict"] > 0 {
			t.Errorf("%d nodes, after the calls %v", g.Desired, r.Calls)
		}
	})
	simulate(t, "a lower maximum drains nothing while the controller does, and has its deadline", func(t *testing.T, r *rig) {
		g, web := r.workers(4)
		r.items["slipway_clc_timeout"] = "3h"
		r.task.Controller, r.task.Only, r.task.Maxima = true, []string{g.Pool}, map[string]int{g.LogicalID: 2}
		taken := g.Members[1]
		taken.Cordoned, taken.Node.Labels = true, items{drain.StatusLabel: "draining"}
		began := time.Now()
		r.mustFail(roll.Fit, "ControllerTimedOut", taken.Node.Name)
		if waited := time.Since(began); waited < 3*time.Hour || web.Evictions > 0 {
			t.Errorf("it gave up after %s and %d evictions", waited, web.Evictions)
		}
		r.Do(func() { taken.Cordoned, taken.Node.Labels = false, nil })
		if r.mustReach(roll.Fit); g.Desired != 2 {
			t.Errorf("the group has %d instances", g.Desired)
		}
	})
	simulate(t, "rolling beside the controller does not set it to work", func(t *testing.T, r *rig) {
		r.workers(3)
		r.task.Controller, r.items["update_strategy"] = true, "rolling"
		r.OnDrain = func(i *rolltest.Instance) {
			if !i.Node.Mark.Unlabelled {
				t.Errorf("%s has the mark %+v", i.ID, i.Node.Mark)
			}
		}
		r.mustRoll()
	})
}

func TestAPoolWithInstancesOnStandbyIsNotEmptied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 1)
		g, _ := r.workers(2)
		g.Standby, r.task.Only = []string{"i-aside"}, []string{g.Pool}
		if r.mustFail(roll.Empty, "InstancesOnStandby", "i-aside"); r.Writes > 0 {
			t.Errorf("%d writes", r.Writes)
		}
	})
}
