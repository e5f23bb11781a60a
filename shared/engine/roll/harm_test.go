package roll_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
	"github.com/slipway-dev/slipway/shared/model/state"
)

func (r *rig) harmLog() *roll.HarmLog {
	return &roll.HarmLog{
		Change: r.change,
		Read:   func() map[string]state.Harm { return r.harmed },
		Write: func(_ context.Context, harmed map[string]state.Harm) error {
			r.harmed = harmed
			return nil
		},
	}
}

// stillDown is the check at the end of a run.
func (r *rig) stillDown() string {
	for end := time.Now().Add(5 * time.Minute); ; time.Sleep(time.Minute) {
		down, err := r.harmLog().Settle(r.ctx, r.World)
		if err != nil {
			r.t.Fatal(err)
		}
		if len(down) == 0 || time.Now().After(end) {
			return strings.Join(down, "; ")
		}
	}
}

// breakOnNewNodes rolls until a workload of one pod has moved to a node on which it does not start, and cleans nothing up.
func (r *rig) breakOnNewNodes() (*rolltest.Group, *rolltest.Workload) {
	g, _ := r.workers(4)
	r.items["slipway_max_surge"] = "1"
	frail := r.AddWorkload(rolltest.Workload{Name: "frail", Replicas: 1, Crashes: func(i *rolltest.Instance) bool { return i.Version == 2 }})
	r.mustFail(roll.Replace, "NoReplacement", "frail")
	return g, frail
}

func TestWhatARollHasBrokenIsRememberedUntilItRecovers(t *testing.T) {
	simulate(t, "a retry drains no further node, and the run is not well", func(t *testing.T, r *rig) {
		g, _ := r.breakOnNewNodes()
		r.Do(func() {
			for _, i := range g.Members {
				i.Node.Mark.Moved = ""
			}
		})
		left := len(oldNodes(g))
		r.mustFail(roll.Replace, "RollStalled", "Deployment shop/frail is worse off")
		if len(oldNodes(g)) < left-1 {
			t.Errorf("%d of %d old nodes are left", len(oldNodes(g)), left)
		}
		if down := r.stillDown(); !strings.Contains(down, "Deployment shop/frail has 0 ready pods, and had 1 before a roll: pod shop/frail-") {
			t.Errorf("the end of the run finds %q", down)
		}
	})
	simulate(t, "a run that ends just after an eviction has noted the workload", func(t *testing.T, r *rig) {
		r.workers(1)
		frail := r.AddWorkload(rolltest.Workload{Name: "frail", Replicas: 1, Crashes: func(i *rolltest.Instance) bool { return i.Version == 2 }})
		for roller := r.roller(r.taskFor(roll.Replace)); frail.Evictions == 0; time.Sleep(10 * time.Second) {
			if _, err := roller.Poll(r.ctx); err != nil {
				t.Fatal(err)
			}
		}
		if down := r.stillDown(); !strings.Contains(down, "shop/frail") || strings.Contains(down, "shop/web") {
			t.Errorf("the end of the next run finds %q", down)
		}
	})
	for name, change := range map[string]string{"a new change": "fix", "a new image for the same record and channel": ""} {
		simulate(t, name+" may replace the nodes that broke it", func(t *testing.T, r *rig) {
			g, frail := r.breakOnNewNodes()
			r.change = change
			r.Do(func() { g.Version++ })
			r.mustReach(roll.Replace)
			if down := r.stillDown(); down != "" || frail.Healthy() != 1 || len(r.harmed) > 0 {
				t.Errorf("%q is down, and %v is remembered", down, r.harmed)
			}
		})
	}
	simulate(t, "one that is scaled down or deleted is forgotten", func(t *testing.T, r *rig) {
		_, frail := r.breakOnNewNodes()
		remembered := r.harmed
		for _, end := range []func(){func() { frail.Replicas = 0 }, func() { frail.Replicas, frail.Name = 1, "another" }} {
			r.harmed = remembered
			if r.Do(end); r.stillDown() != "" || len(r.harmed) > 0 {
				t.Errorf("%v is remembered", r.harmed)
			}
		}
	})
	simulate(t, "one that breaks between two tries is not the roll's", func(t *testing.T, r *rig) {
		r.workers(3)
		strict := r.AddWorkload(rolltest.Workload{Name: "strict", Replicas: 1, Budgets: 1})
		theirs := r.AddWorkload(rolltest.Workload{Name: "theirs", Replicas: 1})
		r.mustFail(roll.Replace, "DrainTimedOut")
		r.Do(func() { strict.Budgets, theirs.Replicas, theirs.Refused = 0, 2, true })
		if r.mustReach(roll.Replace); r.stillDown() != "" {
			t.Errorf("%v is remembered", r.harmed)
		}
	})
}
