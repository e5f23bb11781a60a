package deployed

import (
	"fmt"
	"math"
	"time"

	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

// List prices in N. Virginia, in dollars, with no free tier.
const (
	perTransition = 0.025 / 1e3
	perGBSecond   = 0.0000133334
	perInvocation = 0.20 / 1e6
	perReadUnit   = 0.125 / 1e6
	perWriteUnit  = 0.625 / 1e6
	// perOtherCall is the price of the dearest, an S3 upload or a read from Secrets Manager.
	perOtherCall = 0.005 / 1e3
	// A dashboard, 9 metrics, 7 alarms and 3 secrets. Logs and API Gateway are left out.
	perMonth = 3 + 9*0.30 + 7*0.10 + 3*0.40
)

// What is assumed, not counted.
const (
	turnsPerMonth = 30 * 24 * 60 / 5
	// pollEvery is the pace of a run while AWS takes longer than the sandbox.
	pollEvery = 30 * time.Second
)

var monthlyRuns = []struct {
	phase string
	count float64
	lasts time.Duration
	polls bool
}{
	{"change a manifest", 20, 2 * time.Minute, true},
	{"replace every node", 2, time.Hour, true},
	// The daily drift check.
	{"plan", 30, time.Minute, false},
}

type counts struct{ transitions, invocations, reads, listings, writes, others float64 }

func count(phase usage) (c counts) {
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
		case call.Service == "s3", call.Service == "secretsmanager", call.Service == "kms", call.Service == "sns", call.Service == "events":
			c.others++
		}
	}
	return c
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

// costs prices the counted calls. A run pays for a function of 1 GB during all of its time, which is the most that it can.
func (d *deployed) costs(phases []usage) string {
	size, counted := d.itemBytes(), map[string]counts{}
	report := "\n| Phase | Transitions | Step invocations | Table reads | Listings | Table writes | Other paid calls |\n|---|--:|--:|--:|--:|--:|--:|\n"
	for _, phase := range phases {
		c := count(phase)
		counted[phase.phase] = c
		report += fmt.Sprintf("| %s | %.0f | %.0f | %.0f | %.0f | %.0f | %.0f |\n", phase.phase, c.transitions, c.invocations, c.reads, c.listings, c.writes, c.others)
	}
	calls := func(c counts) float64 {
		return c.invocations*perInvocation + (c.reads+c.listings)*math.Ceil(size/4096)*perReadUnit + c.writes*math.Ceil(size/1024)*perWriteUnit + c.others*perOtherCall
	}

	report += fmt.Sprintf("\nItems of %.0f bytes.\n\n| Clusters | Fixed | Schedules | Transitions | Function time | Calls | Total |\n|--:|--:|--:|--:|--:|--:|--:|\n", size)
	for _, clusters := range []float64{10, 1000} {
		var schedules, transitions, functions, requests float64
		for _, turn := range []string{"sweep", "channel-sync"} {
			// A turn lists all records and states, in a second and 10 ms for each cluster.
			schedules += turnsPerMonth * (calls(counted[turn]) + 2*clusters*size/4096*perReadUnit + (1+clusters/100)*perGBSecond)
		}
		// The sweep was counted with one cluster, and reads each again.
		schedules += turnsPerMonth * (clusters - 1) * calls(counts{reads: counted["sweep"].reads})
		for _, r := range monthlyRuns {
			c, runs, polls := counted[r.phase], clusters*r.count, 0.0
			if r.polls {
				polls = float64(r.lasts / pollEvery)
			}
			transitions += runs * (c.transitions + 4*polls) * perTransition
			functions += runs * r.lasts.Seconds() * perGBSecond
			requests += runs * calls(c) * (1 + polls/c.invocations)
		}
		report += fmt.Sprintf("| %.0f | $%.2f | $%.2f | $%.2f | $%.2f | $%.2f | $%.2f |\n",
			clusters, perMonth, schedules, transitions, functions, requests, perMonth+schedules+transitions+functions+requests)
	}
	return report
}
