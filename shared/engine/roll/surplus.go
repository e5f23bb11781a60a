package roll

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

// extraChoices is how many more nodes of a zone are inspected than have to go.
const extraChoices = 4

// chooseSurplus starts to drain the nodes that are cheapest to lose. It reports whether it did, or is waiting to.
func (g *group) chooseSurplus(target, leaving int) (working bool) {
	p := g.pool
	for losing := g.Desired - target - leaving; losing > 0; {
		if p.yieldsToController() {
			return true
		}
		if !p.hasRoomToDrain() {
			p.wait(underWay, fmt.Sprintf("group %s has %s more to drain", g.Name, progress.Count(losing, "node")))
			return true
		}
		m := g.cheapest(target, losing)
		if obstructed := g.members.where((*member).obstructed); m == nil && len(obstructed) > 0 || len(obstructed) > extraChoices {
			if p.task.insists() {
				p.awaitRoom(obstructed[0])
			}
			return working || p.task.insists()
		}
		if m == nil {
			return g.awaitsSpare() || working
		}
		if load, _ := p.inspected(m); !m.forced && (load.Pods > 0 && (!p.passesGate(m) || !p.othersHaveRoom()) || !p.allHaveHomes()) {
			return true
		}
		if !p.clears(m) {
			continue
		}
		g.hold()
		p.startDrain(m)
		working = true
		losing--
	}
	return working
}

// awaitsSpare reports whether nodes are on their way that will let the group spare one.
func (g *group) awaitsSpare() bool {
	p := g.pool
	waiting := p.mayDrain() && slices.ContainsFunc(p.groups, func(other *group) bool {
		return other.unlaunched() > 0 || other.members.any((*member).booting)
	})
	if waiting {
		for _, other := range p.groups {
			other.reportReplacements()
		}
	} else if p.mayDrain() && p.task.insists() {
		p.wait(blocked, fmt.Sprintf("group %s has too few Ready nodes to spare one", g.Name))
	}
	return waiting
}

// othersHaveRoom holds up the shrinking of a pool while another is starting the nodes that will take its pods.
func (p *pool) othersHaveRoom() bool {
	starting := p.all.where(func(m *member) bool { return m.group.pool != p && m.booting() })
	if p.task.Goal != Empty || len(starting) == 0 {
		return true
	}
	p.plan.Report.Moving = true
	p.wait(underWay, fmt.Sprintf("pool %s waits for pool %s to grow: %s", p.name, starting[0].group.Pool, starting[0].trouble))
	return false
}

// cheapest returns nil if no member may go now.
func (g *group) cheapest(target, losing int) *member {
	p := g.pool
	counts := g.tally((*member).present)
	// A stack update cannot wait for the pool's other groups: it may be what mends them.
	hasSpare := g.members.count((*member).counts) > target && (p.task.insists() || p.members.count((*member).counts) > p.target())
	// A replacement that never became healthy is the first to go, and leaves no gap.
	useless := func(m *member) bool { return m.trouble != "" && m.recent() && !m.booting() }
	choices := g.members.where(func(m *member) bool {
		return m.present() && m.node != nil && !m.skipped && !m.obstructed() && (!m.deferred() || p.task.insists()) && (hasSpare || !m.counts()) &&
			(g.mayLose(counts, m.zone, losing) || useless(m) || m.hostsUnwell || !m.counts() && !g.evening() || p.task.insists())
	})
	rank := func(a, b *member) int {
		return cmp.Or(first(a.forced, b.forced), first(!a.deferred(), !b.deferred()), first(!a.counts(), !b.counts()), first(a.trouble != "", b.trouble != ""), first(a.hostsUnwell, b.hostsUnwell),
			first(g.mayLose(counts, a.zone, losing), g.mayLose(counts, b.zone, losing)), first(!a.node.HasVolumes, !b.node.HasVolumes))
	}
	slices.SortStableFunc(choices, func(a, b *member) int { return cmp.Or(rank(a, b), b.Launched.Compare(a.Launched)) })

	var best *member
	var lightest drain.Load
	inspected := map[int]int{}
	for _, m := range choices {
		if inspected[m.zone]++; inspected[m.zone] > min(losing, p.maxSurge+p.maxUnavailable)+extraChoices {
			continue
		}
		load, _ := p.inspected(m)
		if load.Pods > 0 && !p.mayDrain() || load.Lasting() && !p.task.insists() {
			continue
		}
		if best == nil || cmp.Or(first(!load.Lasting(), !lightest.Lasting()), rank(m, best), cmp.Compare(load.Pods, lightest.Pods), first(m.old(), best.old())) < 0 {
			best, lightest = m, load
		}
	}
	// Whether a replacement is healthy decides whether it goes.
	p.plan.Needs.Workloads = p.plan.Needs.Workloads || best != nil && p.seen.Workloads == nil
	return best
}
