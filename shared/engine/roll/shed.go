package roll

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

// restorePatience is how long a clean-up may move pods. Then it keeps the nodes that still carry some.
const restorePatience = 15 * time.Minute

func (p *pool) shedAll() {
	for _, g := range p.groups {
		g.shed()
	}
	if p.task.Goal == Replace && p.members.any((*member).old) {
		p.unfinished = true
	}
}

// insists says that keeping a node is no way out.
func (t *Task) insists() bool { return t.Goal == Fit || t.Goal == Empty }

// target is the size that the group is to shrink to.
func (g *group) target() int {
	most := g.Max
	if g.ledger != nil {
		most = g.ledger.stack.Max
	}
	switch task := g.pool.task; task.Goal {
	case Empty:
		return 0
	case Fit:
		// The old maximum counts too: a failed update rolls back to it.
		return min(g.Desired, task.maximum(&g.Group, most))
	default:
		return min(g.base(), most)
	}
}

func (p *pool) target() (nodes int) {
	for _, g := range p.groups {
		nodes += g.target()
	}
	return nodes
}

func (t *Task) maximum(group *nodegroup.Group, old int) int {
	if limit, limited := t.Maxima[group.LogicalID]; limited {
		return min(limit, old)
	}
	return old
}

func (g *group) mustShrink() bool {
	return g.pool.task.insists() && g.Desired > g.target() || g.pool.task.Goal == Empty && g.live() > 0
}

// shed drains and terminates what the group has beyond its target, and then lets go of the group.
func (g *group) shed() {
	p := g.pool
	if g.ledger != nil {
		g.adoptSurplus()
	}
	target := g.target()
	if p.task.Goal == Fit && g.Desired == target {
		if g.boughtOtherwise(p.task.Market) {
			g.hold()
		}
		g.settleLimits()
		return
	}
	if g.mustShrink() {
		if p.unfinished = true; g.ledger == nil && !p.mayDrain() && g.members.any(func(m *member) bool { return m.node != nil }) {
			return
		}
		g.hold()
		g.Min = min(g.Min, target)
		if p.task.Goal == Empty {
			g.moveTag(nodegroup.AutoscalerTag, savedAutoscalerTag)
		}
	}
	working := g.shrinkTo(target)
	if p.task.insists() {
		// The autoscaler must not fill the gap.
		if g.ledger != nil {
			g.Max = max(g.Desired, target)
		}
		g.markForShedding()
		return
	}
	if working || g.ledger != nil && (g.awaitsReplacements() || g.evenOut()) {
		p.unfinished = true
		g.markForShedding()
		return
	}
	g.finish()
}

// settleLimits leaves the group with limits that are its stack's, so that whatever the update sets is adopted.
func (g *group) settleLimits() {
	if l := g.ledger; l != nil {
		l.stack.Max = g.pool.task.maximum(&g.Group, l.stack.Max)
		l.stack.Min, l.failed = min(l.stack.Min, l.stack.Max), 0
		g.Limits, g.Desired = l.stack, max(g.Desired, l.stack.Min)
	}
}

// shrinkTo reports whether it has more to do.
func (g *group) shrinkTo(target int) (working bool) {
	p := g.pool
	// Drains that began inside the window may end outside it.
	overtime := p.task.Goal != Restore && !p.mayDrain()
	reserved := 0
	if overtime {
		reserved = g.members.count((*member).leaving)
	}
	before := g.Desired
	if g.Desired > target && (g.members.any((*member).leaving) || g.members.any((*member).unjoined)) {
		g.hold()
	}
	if !g.evening() {
		g.Desired -= min(g.unlaunched(), max(g.Desired-target-reserved, 0))
	}
	g.dropUnjoined(target + reserved)
	leaving := 0
	for _, m := range g.members.where((*member).leaving) {
		needed := g.Desired-leaving > target
		switch {
		case g.givesUpOn(m) || !needed && !overtime:
			if g.letGo(m, drain.Staying); needed {
				m.mark.Deferred = p.now.UTC()
			}
			working = true
		case p.drained(m):
			g.terminate(m, needed, "the group has more instances than it should")
			working = true
		default:
			leaving++
		}
	}
	return g.chooseSurplus(target, leaving) || working || leaving > 0 || g.Desired != before
}

// evening says that launches under way are wanted, for they balance the zones.
func (g *group) evening() bool {
	return g.pool.mayDrain() && (g.pool.task.Goal == Replace || g.pool.task.Goal == Restore && g.ledger != nil && g.ledger.evened > 0)
}

func (g *group) dropUnjoined(target int) {
	for g.Desired > target {
		counts := g.tally((*member).present)
		mayLose := func(m *member) bool { return g.mayLose(counts, m.zone, g.Desired-target) }
		unjoined := g.members.where(func(m *member) bool {
			return m.unjoined() && (!g.evening() || mayLose(m) || !m.booting())
		})
		if len(unjoined) == 0 {
			return
		}
		m := slices.MinFunc(unjoined, func(a, b *member) int {
			return cmp.Or(first(!a.booting(), !b.booting()), first(mayLose(a), mayLose(b)), b.Launched.Compare(a.Launched))
		})
		g.terminate(m, true, "it has not joined, and is not needed")
	}
}

// givesUpOn reports whether a leaving member had better stay.
func (g *group) givesUpOn(m *member) bool {
	p := g.pool
	load, _ := m.load()
	switch {
	case m.skipped, m.regretted:
		return true
	case !p.mayDrain() && p.task.Goal == Restore:
		return load.Pods > 0
	case !p.mayDrain():
		return m.stalled()
	case p.task.Goal == Fit && m.deferred() && m.overdue():
		return false // It was chosen again, so no other can go in its place.
	case p.task.Goal == Fit:
		return m.stalled() && g.members.any(func(other *member) bool { return other.present() && !other.deferred() && !other.skipped })
	default:
		return m.stalled() && p.task.Goal != Empty
	}
}

func (g *group) markForShedding() {
	p := g.pool
	for _, m := range g.members {
		switch {
		case m.node == nil || !m.present():
		case p.task.Goal == Empty && p.mayDrain():
			m.mark.Stage, m.mark.Repel = drain.Pending, p.settings.NoScheduleTaint && !p.master
		case m.mark.Stage != "" && !m.awaitsRoom:
			m.mark.Stage, m.mark.Repel = drain.Staying, false
		}
	}
}

// awaitsReplacements keeps a roll that was allowed unavailable nodes from ending before it has made them up.
func (g *group) awaitsReplacements() bool {
	if g.pool.task.Goal != Replace || !g.pool.mayDrain() || !g.active() || g.members.count((*member).counts) >= g.base() || !g.busy() {
		return false
	}
	g.reportReplacements()
	return true
}

// evenOut launches one instance, which goes to the emptiest zone, so that one of the fullest can be drained.
func (g *group) evenOut() bool {
	if g.surge() > 0 || !g.uneven() || !g.pool.mayDrain() || !g.proven() || g.checkProcesses("Launch") != nil {
		return false
	}
	if !g.busy() {
		g.hold()
		g.ledger.evened++
		g.grow(1)
	}
	g.pool.wait(underWay, "group "+g.Name+" is evening out its zones")
	return true
}

func (g *group) finish() {
	p := g.pool
	for _, m := range g.members {
		// A drain that the window has interrupted keeps its clock.
		if p.task.Goal == Replace && m.old() && !m.mark.Started.IsZero() {
			m.mark.Stage, m.mark.Repel = drain.Staying, false
		} else {
			m.mark = drain.Mark{}
		}
	}
	if g.ledger == nil {
		return
	}
	extra := g.Desired - g.target()
	if g.release(); g.ledger == nil {
		return
	}
	if p.task.Goal == Replace && !p.mayDrain() {
		p.unfinished = true
		return
	}
	kept := fmt.Sprintf("group %s keeps AZRebalance suspended, because its zones are uneven", g.Name)
	if g.ledger.protected {
		kept = fmt.Sprintf("group %s keeps scale-in protection, or Auto Scaling might swap its instances for %s ones", g.Name, g.Launches.Market)
	}
	if extra > 0 {
		kept = fmt.Sprintf("group %s keeps %s, because pods that cannot move now run there", g.Name, progress.Count(extra, "extra node"))
	}
	p.plan.Report.Kept = append(p.plan.Report.Kept, kept+"; the next run puts that right")
}
