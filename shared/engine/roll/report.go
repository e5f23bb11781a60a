package roll

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// Memory is what a run keeps between its invocations. Losing it only restarts these clocks and counts.
type Memory struct {
	Began time.Time `json:"began,omitzero"`
	// Changed is when the roll last did something, and Moved when it last had something to expect.
	Changed time.Time `json:"changed,omitzero"`
	Moved   time.Time `json:"moved,omitzero"`
	// Advanced is when a node was last being drained or seen to have gone.
	Advanced time.Time `json:"advanced,omitzero"`
	// Total is the most nodes that were seen to be due, and Remaining how many still were at the last poll.
	Total     int `json:"total,omitempty"`
	Remaining int `json:"remaining,omitempty"`
	// Drains have ended, after DrainTime in all.
	Drains    int           `json:"drains,omitempty"`
	DrainTime time.Duration `json:"drain_time,omitempty"`
	// Baseline is nil until the workloads have first been listed.
	Baseline *drain.Baseline `json:"baseline,omitempty"`
}

// Report is how a task stands.
type Report struct {
	Goal Goal
	Done bool
	// Remaining of Total nodes have yet to go.
	Remaining, Total int
	// Left is an estimate, or zero if there is none.
	Left time.Duration
	// Waits say what is awaited, the most telling first.
	Waits []string
	// Kept says what could not be put back, and Skipped names the outdated nodes that were left on request.
	Kept, Skipped []string
	// Until, when set, is the opening of the maintenance window. Nothing happens before.
	Until time.Time

	// Moving says that something is expected to change by itself, and Held that a blocked drain has its own deadline.
	Moving, Held bool
	// Patience is how long the task may be neither.
	Patience time.Duration
	// Trying says that a pool waits for its trial node.
	Trying bool
	// Yielding says that a pool waits for a drain of the Cluster Lifecycle Controller.
	Yielding bool
	// Homeless says that a pod has nowhere to go.
	Homeless bool
	// Interval is a fitting time between polls, or zero if the pace of the nodes is not known yet.
	Interval time.Duration
	// Rest is how long the workflow should wait, when Watch has left the next pause to it.
	Rest time.Duration
	// Short names the groups that have yet to launch instances.
	Short []string
	Nodes []state.NodeSet

	waits []wait
}

type urgency int

const (
	blocked urgency = iota
	awaited
	underWay
)

type wait struct {
	urgency urgency
	text    string
}

func (p *planner) wait(urgency urgency, text string) {
	p.plan.Report.waits = append(p.plan.Report.waits, wait{urgency, text})
}

func (g *group) reportLaunches() {
	p := g.pool
	if g.wasShort {
		p.wait(awaited, g.Shortfall(g.unlaunched(), p.seen.LaunchFailures[g.Name]))
		p.plan.Report.Short = append(p.plan.Report.Short, g.Name)
		return
	}
	p.plan.Report.Moving = true
	p.wait(underWay, fmt.Sprintf("group %s is launching %s", g.Name, progress.Count(g.unlaunched(), "instance")))
}

func (p *planner) report(done bool) {
	r := &p.plan.Report
	idle := len(p.plan.Marks) == 0 && len(p.plan.Steps) == 0 && len(p.plan.Evict) == 0 && len(p.plan.Watch) == 0 && len(p.plan.Release) == 0
	r.Goal, r.Done = p.task.Goal, done && (idle || p.task.Goal != Fit && len(r.Kept) > 0 && len(p.plan.Steps) == 0)
	if unfinished := slices.ContainsFunc(p.pools, func(pool *pool) bool { return pool.unfinished }); unfinished && idle && !r.Moving && !p.mayDrain() && p.task.Goal != Restore {
		r.Until = p.task.Settings.Window.Next(p.now)
	}
	slices.SortStableFunc(r.waits, func(a, b wait) int { return cmp.Compare(a.urgency, b.urgency) })
	for _, wait := range r.waits {
		r.Waits = append(r.Waits, wait.text)
	}
	r.waits, r.Nodes = nil, p.census()

	var masters, workers time.Duration
	replaced := 0
	for _, pool := range p.pools {
		if !p.task.covers(pool.name) {
			continue
		}
		remaining := pool.remaining()
		r.Remaining += remaining
		replaced += pool.replaced()
		cycle := pool.cycle(remaining)
		if interval := cycle / time.Duration(min(fewestPolls+pool.maxSurge+pool.maxUnavailable, mostPolls)); r.Interval == 0 || interval > 0 && interval < r.Interval {
			r.Interval = interval
		}
		if left := max(cycle*time.Duration(remaining)/time.Duration(max(pool.maxSurge+pool.maxUnavailable, 1)), cycle/2); pool.master {
			masters += left
		} else {
			workers = max(workers, left)
		}
		for _, m := range pool.members {
			if m.spared && p.task.Goal != Restore {
				r.Skipped = append(r.Skipped, m.name())
			}
		}
	}
	if r.Total = p.memory.Total; r.Total == 0 && r.Remaining > 0 {
		r.Total = r.Remaining + replaced
	}
	r.Total = max(r.Total, r.Remaining)
	if !r.Held || r.Moving {
		r.Left = masters + workers
	}
}

func (p *pool) remaining() (nodes int) {
	switch {
	case p.task.delegates():
		return p.members.count(func(m *member) bool { return m.node != nil && (m.old() || p.task.Goal == Empty) })
	case p.task.Goal == Replace || p.task.Goal == Empty && p.autoscaled():
		return p.members.count(func(m *member) bool { return m.old() && !m.failed })
	}
	for _, g := range p.groups {
		nodes += g.Desired - g.target()
	}
	return nodes + p.provided.count(func(m *member) bool { return m.going() && m.node != nil && !m.vacated })
}

// replaced counts what earlier runs did of this roll. An autoscaler's younger nodes tell nothing of that: it launches them as it likes.
func (p *pool) replaced() (nodes int) {
	if p.autoscaled() {
		return 0
	}
	for _, g := range p.groups {
		if old := g.members.where((*member).old); p.task.Goal == Replace && len(old) > 0 {
			newest := slices.MaxFunc(old, func(a, b *member) int { return a.Launched.Compare(b.Launched) }).Launched
			younger := g.members.count(func(m *member) bool { return m.current() && m.Launched.After(newest) })
			nodes += max(min(younger, g.base()-len(old)), 0)
		}
	}
	return nodes
}

// cycle takes the boots and drains seen so far for typical. Without any, it is zero.
func (p *pool) cycle(remaining int) time.Duration {
	if remaining == 0 || p.task.delegates() {
		return 0
	}
	var cycle time.Duration
	if p.task.Goal == Replace {
		booted := p.all.where(func(m *member) bool {
			return m.current() && m.trouble == "" && m.node.Since.Sub(m.Launched) < p.settings.JoinTimeout && m.Launched.After(p.memory.Began.Add(-clockSkew))
		})
		if len(booted) == 0 {
			return 0
		}
		for _, m := range booted {
			cycle += max(m.node.Since.Sub(m.Launched), 0) / time.Duration(len(booted))
		}
	}
	return cycle + p.memory.DrainTime/time.Duration(max(p.memory.Drains, 1))
}

// String is a line whose length does not depend on the size of the cluster.
func (r Report) String() string {
	verb := map[Goal]string{Replace: "replaced", Restore: "given back", Fit: "removed", Empty: "removed"}[r.Goal]
	var parts []string
	switch {
	case r.Done && r.Total-r.Remaining > 0:
		parts = append(parts, progress.Count(r.Total-r.Remaining, "node")+" "+verb)
	case r.Done:
		parts = append(parts, map[Goal]string{Replace: "no node to replace", Restore: "temporary changes are undone", Fit: "the groups fit", Empty: "no node is left"}[r.Goal])
	case r.Total == 0:
		parts = append(parts, "putting the groups back as they were")
	case r.Left >= time.Second:
		parts = append(parts, fmt.Sprintf("%d/%d nodes %s, about %s left", r.Total-r.Remaining, r.Total, verb, progress.Duration(r.Left)))
	default:
		parts = append(parts, fmt.Sprintf("%d/%d nodes %s", r.Total-r.Remaining, r.Total, verb))
	}
	if r.Done && len(r.Skipped) > 0 {
		parts = append(parts, "skipped "+progress.Names(r.Skipped))
	}
	if details := slices.Concat(r.Waits, r.Kept); len(details) > 0 {
		parts = append(parts, progress.FirstFew(mostDetails, details))
	}
	return strings.Join(parts, "; ")
}

const mostDetails = 8

// While one node comes and another goes there are so many polls: the more nodes share each, the more they can afford.
const fewestPolls, mostPolls = 10, 46
