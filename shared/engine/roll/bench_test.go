//go:build bench

package roll_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

type measured struct {
	took, bound, batches time.Duration
	callsPerNode         float64
}

func (m measured) ratio() float64 { return float64(m.took) / float64(m.bound) }

// TestBenchRollAgainstTheLowerBound times whole runs of the provision workflow, in virtual time.
func TestBenchRollAgainstTheLowerBound(t *testing.T) {
	fmt.Println("nodes  surge  seed  lower bound      Slipway  ratio  batch model  ratio  calls/node")
	for _, surge := range []string{"3", "10%"} {
		calls := map[int]float64{}
		for _, nodes := range []int{100, 1000} {
			for seed := range seeds(nodes, surge) {
				var m measured
				t.Run(fmt.Sprint(nodes), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { m = measure(newRig(t, seed), nodes, surge) })
				})
				if m.took == 0 {
					continue
				}
				fmt.Printf("%5d  %5s  %4d  %11s  %11s  %5.3f  %11s  %5.3f  %10.1f\n", nodes, surge, seed, m.bound.Round(time.Second),
					m.took.Round(time.Second), m.ratio(), m.batches.Round(time.Second), float64(m.batches)/float64(m.bound), m.callsPerNode)
				if m.ratio() > 1.15 {
					t.Errorf("%d nodes with a surge of %s took %.3f times the lower bound", nodes, surge, m.ratio())
				}
				if m.callsPerNode > 40 {
					t.Errorf("%d nodes with a surge of %s took %.1f calls each", nodes, surge, m.callsPerNode)
				}
				calls[nodes] = max(calls[nodes], m.callsPerNode)
			}
		}
		if small, large := calls[100], calls[1000]; large > small*1.05 {
			t.Errorf("with a surge of %s, calls for each node grow from %.0f to %.0f", surge, small, large)
		}
	}
}

// seeds spares the case that takes minutes, and in which chance matters least.
func seeds(nodes int, surge string) uint64 {
	if nodes == 1000 && surge == "3" {
		return 1
	}
	return 3
}

func measure(r *rig, nodes int, surge string) measured {
	g := r.outdated(nodegroup.Group{Name: "workers", Size: size(nodes, nodes, nodes), Zones: threeZones})
	r.AddWorkload(rolltest.Workload{Name: "web", Replicas: nodes})
	r.items["slipway_max_surge"] = surge

	// The nth launch is paired with the nth drain. Launches beyond the pool's size are the roll's own waste.
	var boots, drains []time.Duration
	r.Boot = func(*rolltest.Instance) time.Duration {
		boots = append(boots, r.Between(60*time.Second, 120*time.Second))
		return boots[len(boots)-1]
	}
	r.OnDrain = func(i *rolltest.Instance) {
		i.StopTime = r.Between(10*time.Second, 90*time.Second)
		drains = append(drains, i.StopTime)
	}
	ended := r.deploy().finish()
	if r.Do(r.mustBeCleanedUp); ended.Status != runner.Succeeded || len(oldNodes(g)) > 0 {
		r.t.Fatalf("%+v", ended)
	}

	width := map[string]int{"3": 3, "10%": nodes / 10}[surge]
	m := measured{took: ended.Stopped.Sub(ended.Started), bound: lowerBound(boots[:nodes], drains[:nodes], width), batches: inBatches(boots[:nodes], drains[:nodes], width)}
	for _, calls := range r.Calls {
		m.callsPerNode += float64(calls) / float64(nodes)
	}
	return m
}

// lowerBound is the trial's boot, and then the longest cycle or all remaining work spread over the surge.
func lowerBound(boots, drains []time.Duration, surge int) time.Duration {
	longest, work := drains[0], drains[0]
	for i := 1; i < len(boots); i++ {
		longest, work = max(longest, boots[i]+drains[i]), work+boots[i]+drains[i]
	}
	return boots[0] + max(longest, work/time.Duration(surge))
}

// inBatches boots a whole batch and then drains it in parallel, with no trial and no time lost to polling.
func inBatches(boots, drains []time.Duration, surge int) (total time.Duration) {
	for first := 0; first < len(boots); first += surge {
		last := min(first+surge, len(boots))
		total += slices.Max(boots[first:last]) + slices.Max(drains[first:last])
	}
	return total
}
