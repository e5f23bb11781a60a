package roll

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/kube/placement"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

// stallLimit is how long a node may go without an eviction before another gets its place.
const stallLimit = 5 * time.Minute

// hasRoomToDrain checks the limits on drains at once. Those that move no pods do not count: the
// stalled ones, and those that an overtaken roll has left where this task has nothing to do.
func (p *pool) hasRoomToDrain() bool {
	attended := func(m *member) bool {
		return p.task.covers(m.group.Pool) && (p.task.Goal != Fit || m.group.Desired > m.group.target())
	}
	if p.master {
		// One that this plan terminates counts too: the API server is checked once it has gone.
		return !p.members.any(func(m *member) bool { return m.mark.Stage == drain.Draining && attended(m) })
	}
	draining := func(m *member) bool { return (m.draining() && !m.vacated || m.taken) && attended(m) }
	return p.members.count(draining) < max(p.maxSurge+p.maxUnavailable, 1) &&
		p.all.count(draining) < p.task.Settings.MaxDrains.RoundedUp(len(p.all))
}

func (p *pool) startDrain(m *member) {
	now := p.now.UTC().Truncate(time.Second)
	m.mark.Stage, m.mark.Attempt, m.mark.Unlabelled = drain.Draining, now, p.task.Controller
	if m.mark.Started.IsZero() {
		m.mark.Started = now
	}
	if m.mark.Replaced, m.mark.Emptied = (time.Time{}), (time.Time{}); p.workloads() != nil {
		m.mark.Moved = p.workloads().MovedFrom(m.node.Name)
	}
	// An autoscaler may have chosen the same node, which shows by the next pass.
	if m.mark.Shielded = m.group.Autoscaler != nil; !m.mark.Shielded {
		p.evict(m)
	}
	p.plan.Report.Moving, p.hopeful = true, p.hopeful || !m.deferred()
	p.wait(underWay, m.name()+" is being drained")
}

func (p *pool) evict(m *member) {
	if m.forced {
		for key := range m.mark.Moved.All {
			p.plan.Excused = append(p.plan.Excused, key)
		}
	}
	if p.mayDrain() || p.task.Goal != Restore {
		p.plan.Evict = append(p.plan.Evict, m.marked())
	} else {
		p.plan.Watch = append(p.plan.Watch, m.marked())
	}
}

// inspected returns the load of a member that is not being drained, or asks for it.
func (p *pool) inspected(m *member) (drain.Load, bool) {
	load, known := p.seen.Inspected[m.ID]
	if !known && !slices.ContainsFunc(p.plan.Needs.Inspect, func(n drain.Node) bool { return n.InstanceID == m.ID }) {
		p.plan.Needs.Inspect = append(p.plan.Needs.Inspect, *m.node)
	}
	return load, known
}

// drained takes a leaving member one step further, and reports whether it may be terminated.
func (p *pool) drained(m *member) bool {
	p.unfinished = true
	load, known := m.load()
	if !known || load.Pods > 0 {
		p.keepDraining(m, load)
		return false
	}
	awaiting := p.lingers(m, load)
	if awaiting == "" {
		return true
	}
	p.evict(m)
	p.plan.Report.Moving, p.hopeful = true, true
	p.wait(underWay, m.name()+" is empty and waits for "+awaiting)
	return false
}

func (p *pool) keepDraining(m *member, load drain.Load) {
	if load.Pods > 0 && m.group.Autoscaler != nil {
		m.mark.Replaced, m.mark.Emptied = time.Time{}, time.Time{}
	}
	// Of two pods behind one load balancer, the second stays until the first one's new node is a healthy target.
	_, known := m.load()
	if (!known || load.Asked < load.Pods) && !m.forced && p.lastTarget(m) != "" && p.anotherMayServe(m) {
		p.plan.Watch, p.plan.Report.Moving, p.hopeful = append(p.plan.Watch, m.marked()), true, true
		p.wait(underWay, fmt.Sprintf("%s keeps its pods for now, as the last healthy target of load balancer %s", m.name(), p.lastTarget(m)))
		return
	}
	p.evict(m)
	homeless := slices.DeleteFunc(slices.Clone(load.Blocked), func(b drain.Blocker) bool { return !b.Homeless })
	if len(homeless) > 0 && p.workloads() != nil {
		p.plan.Report.Homeless = true
		for _, pod := range m.movable() {
			// A placeholder that has its node is in the pod's way.
			if held := p.placeholders()[pod.UID]; (held == nil || held.Node == "") && slices.ContainsFunc(homeless, func(b drain.Blocker) bool { return b.Pod == pod.String() }) {
				p.reserve(pod.UID, func() placement.Rules { return p.room().Like(pod.UID) })
			}
		}
	}
	p.plan.Report.Moving = p.plan.Report.Moving || !load.Stuck() || m.stranded != ""
	p.plan.Report.Held = p.plan.Report.Held || load.Stuck() && len(homeless) < len(load.Blocked)
	p.hopeful = p.hopeful || m.draining() && !m.overdue()
	switch {
	case m.stranded != "":
		p.wait(awaited, fmt.Sprintf("%s waits, as %s; %s", m.name(), m.stranded, m.blockage()))
	case len(load.Blocked) > 0:
		p.wait(blocked, m.blockage())
	case load.Pods > 0:
		p.wait(underWay, fmt.Sprintf("%s waits for %s to stop", m.name(), progress.Count(load.Pods, "pod")))
	default:
		p.wait(underWay, m.name()+" is being drained")
	}
}

// lingers says what an empty node still waits for, if anything. It leaves its load balancers only when its pods serve
// elsewhere. Before that it may be their only healthy target, and a group that takes its health checks from them would terminate it.
func (p *pool) lingers(m *member, load drain.Load) (awaiting string) {
	if m.stranded != "" {
		return "its pods: " + m.stranded
	}
	if m.mark.Emptied.IsZero() && !m.forced {
		if balancer := p.lastTarget(m); balancer != "" {
			if m.mark.Replaced.IsZero() {
				m.mark.Replaced = p.now.UTC().Truncate(time.Second)
			}
			if waited := p.now.Sub(m.mark.Replaced); waited < p.settings.DeregistrationTimeout {
				return fmt.Sprintf("load balancer %s to have another healthy target, %s of %s", balancer, progress.Duration(waited), progress.Duration(p.settings.DeregistrationTimeout))
			}
		}
	}
	m.markEmptied()
	waited := p.now.Sub(m.mark.Emptied)
	within := func(what string, limit time.Duration) {
		if waited < limit {
			awaiting = fmt.Sprintf("%s, %s of %s", what, progress.Duration(waited), progress.Duration(limit))
		}
	}
	within("the deregistration delay", p.settings.DeregistrationDelay)
	if len(load.Volumes) > 0 {
		within("volume "+progress.Names(load.Volumes)+" to detach", p.settings.DetachTimeout)
	}
	if waited >= p.settings.DeregistrationTimeout {
		return awaiting
	}
	for _, balancer := range p.balancersOf(m.group) {
		state, registered := p.targets(balancer)[m.ID]
		if !registered || state == nodegroup.TargetUnused {
			continue
		}
		if state != nodegroup.TargetDraining {
			p.plan.Before = append(p.plan.Before, Step{m.group.Name, Register{balancer, m.ID, false}})
		}
		within("load balancer "+balancer.Name+" to let it go", p.settings.DeregistrationTimeout)
	}
	return awaiting
}

func (p *planner) balancersOf(g *group) []nodegroup.Balancer {
	if p.seen.Owned == nil {
		p.plan.Needs.Owned = true
		return g.Balancers
	}
	balancers := slices.Clone(g.Balancers)
	for _, owned := range *p.seen.Owned {
		if !slices.Contains(balancers, owned) {
			balancers = append(balancers, owned)
		}
	}
	return balancers
}

func (p *planner) targets(balancer nodegroup.Balancer) map[string]nodegroup.TargetState {
	states, known := p.seen.Targets[balancer]
	if !known && !slices.Contains(p.plan.Needs.Targets, balancer) {
		p.plan.Needs.Targets = append(p.plan.Needs.Targets, balancer)
	}
	return states
}

func (m *member) blockage() string {
	load, _ := m.load()
	what := progress.Count(load.Pods, "pod") + " yet to stop"
	if len(load.Blocked) > 0 {
		held := make([]string, min(len(load.Blocked), 2))
		for i := range held {
			held[i] = load.Blocked[i].String()
		}
		if what = strings.Join(held, ", "); len(load.Blocked) > len(held) {
			what += fmt.Sprintf(", and %d more", len(load.Blocked)-len(held))
		}
	}
	return fmt.Sprintf("%s: %s, %s of %s", m.name(), what, progress.Duration(m.drainTime()), progress.Duration(m.group.pool.settings.DrainTimeout))
}

func drainTimedOut(blockages []string) error {
	return fault.Failed("DrainTimedOut", "%s did not drain within slipway_drain_timeout: %s. Free the pods, or run again with --skip-node or --force-drain",
		progress.Count(len(blockages), "node"), progress.FirstFew(mostDetails, blockages))
}
