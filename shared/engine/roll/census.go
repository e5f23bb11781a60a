package roll

import (
	"cmp"
	"slices"

	"github.com/slipway-dev/slipway/shared/model/state"
)

const (
	mostNodeSets   = 200
	mostNamedNodes = 30
)

// census counts the nodes that the task covers, by pool, zone and state.
func (p *planner) census() []state.NodeSet {
	var sets []state.NodeSet
	named := 0
	for _, pool := range p.pools {
		if !p.task.covers(pool.name) {
			continue
		}
		start := len(sets)
		for _, m := range pool.members {
			if m.gone {
				continue
			}
			standing := m.standing()
			i := slices.IndexFunc(sets[start:], func(set state.NodeSet) bool { return set.Zone == m.Zone && set.State == standing })
			if i < 0 {
				i, sets = len(sets)-start, append(sets, state.NodeSet{Pool: pool.name, Zone: m.Zone, State: standing})
			}
			set := &sets[start+i]
			set.Count++
			if standing != state.NodeCurrent && standing != state.NodeOutdated && named < mostNamedNodes {
				set.Names = append(set.Names, m.name())
				named++
			}
		}
		slices.SortFunc(sets[start:], func(a, b state.NodeSet) int {
			return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.State, b.State))
		})
		if len(sets) > mostNodeSets {
			return sets[:start]
		}
	}
	return sets
}

func (m *member) standing() state.NodeState {
	switch {
	case m.stalled(), m.present() && m.deferred():
		return state.NodeBlocked
	case m.leaving():
		return state.NodeDraining
	case m.skipped:
		return state.NodeSkipped
	case m.failed:
		return state.NodeUnready
	case m.old(), m.group.pool.task.Goal == Empty:
		return state.NodeOutdated
	case m.booting():
		return state.NodeStarting
	case m.trouble != "":
		return state.NodeUnready
	default:
		return state.NodeCurrent
	}
}
