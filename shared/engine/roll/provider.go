package roll

import (
	"slices"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

func (p *pool) everyone() members { return slices.Concat(p.members, p.provided) }

// vacate drains, one node at a time, the groups whose instances only their provider can end. They stay cordoned until the
// pool's stack is deleted, which would otherwise end them after some minutes whatever is left on them.
func (p *pool) vacate() {
	var queue members
	for _, m := range p.provided.where(func(m *member) bool { return m.node != nil }) {
		switch {
		case p.task.Goal == Fit:
		case p.task.Goal != Empty:
			m.group.letGo(m, "")
			m.mark = drain.Mark{}
		case m.leaving() && (p.mayDrain() || !m.stalled()):
			unfinished := p.unfinished
			if m.vacated = p.drained(m); m.vacated {
				p.unfinished = unfinished
			}
		case p.mayDrain():
			m.mark.Stage, m.mark.Repel, p.unfinished = drain.Pending, p.settings.NoScheduleTaint, true
			queue = append(queue, m)
		default:
			if p.unfinished = true; m.mark.Stage != "" {
				m.group.letGo(m, drain.Staying)
			}
		}
	}
	if len(queue) == 0 || p.provided.any(func(m *member) bool { return m.draining() && !m.vacated }) {
		return
	}
	m := slices.MinFunc(queue, func(a, b *member) int { return first(a.urgent(), b.urgent()) })
	switch {
	case !m.forced && (!p.passesGate(m) || !p.othersHaveRoom() || !p.allHaveHomes()):
	case p.clears(m):
		p.startDrain(m)
	default:
		p.awaitRoom(m)
	}
}
