package deployed

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/deliver"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
	"github.com/slipway-dev/slipway/shared/fleet/dryrun"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

// List prices in N. Virginia, in dollars, with no free tier.
const (
	perTransition = 0.025 / 1e3
	perGBSecond   = 0.0000133334
	perInvocation = 0.20 / 1e6
	perReadUnit   = 0.125 / 1e6
	perWriteUnit  = 0.625 / 1e6
	perDownload   = 0.0004 / 1e3
	// perOtherCall is the price of the dearest, an S3 upload or a read from Secrets Manager.
	perOtherCall = 0.005 / 1e3
	// A dashboard, 9 metrics, alarms on 22 metrics and 3 secrets. Logs and API Gateway are left out.
	perMonth = 3 + 9*0.30 + 22*0.10 + 3*0.40
)

// The month of one cluster, and how long AWS and the cluster take where the sandbox takes no time.
const (
	turnsPerMonth               = 30 * 24 * 60 / 5
	changes, rolls, driftChecks = 20, 2, 30
	changeLasts, checkLasts     = 2 * time.Minute, time.Minute
	// With 100 runs at once, a run's slot costs so much more than in the sandbox.
	slotReadUnits, slotWriteUnits = 12, 28
)

type counts struct{ transitions, invocations, gbSeconds, reads, listings, writes, downloads, others float64 }

func (c counts) plus(times float64, o counts) counts {
	return counts{c.transitions + times*o.transitions, c.invocations + times*o.invocations, c.gbSeconds + times*o.gbSeconds, c.reads + times*o.reads,
		c.listings + times*o.listings, c.writes + times*o.writes, c.downloads + times*o.downloads, c.others + times*o.others}
}

// perInvocation leaves out the transitions.
func (c counts) perInvocation() counts {
	c.transitions = 0
	return counts{}.plus(1/c.invocations, c)
}

// gbSeconds is what all functions have been billed so far.
func (d *deployed) gbSeconds() (total float64) {
	functions := d.template.Functions("slipway")
	for name, function := range d.lambdas {
		megabytes := must(strconv.ParseFloat(functions[string(name)].Get("Properties.MemorySize").String(), 64))
		total += time.Duration(function.busy.Load()).Seconds() * megabytes / 1024
	}
	return total
}

func count(phase usage) (c counts) {
	c.gbSeconds = phase.gbSeconds
	for _, history := range phase.histories {
		c.transitions += float64(runner.Transitions(history))
		for _, event := range history {
			if event.Type == runner.FunctionScheduled {
				c.invocations++
			}
		}
	}
	for _, call := range phase.calls {
		switch {
		case call.Function == "" || call.Action == "GetRecords" || call.Action == "DescribeStream" || call.Action == "GetShardIterator":
			// The test's own calls, and Lambda's polling, which is free.
		case call.Action == "Query":
			c.listings++
		case call.Service == "dynamodb" && call.Write:
			c.writes += float64(max(1, 2*len(call.Parts)))
		case call.Service == "dynamodb":
			c.reads++
		case call.Service == "s3" && !call.Write && !strings.HasPrefix(call.Action, "List"):
			c.downloads++
		case call.Service == "s3", call.Service == "secretsmanager", call.Service == "kms", call.Service == "sns", call.Service == "events":
			c.others++
		}
	}
	return c
}

// checkPaidCalls holds the one count that no poll changes. The example has five secrets, each with a value and tags,
// and a plan also reads the roots and stores itself.
func checkPaidCalls(t *testing.T, phases []usage) {
	for _, phase := range phases {
		if paid := count(phase).others; phase.phase == "plan" && paid > 2*5+2 {
			t.Errorf("a plan makes %.0f paid calls, so it reads a secret twice, or a token that it does not need", paid)
		}
	}
}

// itemBytes is the size of the largest record or state. Every item is priced as one of that size.
func (d *deployed) itemBytes() (largest float64) {
	for _, kind := range []string{registry.Records.Name, state.Items.Name} {
		for _, item := range must(d.Registry().Table.List(d.t.Context(), kind)) {
			largest = max(largest, float64(len(item.Body)))
		}
	}
	return largest
}

// monthOf is what one cluster uses. Each further poll counts as an average invocation of a changed manifest.
func monthOf(counted map[string]counts, roll rolltest.Usage) counts {
	change := counted["change a manifest"]
	poll := change.perInvocation()
	change.gbSeconds += progress.Patience.Seconds()
	for waited := progress.Patience; waited < changeLasts; waited += deliver.RestAfter(waited) + deliver.Glance {
		change = change.plus(1, poll).plus(1, counts{transitions: 3, gbSeconds: deliver.Glance.Seconds()})
	}
	hour := counted["replace every node"].plus(roll.Invocations, poll).plus(1, counts{transitions: roll.Transitions, gbSeconds: roll.Seconds})
	// The counted check has waited once.
	check := counted["check drift"]
	for waited := dryrun.DetectionRest; waited < checkLasts; waited += dryrun.DetectionRest {
		check = check.plus(1, counted["plan"])
	}
	return counts{}.plus(changes, change).plus(rolls, hour).plus(driftChecks, check)
}

// costs prices the counted transitions, function time and calls. It also returns the month of 1,000 clusters, by the kind of roll.
func (d *deployed) costs(phases []usage) (report string, totals map[string]float64) {
	size, counted := d.itemBytes(), map[string]counts{}
	report = "\n| Phase | Transitions | Step invocations | GB-seconds | Table reads | Listings | Table writes | Downloads | Other paid calls |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|\n"
	for _, phase := range phases {
		c := count(phase)
		counted[phase.phase] = c
		report += fmt.Sprintf("| %s | %.0f | %.0f | %.1f | %.0f | %.0f | %.0f | %.0f | %.0f |\n",
			phase.phase, c.transitions, c.invocations, c.gbSeconds, c.reads, c.listings, c.writes, c.downloads, c.others)
	}
	calls := func(c counts) float64 {
		return c.invocations*perInvocation + (c.reads+c.listings)*math.Ceil(size/4096)*perReadUnit + c.writes*math.Ceil(size/1024)*perWriteUnit +
			c.downloads*perDownload + c.others*perOtherCall
	}

	report += fmt.Sprintf("\nItems of %.0f bytes.\n\n| Clusters | Rolls with | Fixed | Schedules | Transitions | Function time | Calls | A month |\n|--:|---|--:|--:|--:|--:|--:|--:|\n", size)
	totals = map[string]float64{}
	for _, clusters := range []float64{10, 1000} {
		var schedules float64
		// A turn lists all records and states, in a further millisecond for each cluster. The sweep's listing may lag, at half the price.
		for turn, share := range map[workflow.Function]float64{workflow.Sweep: 0.5, workflow.ChannelSync: 1} {
			c := counted[string(turn)]
			schedules += turnsPerMonth * (calls(c) + share*2*clusters*size/4096*perReadUnit + (c.gbSeconds+2*share*clusters/1000)*perGBSecond)
		}
		for _, hour := range rolltest.Hours {
			month := counts{}.plus(clusters, monthOf(counted, hour.AtMost))
			slots := clusters * (changes + rolls + driftChecks) * (slotReadUnits*perReadUnit + slotWriteUnits*perWriteUnit)
			transitions, functions, requests := month.transitions*perTransition, month.gbSeconds*perGBSecond, calls(month)+slots
			totals[hour.Name] = perMonth + schedules + transitions + functions + requests
			report += fmt.Sprintf("| %.0f | %s | $%.2f | $%.2f | $%.2f | $%.2f | $%.2f | $%.2f |\n",
				clusters, hour.Name, perMonth, schedules, transitions, functions, requests, totals[hour.Name])
		}
	}
	return report, totals
}
