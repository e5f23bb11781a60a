package roll_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
)

var stride = flag.Int("stride", 11, "fail only every so many writes; make chaos fails each")

var errUnavailable = errors.New("the service is unavailable")

// failWrite fails the write of that number, and notes its name.
// After a kill, the Roller's wait for its writes to show stands in for the longer wait for the lease.
func (r *rig) failWrite(number int, way string, struck *string) {
	r.KillAfter = func() bool { return way == "killed" && r.Writes == number }
	r.Fail = func(call string) (bool, error) {
		if r.Writes != number {
			return false, nil
		}
		if *struck = call; way == "killed" {
			return false, nil
		}
		return way == "reply lost", errUnavailable
	}
}

// ending is all that must be the same after a fault as without one.
func (r *rig) ending() []string {
	// Instances take a while to come and go.
	time.Sleep(10 * time.Minute)
	r.Do(func() {})
	lines := r.Harm
	for _, g := range r.groups {
		lines = append(lines, fmt.Sprintf("%s: %+v, %d instances, %d outdated, tags %v, suspended %v", g.Name, g.Size, len(g.Members), len(oldNodes(g)), slices.Sorted(maps.Keys(g.Tags)), g.Suspended))
		lines = append(lines, markedMembers(g, false)...)
	}
	return lines
}

func TestAFaultAtAnyWriteChangesNoEnding(t *testing.T) {
	balanced := []nodegroup.Balancer{{Name: "ingress"}}
	workers := func(r *rig, size nodegroup.Size) *rolltest.Group {
		g := r.outdated(nodegroup.Group{Name: "workers", Size: size, Zones: threeZones, Balancers: balanced})
		r.AddWorkload(rolltest.Workload{Name: "web", Replicas: 6, Budgets: 1, MaxUnavailable: 1, StopTime: 20 * time.Second, StartTime: 5 * time.Second})
		return g
	}
	spare := func(r *rig) { r.AddGroup(nodegroup.Group{Name: "spare", Size: size(2, 2, 2)}) }
	changes := map[string]func(*rig){
		"a roll at the maximum": func(r *rig) {
			workers(r, size(6, 6, 6))
			r.mustReach(roll.Replace)
		},
		"a roll with room to grow": func(r *rig) {
			workers(r, size(3, 6, 12))
			r.mustReach(roll.Replace)
		},
		"a roll of masters and workers": func(r *rig) {
			r.outdated(nodegroup.Group{Name: "masters", Master: true, Size: size(2, 2, 2), Zones: threeZones, Balancers: balanced})
			workers(r, size(3, 3, 9))
			r.mustReach(roll.Replace)
		},
		"a roll that is cancelled": func(r *rig) {
			g := workers(r, size(6, 6, 6))
			r.Boot = neverBoots(g.Version)
			r.runFor(roll.Replace, 5*time.Minute)
			r.mustReach(roll.Restore)
		},
		"a lower maximum": func(r *rig) {
			g := workers(r, size(3, 6, 12))
			g.Version = 1
			r.makeRoom(g, nodegroup.Limits{Min: 3, Max: 4})
			g.Version, r.task = 1, roll.Task{}
			r.mustReach(roll.Replace)
		},
		"the removal of a pool": func(r *rig) {
			r.task.Only = []string{workers(r, size(3, 6, 12)).Pool}
			spare(r)
			r.mustReach(roll.Empty)
		},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			try := func(number int, way string, lag time.Duration) (ending []string, struck string) {
				synctest.Test(t, func(t *testing.T) {
					r := newRig(t, 1)
					r.Lag = lag
					r.failWrite(number, way, &struck)
					change(r)
					ending = r.ending()
				})
				return ending, struck
			}
			clean, _ := try(0, "", 0)
			points := 0
			for _, lag := range []time.Duration{0, 3 * time.Second} {
				for _, way := range []string{"refused", "reply lost", "killed"} {
					for number := 1 + points%*stride; ; number += *stride {
						ending, struck := try(number, way, lag)
						if struck == "" {
							break
						}
						points++
						if diff := cmp.Diff(clean, ending); diff != "" {
							t.Errorf("write %d (%s), %s, with listings %s old (-clean +got):\n%s", number, struck, way, lag, diff)
						}
					}
				}
			}
			if t.Logf("%d fault points", points); points == 0 {
				t.Error("nothing was written")
			}
		})
	}
}
