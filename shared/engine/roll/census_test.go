package roll_test

import (
	"maps"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
	"github.com/slipway-dev/slipway/shared/model/state"
)

func TestCensus(t *testing.T) {
	simulate(t, "nodes are counted by zone and state, and the blocked one is named", func(t *testing.T, r *rig) {
		g, _ := r.workers(6, threeZones...)
		r.AddWorkload(rolltest.Workload{Name: "db", Replicas: 1, Budgets: 1})
		report := r.runFor(roll.Replace, 40*time.Minute)
		got, want := map[string]int{}, map[string]int{}
		for _, member := range g.Members {
			want[member.Zone]++
		}
		var others []state.NodeSet
		for _, set := range report.Nodes {
			if got[set.Zone] += set.Count; set.State != state.NodeCurrent {
				others = append(others, set)
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("counted %v, want %v", got, want)
		}
		held := oldNodes(g)[0]
		if len(others) != 1 || others[0].State != state.NodeBlocked || others[0].Zone != held.Zone || others[0].Names[0] != "node "+held.Node.Name {
			t.Errorf("got %+v, want only %s, blocked", others, held.Node.Name)
		}
	})
}
