package roll

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

// hasSpare is the capacity budget: it reports whether the pool stays at its floor without the member.
func (p *pool) hasSpare(g *group) bool {
	if g.Autoscaler != nil {
		return g.withinDrainLimit()
	}
	// Nodes that only count because they were broken before use up the allowance, or each retry would have it anew.
	allowance := max(p.maxUnavailable-p.members.count(func(m *member) bool { return m.current() && m.counts() && !m.fit() }), 0)
	balance, lacking := 0, 0
	var own int
	for _, other := range p.groups {
		spare := other.members.count((*member).counts) - other.base()
		balance, lacking = balance+spare, lacking+max(-spare, 0)
		if other == g {
			own = spare
		}
	}
	return balance-1 >= -allowance && (own > 0 || lacking < allowance)
}

func (p *pool) startDrains(rolling []*group) {
	for p.hasRoomToDrain() {
		var next members
		for _, g := range rolling {
			if m := g.nextToDrain(); m != nil {
				next = append(next, m)
			}
		}
		if len(next) == 0 {
			return
		}
		m := slices.MinFunc(next, func(a, b *member) int {
			return cmp.Or(first(a.urgent(), b.urgent()), first(!a.deferred(), !b.deferred()),
				cmp.Compare(b.group.members.count((*member).queued), a.group.members.count((*member).queued)))
		})
		if !m.forced && (!p.passesGate(m) || !p.allHaveHomes()) || m.group.isFull(m) {
			return
		}
		if !m.deferred() && !m.forced && p.members.count(untriedOld) > 1 {
			// A budget that is spent is normal while pods move, but not once it has brought a drain to a halt.
			if load, _ := p.inspected(m); load.Lasting() || len(load.Blocked) > 0 && p.members.any(halted) {
				m.mark.Deferred = p.now.UTC()
				continue
			}
		}
		switch {
		case p.clears(m):
			p.startDrain(m)
		case p.autoscaled():
			p.awaitRoom(m)
		}
	}
}

func halted(m *member) bool {
	return m.stalled() || m.queued() && m.deferred() && !m.mark.Started.IsZero()
}

func untriedOld(m *member) bool { return m.queued() && !m.deferred() && !m.obstructed() }

// urgent members are of no use as they are, or were asked for by name.
func (m *member) urgent() bool { return m.forced || !m.fit() }

// nextToDrain returns nil if the group can spare none of its old nodes.
func (g *group) nextToDrain() *member {
	hasSpare, anyUntried := g.pool.hasSpare(g), g.members.any(untriedOld)
	if !hasSpare && !g.members.any(func(m *member) bool { return m.failed }) {
		return nil
	}
	counted, queued := g.tally((*member).counts), g.tally((*member).queued)
	spareInZone := func(m *member) bool { return m.zone >= 0 && g.ledger != nil && counted[m.zone] > g.quota(m.zone) }
	at := func(counts []int, m *member) int {
		if m.zone < 0 {
			return len(g.members)
		}
		return counts[m.zone]
	}
	zoneSpare := make(map[int]bool, len(counted)+1)
	candidates := g.members.where(func(m *member) bool {
		if !m.queued() || m.deferred() && anyUntried || m.taken || m.obstructed() {
			return false
		}
		if _, known := zoneSpare[m.zone]; !known {
			zoneSpare[m.zone] = spareInZone(m)
		}
		return m.failed || hasSpare && (zoneSpare[m.zone] || !m.tiedToZone())
	})
	if len(candidates) == 0 {
		return nil
	}
	return slices.MinFunc(candidates, func(a, b *member) int {
		return cmp.Or(
			first(a.urgent(), b.urgent()),
			a.mark.Deferred.Compare(b.mark.Deferred),
			// Zones that keep pace with each other finish together, and so end even.
			cmp.Compare(at(queued, b), at(queued, a)),
			first(zoneSpare[a.zone], zoneSpare[b.zone]),
			cmp.Compare(at(counted, b), at(counted, a)),
			first(a.node.HasVolumes, b.node.HasVolumes),
		)
	})
}

// tiedToZone members have volumes, and a replacement might come up in another zone.
func (m *member) tiedToZone() bool {
	return m.node.HasVolumes && !m.forced && m.group.Scaler != nil && (len(m.group.Zones) > 1 || m.zone < 0)
}

// makeWay gets a group going again in which nothing moves although old nodes wait.
func (g *group) makeWay() {
	p := g.pool
	if !g.members.any((*member).queued) {
		return
	}
	p.hopeful = p.hopeful || g.members.any(untriedOld) && g.members.any((*member).booting)
	if g.busy() || p.gate != nil && *p.gate != "" {
		return
	}
	if stalled := g.members.where((*member).stalled); len(stalled) > 0 && !g.members.any(func(m *member) bool { return untriedOld(m) && p.wouldClear(m) }) {
		g.reconsiderOne()
	} else if len(stalled) > 0 && (p.master || g.nextToDrain() == nil) {
		m := stalled[0]
		g.letGo(m, drain.Pending)
		m.mark.Deferred = p.now.UTC()
		p.plan.Evict = slices.DeleteFunc(p.plan.Evict, func(node drain.Node) bool { return node.InstanceID == m.ID })
		p.plan.Report.Moving, p.hopeful = true, true
		return
	}
	if p.hasSpare(g) && g.nextToDrain() == nil {
		g.launchForStranded()
	}
}

// reconsiderOne looks at another deferred node each minute, and queues it again if its budgets would let it go.
func (g *group) reconsiderOne() {
	p := g.pool
	deferred := g.members.where((*member).queued)
	m := deferred[p.now.Unix()/60%int64(len(deferred))]
	// A node that something other than a budget holds looks free, and gets its turn only now and then.
	if p.now.Sub(m.mark.Deferred) < stallLimit {
		return
	}
	if load, known := p.inspected(m); known && len(load.Blocked) == 0 {
		m.mark.Deferred = time.Time{}
		p.plan.Report.Moving = true
	}
}
