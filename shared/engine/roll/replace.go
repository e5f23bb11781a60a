package roll

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

// replace keeps the pool's pipeline full: each replacement that is Ready starts a drain, and each
// drain that ends starts a launch.
func (p *pool) replace() error {
	var rolling []*group
	anyOld := p.members.any((*member).old)
	for _, g := range p.groups {
		if (anyOld || g.active()) && g.proven() {
			if err := g.giveUpOnFailures(); err != nil {
				return err
			}
		}
		if g.members.any((*member).old) {
			rolling = append(rolling, g)
		} else {
			g.shed()
		}
	}
	if len(rolling) == 0 {
		return nil
	}
	p.unfinished = true
	untried := slices.IndexFunc(rolling, func(g *group) bool { return !g.proven() })
	for _, g := range rolling {
		g.hold()
		g.Min = min(g.ledger.stack.Min, g.Desired)
		g.markForReplacement(untried < 0)
		g.finishDrains(untried < 0)
	}
	if untried >= 0 {
		return rolling[untried].try()
	}
	p.startDrains(rolling)
	p.launch(rolling)
	for _, g := range rolling {
		g.makeWay()
	}
	for _, g := range p.groups {
		g.reportReplacements()
	}
	return nil
}

func (g *group) markForReplacement(proven bool) {
	p := g.pool
	for _, m := range g.members {
		switch {
		case m.node == nil:
		case !m.old():
			g.letGo(m, drain.Staying)
			m.mark = drain.Mark{Stage: drain.Staying}
		case !m.leaving():
			m.mark.Stage = drain.Pending
			// A node that was let go again has room that the pods of the next one need.
			m.mark.Repel = p.settings.NoScheduleTaint && !p.master && (proven || m.mark.Repel) && m.mark.Started.IsZero()
		}
	}
}

// finishDrains terminates what is empty, and has the group launch a replacement or take back its surge.
func (g *group) finishDrains(proven bool) {
	p := g.pool
	var empty members
	for _, m := range g.members {
		// Before the trial, a fault in matching nodes to instances would make all of them look unjoined.
		if m.leaving() && p.drained(m) || m.old() && m.unjoined() && proven {
			empty = append(empty, m)
		}
	}
	if len(empty) == 0 {
		return
	}
	wanted := g.forecast()
	slices.SortStableFunc(empty, func(a, b *member) int { return first(wanted.wants(a.zone), wanted.wants(b.zone)) })
	for _, m := range empty {
		f := g.forecast()
		if m.zone >= 0 {
			f.all[m.zone]--
		}
		switch {
		case f.launches() == 0 || !proven || p.surgeInUse(g) > p.maxSurge:
			g.terminate(m, g.surge() > 0, m.outdated)
		case f.tooCloseToCall():
			p.hopeful = true
			p.wait(underWay, m.name()+" is empty and stays until the zone of the last launch is known")
		case f.landsWell():
			g.terminate(m, false, m.outdated)
		case f.wants(m.zone):
			// One fewer here makes this the zone of a later launch.
			g.terminate(m, g.surge() > 0, m.outdated)
		case g.othersMove(empty):
			p.plan.Report.Moving, p.hopeful = true, true
			p.wait(underWay, m.name()+" is empty and stays until the other zones have their replacements")
		default:
			g.terminate(m, false, m.outdated)
		}
	}
}

func (g *group) othersMove(empty members) bool {
	return g.members.any(func(m *member) bool { return m.booting() || m.draining() && !slices.Contains(empty, m) })
}

// surgeInUse is the pool's surge, as it limits one group. What waits for the blocked nodes of
// another group cannot be had back, and is left out so that they hold up no one.
func (p *pool) surgeInUse(asking *group) (surge int) {
	for _, g := range p.groups {
		if g == asking || p.master || !g.onlyBlocked() || asking.onlyBlocked() {
			surge += g.surge()
		}
	}
	return surge
}

func (g *group) onlyBlocked() bool {
	return g.members.any((*member).old) &&
		!g.members.any(func(m *member) bool { return m.old() && !m.deferred() && !m.stalled() })
}

// launch shares out the free surge, to the groups with the most left to do.
func (p *pool) launch(rolling []*group) {
	idle := map[*group]bool{}
	for _, g := range rolling {
		idle[g] = !g.busy() && !p.hasSpare(g)
	}
	for {
		var best *group
		var most float64
		for _, g := range rolling {
			if p.surgeInUse(g) >= p.maxSurge || !g.members.any((*member).old) {
				continue
			}
			f := g.forecast()
			if due := float64(f.launches()) / float64(g.surge()+1); due > most && (f.landsWell() || idle[g]) {
				best, most = g, due
			}
		}
		if best == nil {
			return
		}
		// The other launches wait until the trial node is known to be healthy.
		p.plan.Needs.Workloads = p.plan.Needs.Workloads || p.seen.Workloads == nil
		best.grow(1)
		idle[best], p.hopeful = false, true
	}
}

// launchForStranded goes beyond the surge, one instance at a time, for old nodes whose pods need more room, or a node in their own zone.
func (g *group) launchForStranded() {
	p := g.pool
	stranded, current := g.members.where((*member).queued), g.tally((*member).current)
	helps := func(m *member) bool {
		if !m.obstructed() {
			return m.zone >= 0
		}
		return len(m.obstacle.pods) > 0 && (m.obstacle.cramped || m.zone >= 0 && current[m.zone] == 0)
	}
	if g.surge() < max(p.maxSurge, 1)+len(g.Zones)*(spread(g.ledger.zones)+1) && stranded.any(helps) {
		g.grow(1)
		p.hopeful = true
		return
	}
	for i, m := range stranded {
		switch {
		case m.obstructed() && i == 0:
			p.awaitRoom(m)
		case m.obstructed():
			p.reportObstacle(m)
		default:
			p.wait(blocked, fmt.Sprintf("%s has volumes, and group %s launches no replacement in zone %s", m.name(), g.Name, m.Zone))
		}
	}
}

func (g *group) reportReplacements() {
	p := g.pool
	if g.reported {
		return
	}
	g.reported = true
	for _, m := range g.members {
		switch {
		case m.booting():
			p.plan.Report.Moving = true
			p.wait(underWay, fmt.Sprintf("%s, %s of %s", m.trouble, progress.Duration(p.now.Sub(m.Launched)), progress.Duration(p.settings.JoinTimeout)))
		case m.current() && !m.counts():
			p.wait(blocked, cmp.Or(m.trouble, m.name()+" is cordoned by someone else")+", so it is no replacement")
		case m.queued() && m.deferred():
			p.wait(awaited, m.name()+" has a pod that cannot be evicted, and goes last")
		}
	}
}
