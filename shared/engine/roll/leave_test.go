package roll_test

import (
	"slices"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
)

// database adds a pod that its budget never lets go, and returns its node.
func (r *rig) database() (*rolltest.Workload, *rolltest.Instance) {
	db := r.AddWorkload(rolltest.Workload{Name: "db", Replicas: 1, Budgets: 1})
	return db, db.Pods[0].On
}

func TestBlockedDrains(t *testing.T) {
	simulate(t, "a strict budget is named while it holds, holds up no other node, and stops the run at the deadline", func(t *testing.T, r *rig) {
		g, _ := r.workers(5)
		db, node := r.database()
		r.items = items{"slipway_max_surge": "1", "slipway_drain_timeout": "1h"}
		r.runFor(roll.Replace, 30*time.Minute)
		if left := oldNodes(g); len(left) != 1 || g.Desired != 6 {
			t.Errorf("%d old nodes are left, of %d", len(left), g.Desired)
		}
		blocker := "node " + node.Node.Name + ": pod " + db.Pods[0].String() + " is held by budget shop/db"
		r.mustHaveSaid("4/5 nodes replaced", blocker+", 12m of 1h")

		started := node.Node.Mark.Started
		r.mustFail(roll.Replace, "DrainTimedOut", blocker, "--force-drain")
		if waited := time.Since(started); waited < time.Hour || waited > 62*time.Minute {
			t.Errorf("a second run gave up %s after the drain began", waited)
		}
		r.mustReach(roll.Restore)
		if r.mustBeCleanedUp(); node.Terminated || db.Evictions+db.Deletions > 0 {
			t.Error("the database was disturbed")
		}
	})
	simulate(t, "a budget that stays spent costs one node its turn, not every node its pods, and the free ones go on", func(t *testing.T, r *rig) {
		g, web := r.workers(8)
		r.items["slipway_max_surge"] = "1"
		queue := r.AddWorkload(rolltest.Workload{Name: "queue", Replicas: 6, Budgets: 1, MaxUnavailable: 1})
		queue.Replicas++ // One more is wanted, and never comes.
		r.runFor(roll.Replace, 3*time.Hour)
		if len(oldNodes(g)) != 6 || count(g, draining) != 1 || g.Desired != 9 || web.Evictions > 6 {
			t.Errorf("%d old nodes are left of %d, %d being drained, after %d evictions", len(oldNodes(g)), g.Desired, count(g, draining), web.Evictions)
		}
		queue.Budgets, queue.Replicas = 0, 6
		r.mustRoll()
	})
	simulate(t, "a deferred node gets its turn as soon as its budget allows", func(t *testing.T, r *rig) {
		g, _ := r.workers(2)
		r.items["slipway_max_surge"] = "1"
		first, a := r.database()
		second := r.AddWorkload(rolltest.Workload{Name: "ledger", Replicas: 1, Budgets: 1})
		r.runFor(roll.Replace, time.Hour)
		if draining(a) {
			first = second
		}
		first.Budgets = 0
		if r.runFor(roll.Replace, 15*time.Minute); len(oldNodes(g)) != 1 {
			t.Errorf("%d old nodes are left", len(oldNodes(g)))
		}
	})
	simulate(t, "a node that someone uncordons is cordoned again, and the pods that came get their time to stop", func(t *testing.T, r *rig) {
		r.outdated(nodegroup.Group{Name: "workers", Size: size(1, 1, 1)})
		db, node := r.database()
		r.runFor(roll.Replace, 20*time.Minute)
		r.Do(func() { node.Uncordoned = true })
		late := r.AddWorkload(rolltest.Workload{Name: "late", Replicas: 4, StopTime: 20 * time.Second})
		if !slices.ContainsFunc(late.Pods, func(pod *rolltest.Pod) bool { return pod.On == node }) {
			t.Fatal("no pod came to the node")
		}
		if r.runFor(roll.Replace, time.Minute); node.Uncordoned || len(node.Pods) != 1 {
			t.Errorf("the node has %d pods, and is uncordoned: %t", len(node.Pods), node.Uncordoned)
		}
		db.Budgets = 0
		r.mustRoll()
	})
	simulate(t, "a node whose pods leave slowly keeps its place", func(t *testing.T, r *rig) {
		r.outdated(nodegroup.Group{Name: "workers", Size: size(2, 2, 2)})
		r.items["slipway_max_surge"] = "1"
		web := r.AddWorkload(rolltest.Workload{Name: "web", Replicas: 20, Budgets: 1, MaxUnavailable: 1, StartTime: 2 * time.Minute})
		drains := 0
		r.OnDrain = func(*rolltest.Instance) { drains++ }
		if r.mustRoll(); drains != 2 || web.Evictions != 20 {
			t.Errorf("%d drains, %d evictions", drains, web.Evictions)
		}
	})
	simulate(t, "a blocked zone does not keep the surge from the pool's other groups", func(t *testing.T, r *rig) {
		r.items["slipway_max_surge"] = "1"
		r.outdated(nodegroup.Group{Name: "a", Pool: "workers", Size: size(1, 1, 1)})
		r.database()
		b := r.outdated(nodegroup.Group{Name: "b", Pool: "workers", Size: size(1, 1, 1), Zones: []string{"b"}})
		if r.runFor(roll.Replace, 10*time.Minute); len(oldNodes(b)) > 0 {
			t.Error("group b has not been rolled")
		}
	})
}

func TestWaysPastABlockedDrain(t *testing.T) {
	simulate(t, "--skip-node leaves it in place and finishes", func(t *testing.T, r *rig) {
		g, _ := r.workers(4)
		_, node := r.database()
		r.runFor(roll.Replace, time.Hour)
		r.task.SkipNodes = []string{node.Node.Name}
		report := r.mustReach(roll.Replace)
		if r.mustBeCleanedUp(); len(oldNodes(g)) != 1 || node.Terminated || len(report.Skipped) != 1 {
			t.Errorf("%d old nodes are left: %q", len(oldNodes(g)), report)
		}
	})
	simulate(t, "--force-drain deletes the pods of that node only", func(t *testing.T, r *rig) {
		r.workers(4)
		db, node := r.database()
		other := r.AddWorkload(rolltest.Workload{Name: "ledger", Replicas: 1, Budgets: 1})
		r.task.ForceDrain = []string{node.ID}
		if r.runFor(roll.Replace, time.Hour); !node.Terminated || db.Deletions != 1 || other.Deletions > 0 {
			t.Errorf("%d and %d deletions", db.Deletions, other.Deletions)
		}
	})
	for name, forcing := range map[string]items{
		"CLM's rules":            {"drain_grace_period": "2h", "node_max_evict_timeout": "10m"},
		"node_max_evict_timeout": {"node_max_evict_timeout": "2h"},
	} {
		simulate(t, "forcing fires on time under "+name, func(t *testing.T, r *rig) {
			r.workers(1)
			db, _ := r.database()
			r.items = forcing
			if r.runFor(roll.Replace, 2*time.Hour); db.Deletions > 0 {
				t.Error("it fired early")
			}
			if _, err := r.run(roll.Replace, 5*time.Minute); err != nil || db.Deletions != 1 {
				t.Errorf("%d deletions, error %v", db.Deletions, err)
			}
		})
	}
	simulate(t, "a pod that keeps coming back does not hold the node", func(t *testing.T, r *rig) {
		r.workers(1)
		r.AddWorkload(rolltest.Workload{Name: "agent", Replicas: 1, Clinging: true, StopTime: 5 * time.Second})
		began := time.Now()
		if r.mustRoll(); time.Since(began) > 2*time.Minute {
			t.Errorf("it took %s", time.Since(began))
		}
	})
}

func TestLingering(t *testing.T) {
	for _, c := range []struct {
		promise                string
		items                  items
		deregistration, detach time.Duration
		want                   time.Duration
		mention                string
	}{
		{"an empty node stays until its target group has let it go", items{}, 180 * time.Second, 0, 180 * time.Second, "load balancer ingress"},
		{"but no longer than the limit", items{"slipway_deregistration_timeout": "2m"}, time.Hour, 0, 2 * time.Minute, "of 2m"},
		{"it stays for the delay, where one is set", items{"slipway_deregistration_delay": "90s"}, 0, 0, 90 * time.Second, "deregistration delay"},
		{"it stays until its volumes are detached", items{}, 0, 40 * time.Second, 40 * time.Second, "volume pv-db to detach"},
		{"but not for one that never is", items{}, 0, time.Hour, 5 * time.Minute, "of 5m"},
	} {
		simulate(t, c.promise, func(t *testing.T, r *rig) {
			g := r.outdated(nodegroup.Group{Name: "workers", Size: size(1, 1, 1), Balancers: []nodegroup.Balancer{{Name: "ingress"}}})
			g.Deregistration, r.items = c.deregistration, c.items
			r.AddWorkload(rolltest.Workload{Name: "db", Replicas: 1, Zone: "a", DetachTime: c.detach, StopTime: 10 * time.Second})
			var emptied time.Time
			r.OnDrain = func(*rolltest.Instance) { emptied = r.Now().Add(10 * time.Second) }
			r.OnTerminate = func(*rolltest.Instance) {
				if stayed := r.Now().Sub(emptied); stayed < c.want-time.Second || stayed > c.want+15*time.Second {
					t.Errorf("it stayed for %s", stayed)
				}
			}
			r.mustRoll()
			r.mustHaveSaid(c.mention)
		})
	}
}

func TestMaintenanceWindow(t *testing.T) {
	simulate(t, "outside it nothing is touched, and the roll says when it opens", func(t *testing.T, r *rig) {
		r.workers(3)
		r.items["slipway_maintenance_window"] = "Mon-Fri 09:00-16:00 Europe/Berlin"
		report, err := r.run(roll.Replace, time.Minute)
		if monday := time.Date(2000, 1, 3, 8, 0, 0, 0, time.UTC); err != nil || !report.Until.Equal(monday) || r.Writes > 0 {
			t.Errorf("until %s, after %d writes, error %v", report.Until, r.Writes, err)
		}
	})
	simulate(t, "when it closes, drains end, none starts, and the surge goes", func(t *testing.T, r *rig) {
		g, _ := r.workers(20)
		r.items = items{"slipway_maintenance_window": "Sat 00:00-00:05 UTC", "slipway_max_surge": "3"}
		r.OnDrain = func(i *rolltest.Instance) {
			if r.Now().Minute() >= 5 && i.Loaded() {
				t.Errorf("%s is drained at %s", i.ID, r.Now())
			}
		}
		report, err := r.run(roll.Replace, time.Hour)
		if r.mustBeCleanedUp(); err != nil || report.Until.IsZero() || len(oldNodes(g)) == 20 {
			t.Errorf("got %q, error %v", report, err)
		}
	})
	simulate(t, "only the time inside it counts against a drain", func(t *testing.T, r *rig) {
		r.workers(1)
		_, node := r.database()
		r.items = items{"slipway_maintenance_window": "Mon-Sun 00:00-01:00 UTC", "slipway_drain_timeout": "150m"}
		for range 2 {
			report, err := r.run(roll.Replace, 2*time.Hour)
			if err != nil || draining(node) {
				t.Fatalf("got %q, error %v, and the mark %+v", report, err, node.Node.Mark)
			}
			time.Sleep(time.Until(report.Until))
		}
		r.mustFail(roll.Replace, "DrainTimedOut", "of 2h30m")
		if now := time.Now().UTC(); now.Day() != 3 || now.Minute() < 30 || now.Minute() > 33 {
			t.Errorf("it gave up at %s", now)
		}
	})
}
