package roll

import (
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/kube/placement"
)

const (
	// trialOf begins the purpose of the placeholder that has an autoscaler launch a group's trial node.
	trialOf = "the trial of "
	// misplaced is how long a placeholder may hold room that its pod cannot use, before another is made.
	misplaced = time.Minute
)

// placeholders are by their purpose.
func (p *planner) placeholders() map[string]*drain.Pod {
	if p.held == nil {
		p.held, p.wanted = map[string]*drain.Pod{}, map[string]bool{}
		for i := range p.workloads().Pods {
			if pod := &p.workloads().Pods[i]; pod.StandsFor != "" {
				p.held[pod.StandsFor] = pod
			}
		}
	}
	return p.held
}

// reserve returns the placeholder for a purpose, or nil while it is being made.
func (p *planner) reserve(purpose string, rules func() placement.Rules) *drain.Pod {
	held := p.placeholders()[purpose]
	if held == nil && !p.wanted[purpose] && p.task.Goal != Restore && p.mayDrain() {
		p.plan.Reserve = append(p.plan.Reserve, drain.Placeholder{For: purpose, Rules: rules()})
	}
	p.wanted[purpose] = true
	return held
}

// madeRoomFor reports whether an autoscaler has found a node for one of the member's pods.
func (p *planner) madeRoomFor(m *member) bool {
	return p.workloads() != nil && slices.ContainsFunc(m.movable(), func(pod *drain.Pod) bool {
		return p.placeholders()[pod.UID] != nil && p.placeholders()[pod.UID].Node != ""
	})
}

// releasePlaceholders keeps each until its pod is about to move, so that no autoscaler takes the new node for waste.
func (p *planner) releasePlaceholders(done bool) {
	over := p.task.Goal == Restore || done || !p.mayDrain()
	// Listing all pods is worth it only where this task has been at work, or has inherited the marks of one that was.
	worked := p.memory.Baseline != nil || p.task.Goal == Restore && len(p.seen.Nodes) > 0
	inherits := !worked && p.all.any(func(m *member) bool {
		return m.group.Autoscaler != nil && m.node != nil && m.node.Mark.Stage != "" && !m.old()
	})
	if p.seen.Workloads == nil && !inherits && (!over || !worked) || p.workloads() == nil || len(p.placeholders()) == 0 {
		return
	}
	hosts := map[string]*member{}
	for _, pod := range p.workloads().Pods {
		if p.held[pod.UID] != nil && !pod.Terminating() {
			hosts[pod.UID] = p.byNode[pod.Node]
		}
	}
	for _, held := range p.workloads().Pods {
		if held.StandsFor == "" {
			continue
		}
		from, exists := hosts[held.StandsFor]
		on, keep := p.byNode[held.Node], false
		switch group, trial := strings.CutPrefix(held.StandsFor, trialOf); {
		case p.task.Goal == Restore:
		case exists && (from == nil || !p.task.covers(from.group.Pool)):
			keep = true // It is another task's.
		case over, on != nil && on.going():
		case trial:
			keep = p.all.any(func(m *member) bool { return m.group.Name == group && m.queued() })
		case exists && p.wanted[held.StandsFor]:
			keep = held.Node == "" || !p.nodeSettled(held.Node)
		case exists:
			keep = held.Node != "" && (from.present() || from.mark.Shielded && from.node.Mark.Stage != drain.Draining)
		}
		if !keep {
			p.plan.Release = append(p.plan.Release, held)
		}
	}
}

func (p *planner) nodeSettled(name string) bool {
	return p.nodes[name] != nil && p.nodes[name].Ready && p.now.Sub(p.nodes[name].Since) >= misplaced && (p.byNode[name] == nil || p.byNode[name].trouble == "")
}
