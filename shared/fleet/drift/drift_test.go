package drift

import (
	"testing"

	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestEveryRotatedItemIsNamedAndOnlyOneThatARunWouldTakeIsRepaired(t *testing.T) {
	for action, want := range map[plan.Action]finding{
		plan.Update: {reason: "Differences", message: "rotated since the last run: config item a, b, c, d, e, f, g", repairable: true},
		plan.Keep:   {reason: "RotationHeld", message: "rotated, and held back until the rollback is released: config item a, b, c, d, e, f, g"},
	} {
		section := plan.Section{Name: plan.References}
		for _, name := range "abcdefg" {
			section.Changes = append(section.Changes, plan.Change{Action: action, Kind: "config item", Name: string(name)})
		}
		got := read(&plan.Plan{Sections: []plan.Section{section}})
		if want.status, want.identity = cluster.True, got.identity; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
