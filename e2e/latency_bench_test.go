//go:build bench

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

func TestBenchTriggerAndIdleRun(t *testing.T) {
	const writes, pools = 40, 12
	s := newSite(t, "idle").small()
	for i := len(s.record.NodePools); i < pools; i++ {
		pool := s.record.NodePools[1]
		pool.Name, pool.MinSize = fmt.Sprint("pool-", i), 0
		s.record.NodePools = append(s.record.NodePools, pool)
	}
	s.create()

	var latencies []time.Duration
	transitions := 0
	for i := range writes {
		known := len(s.Workflows.List())
		s.record.ConfigItems["unread_item"] = fmt.Sprint(i)
		written := time.Now()
		s.write()
		s.succeeds()

		executions, sum := s.Workflows.List(), 0
		for _, execution := range executions[:len(executions)-known] {
			history, err := s.Workflows.History(execution.ARN)
			s.must(err)
			sum += runner.Transitions(history)
			if first := slices.IndexFunc(history, func(e runner.Event) bool { return e.Type == runner.FunctionStarted }); execution.Workflow == workflow.Provision {
				latencies = append(latencies, history[first].Time.Sub(written))
			}
		}
		transitions = max(transitions, sum)
	}
	slices.Sort(latencies)
	p95 := latencies[len(latencies)*95/100]
	fmt.Printf("registry write to first step, of %d: median %s, 95th percentile %s\n", len(latencies), latencies[len(latencies)/2].Round(time.Millisecond), p95.Round(time.Millisecond))
	fmt.Printf("a run that changes nothing, with %d pools: %d state transitions\n", pools, transitions)
	if p95 >= time.Second || transitions > 40 {
		t.Error("the targets are 1 s and 40 transitions")
	}
}
