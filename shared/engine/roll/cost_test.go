package roll_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

// The month's price in e2e/deployed goes by these figures.
func TestAnHourOfRollingIsMostlyLeftToTheWorkflow(t *testing.T) {
	for _, hour := range rolltest.Hours {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, 1)
			r.outdated(nodegroup.Group{Name: "workers", Size: size(hour.Nodes, hour.Nodes, hour.Nodes), Zones: threeZones})
			r.AddWorkload(rolltest.Workload{Name: "web", Replicas: hour.Nodes})
			r.items["slipway_max_surge"] = hour.Surge
			r.Boot = func(*rolltest.Instance) time.Duration { return r.Between(time.Minute, 2*time.Minute) }
			r.OnDrain = func(i *rolltest.Instance) { i.StopTime = r.Between(hour.Drain/5, hour.Drain*9/5) }
			d := r.deploy()
			ended := d.finish()
			took := ended.Stopped.Sub(ended.Started)
			if ended.Status != runner.Succeeded || (took-time.Hour).Abs() > 15*time.Minute {
				t.Fatalf("%s: %s after %s", hour.Name, ended.Status, took)
			}
			got, most := d.usage().Times(float64(time.Hour)/float64(took)), hour.AtMost
			if t.Logf("%s: %+v", hour.Name, got); got.Transitions > most.Transitions || got.Invocations > most.Invocations || got.Seconds > most.Seconds {
				t.Errorf("%s: an hour takes more than %+v", hour.Name, most)
			}
		})
	}
}

func (d deployed) usage() (used rolltest.Usage) {
	for _, execution := range d.Runner.List() {
		history, err := d.Runner.History(execution.ARN)
		d.must(err)
		used.Transitions += float64(runner.Transitions(history))
		for i, event := range history {
			if event.Type == runner.FunctionSucceeded {
				used.Invocations++
				used.Seconds += event.Time.Sub(history[i-1].Time).Seconds()
			}
		}
	}
	return used
}

func TestNoFunctionWaitsForANodeToBootOrAPodToStop(t *testing.T) {
	for _, surge := range []string{"1", "25"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, 1)
			r.outdated(nodegroup.Group{Name: "workers", Size: size(25, 25, 25), Zones: threeZones})
			r.AddWorkload(rolltest.Workload{Name: "web", Replicas: 25, StopTime: 2 * time.Minute})
			r.items["slipway_max_surge"] = surge
			r.Boot = func(*rolltest.Instance) time.Duration { return 3 * time.Minute }
			d := r.deploy()
			ended := d.finish()
			took, used := ended.Stopped.Sub(ended.Started), d.usage()
			if t.Logf("%s: %+v", took, used); ended.Status != runner.Succeeded || used.Seconds > took.Seconds()/10 {
				t.Errorf("with a surge of %s it has %s after %s, of which functions ran for %.0f s", surge, ended.Status, took, used.Seconds)
			}
		})
	}
}
