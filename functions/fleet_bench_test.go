//go:build bench

package functions_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/sandbox/apigateway"
	"github.com/slipway-dev/slipway/sandbox/scripted"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/fleet/rollout"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

type fleetCost struct{ transitions, reads, writes float64 }

func TestBenchFleet(t *testing.T) {
	var reads, writes []float64
	for _, clusters := range []int{100, 1000, 10000} {
		t.Run(fmt.Sprint(clusters), func(t *testing.T) {
			cost := fleetLife(t, clusters)
			reads, writes = append(reads, cost.reads/float64(clusters)), append(writes, cost.writes/float64(clusters))
		})
	}
	if len(reads) == 0 {
		return
	}
	if slices.Max(reads) > 1.2*slices.Min(reads) || slices.Max(writes) > 1.2*slices.Min(writes) {
		t.Errorf("the units for each cluster depend on the fleet's size: reads %.0f, writes %.0f", reads, writes)
	}
	if slices.Max(reads) > mostReads {
		t.Errorf("a cluster takes %.0f read units", reads)
	}
}

const mostReads = 110

// fleetLife imports a fleet at once, then rolls a commit out while every tenth record changes.
func fleetLife(t *testing.T, clusters int) (cost fleetCost) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		f.pass(time.Second)
		table, users := f.Meter(), &scripted.Meter{Table: f.Registry.Table, Unmetered: f.Registry.Table}
		f.Registry.Table = users
		crowd, started := watchCrowd(f, time.Minute), time.Now()
		for i := range clusters {
			c := spread(i, 20, 25)
			if i%2 == 1 {
				c.Environment = "production"
			}
			f.put(c)
			f.pass(10 * time.Millisecond)
		}
		f.pass(30 * time.Minute)
		sweeps := &sweeper{fleet: f, table: table}
		sweeps.archiveTheLog()
		f.push("stable", "v2")
		for i := 0; i < clusters; i += 10 {
			f.set(spread(i, 20, 25).Alias, "size", "larger")
			sweeps.pass(30 * time.Second)
		}
		for f.rollout().Status == rollout.Running {
			sweeps.pass(5 * time.Minute)
		}
		f.pass(5 * time.Minute)
		each, used, written := float64(clusters), table.Total(), users.Total()
		cost = fleetCost{reads: used.Reads - sweeps.used.Reads, writes: used.Writes - sweeps.used.Writes}
		inRollout := slices.Sorted(slices.Values(sweeps.reads))[len(sweeps.reads)/2]
		for kind, used := range table.ByKind() {
			t.Logf("%s: %.1f read and %.1f write units for each cluster", kind, used.Reads/each, used.Writes/each)
		}
		listing, idle := sweeps.ofAnHour()
		if clusters > 1000 && inRollout > listing/4 {
			t.Errorf("a sweep during the rollout takes %.0f read units, and a listing %.0f", inRollout, listing)
		}
		pages, dearest := pagesOfTheAPI(f, table)
		// The two may not have had their peaks on one key or in one minute, so the sum is an upper bound.
		busiest := table.Peak().Plus(users.Peak())
		fmt.Printf("fleet: %d clusters: the API lists them in %d pages, of at most %.0f read units\n", clusters, pages, dearest)
		fmt.Printf("fleet: %d clusters: the users' own writes take %.1f read and %.1f write units for each; a sweep that lists them takes %.0f read units, the median one during the rollout %.0f, and an idle one %.0f; the busiest key has %.0f read and %.0f write units a second\n",
			clusters, written.Reads/each, written.Writes/each, listing, inRollout, idle, busiest.Reads, busiest.Writes)
		if busiest.Reads > 3000 || busiest.Writes > 1000 {
			t.Errorf("a partition cannot serve %+v units a second", busiest)
		}

		f.expectRollout(rollout.Finished, fmt.Sprint(clusters, " clusters updated"))
		for i := range clusters {
			alias, generation := spread(i, 20, 25).Alias, int64(1)
			if i%10 == 0 {
				generation = 2
			}
			f.expectApplied(alias, generation)
			f.expectVersions(alias + "=v2")
		}
		peak, limits := crowd.peak(), f.Env.Limits.WithDefaults()
		if peak.Fleet > limits.Fleet || peak.Account > limits.Account || peak.Region > limits.Region {
			t.Errorf("the peaks were %+v, and the limits are %+v", peak, limits)
		}
		transitions, events, payload := readHistories(f)
		cost.transitions = transitions
		if payload >= 4096 {
			t.Errorf("a payload had %d bytes", payload)
		}
		fmt.Printf("fleet: %d clusters in %s: for each %.0f transitions, %.0f read and %.0f write units; peaks %+v; longest history %d events, largest payload %d bytes\n",
			clusters, time.Since(started).Round(time.Minute), cost.transitions/each, cost.reads/each, cost.writes/each, peak, events, payload)
	})
	return cost
}

// sweeper is the schedule, whose units are counted apart: they go by the hours that pass, and not by the runs.
type sweeper struct {
	fleet *fleet
	table *scripted.Meter
	last  time.Time
	used  scripted.Units
	reads []float64
}

func (s *sweeper) archiveTheLog() {
	s.fleet.Env.Archive = forgetfulArchive{}
	s.fleet.must(audit.Log{Table: s.table.Unmetered, Archive: s.fleet.Env.Archive}.Seal(s.fleet.t.Context()))
}

func (s *sweeper) pass(span time.Duration) {
	if s.fleet.pass(span); time.Since(s.last) < 5*time.Minute {
		return
	}
	before := s.table.Total()
	s.fleet.must(s.fleet.Sweep())
	after := s.table.Total()
	s.used = s.used.Plus(scripted.Units{Reads: after.Reads - before.Reads, Writes: after.Writes - before.Writes})
	s.last, s.reads = time.Now(), append(s.reads, after.Reads-before.Reads)
}

// ofAnHour returns the read units of the dearest and the cheapest.
func (s *sweeper) ofAnHour() (most, least float64) {
	s.archiveTheLog()
	s.reads = nil
	for range 13 {
		s.pass(5 * time.Minute)
	}
	return slices.Max(s.reads), slices.Min(s.reads)
}

func pagesOfTheAPI(f *fleet, table *scripted.Meter) (pages int, mostUnits float64) {
	for after := ""; pages == 0 || after != ""; pages++ {
		before, answer := table.Total(), httptest.NewRecorder()
		request := httptest.NewRequestWithContext(f.t.Context(), http.MethodGet, "/kubernetes-clusters?after="+url.QueryEscape(after), nil)
		request.Header.Set("Authorization", "Bearer "+apigateway.AsRole("viewer", "bench"))
		apigateway.Serve(api.Handler(f.Env)).ServeHTTP(answer, request)
		var page api.List[json.RawMessage]
		if err := json.Unmarshal(answer.Body.Bytes(), &page); err != nil || len(page.Items) == 0 {
			f.t.Errorf("the API answered %.300s", answer.Body)
		}
		after, mostUnits = page.Next, max(mostUnits, table.Total().Reads-before.Reads)
	}
	return pages, mostUnits
}

// readHistories sums the transitions, and finds the longest history and the largest payload.
func readHistories(f *fleet) (transitions float64, events, payload int) {
	for _, execution := range f.Runner.List() {
		history, err := f.Runner.History(execution.ARN)
		if f.must(err); execution.Status != runner.Succeeded {
			f.t.Errorf("%s is %s: %s", execution.Name, execution.Status, execution.Cause)
		}
		transitions, events = transitions+float64(runner.Transitions(history)), max(events, len(history))
		for _, event := range history {
			payload = max(payload, len(event.Data))
		}
	}
	return transitions, events, payload
}
