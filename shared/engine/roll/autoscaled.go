package roll

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/kube/placement"
)

// An autoscaler launches only for pods that wait, so its groups get their surge and their trial node through
// placeholders. Their queue, drains and deadlines are those of any group.

// autoscaledShare is the percentage of such a pool that is drained at once, unless slipway_max_unavailable says more than 0.
const autoscaledShare = 10

func (p *pool) autoscaled() bool { return len(p.groups) > 0 && p.groups[0].Autoscaler != nil }

func (m *member) takenByOthers() bool {
	return m.node != nil && (m.node.Disrupted || m.group.pool.task.Controller && m.node.LabelledDraining() && m.node.Mark.Stage != drain.Draining)
}

func (p *pool) drainOnDemand() error {
	for _, m := range p.members {
		if !m.old() || p.task.Goal == Restore {
			m.mark = m.idleMark()
			continue
		}
		p.unfinished = true
		p.moveOut(m)
	}
	for _, g := range p.groups {
		if spare := g.Fixed && p.task.Goal == Replace && g.members.any((*member).old) && (g.Spare || p.mayDrain()); spare != g.Spare || g.SpareLost {
			g.do(SetSpare{spare})
		}
	}
	if !p.mayDrain() || p.task.Goal == Restore {
		return nil
	}
	for _, g := range p.groups {
		if !g.members.any(func(m *member) bool { return m.queued() && !m.taken }) {
			continue
		}
		if err := g.limitDrains(); err != nil {
			return err
		}
	}
	p.startDrains(p.groups)
	for _, g := range p.groups {
		cramped := g.members.any(func(m *member) bool { return m.awaitsRoom })
		if cramped {
			g.reportReplacements()
		}
		untried := g.members.any((*member).queued) && !g.members.any((*member).current)
		if g.Tight != "" && p.task.Goal == Replace && (cramped || untried) {
			p.wait(blocked, g.Tight)
		}
	}
	return nil
}

// moveOut takes an outdated member one step further. Its mark shields it, or the autoscaler might drain it too, and at its own pace.
func (p *pool) moveOut(m *member) {
	switch {
	case m.node == nil:
		m.group.terminate(m, false, m.outdated)
	case m.taken:
		p.awaitOther(m)
	case m.leaving() && (p.mayDrain() || !m.mark.Emptied.IsZero() || !m.mark.Replaced.IsZero()):
		if p.drained(m) {
			m.group.terminate(m, false, m.outdated)
		}
	case p.mayDrain():
		m.group.letGo(m, drain.Pending)
		m.mark.Repel, m.mark.Shielded = p.settings.NoScheduleTaint, true
	case m.mark.Stage != "":
		m.group.letGo(m, drain.Staying) // It takes pods again until the window opens.
		m.mark.Shielded = true
	}
}

func (p *pool) awaitOther(m *member) {
	other := "the Cluster Lifecycle Controller"
	if m.node.Disrupted {
		// Karpenter gives a node up again if its replacement fails.
		other, m.mark = "Karpenter", drain.Mark{Shielded: true}.Lasting()
	}
	waited := p.settings.Window.Elapsed(p.memory.Changed, p.now)
	what := fmt.Sprintf("%s is being removed by %s, %s of %s", m.name(), other, progress.Duration(waited), progress.Duration(p.settings.DrainTimeout))
	if waited < p.settings.JoinTimeout && p.mayDrain() {
		p.plan.Report.Moving, p.hopeful = true, true
	} else if waited >= p.settings.DrainTimeout {
		p.overdue = append(p.overdue, what)
	}
	p.plan.Report.Held, p.plan.Needs.Workloads = true, p.plan.Needs.Workloads || p.memory.Baseline == nil
	p.wait(awaited, what)
}

// limitDrains allows none until the group can launch, and a new node has shown that it works.
func (g *group) limitDrains() error {
	p := g.pool
	switch {
	case p.task.Goal == Replace && g.Hindered != "":
		p.wait(blocked, fmt.Sprintf("pool %s drains no node while %s", p.name, g.Hindered))
		return nil
	case p.task.Goal == Replace && !g.proven():
		waiting, err := g.awaitTrial()
		if err != nil || !g.launchTrial() || waiting {
			return err
		}
	}
	g.drainLimit = p.maxUnavailable
	return nil
}

// launchTrial reports whether drains may do without a trial: no pod has to move, or a node that stays has taken the placeholder.
func (g *group) launchTrial() bool {
	p := g.pool
	if p.workloads() == nil {
		return false
	}
	loaded := g.members.where(func(m *member) bool { return m.queued() && !m.taken && !m.forced && len(m.movable()) > 0 })
	if len(loaded) == 0 {
		return true
	}
	if g.Full != "" && !g.members.any((*member).current) {
		p.wait(blocked, fmt.Sprintf("pool %s drains no node while %s", p.name, g.Full))
		return false
	}
	if !g.Fixed {
		held := p.reserve(trialOf+g.Name, func() placement.Rules {
			return placement.Rules{NodeSelector: g.Selector, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
		})
		if held != nil && p.byNode[held.Node] != nil && p.byNode[held.Node].skipped {
			return true
		}
		// The trial node had better be one that the first pods to move can use.
		undo := p.room().Checkpoint()
		for _, pod := range p.moveAll(loaded[0]).pods {
			defer p.reserve(pod.UID, func() placement.Rules { return p.room().Like(pod.UID) })
		}
		undo()
	}
	if !g.members.any(func(m *member) bool { return m.current() && !m.skipped }) {
		p.wait(awaited, fmt.Sprintf("pool %s waits for its autoscaler to launch a trial node", p.name))
		p.plan.Report.Moving = p.plan.Report.Moving || p.now.Sub(p.memory.Changed) < watchUnexpected
	}
	return false
}

// withinDrainLimit lets blocked nodes make way for as many others, so that one budget does not hold up the whole pool.
func (g *group) withinDrainLimit() bool {
	active := g.members.count(func(m *member) bool {
		return m.outdated != "" && (m.draining() || m.taken || m.awaitsRoom || m.gone && m.node != nil)
	})
	return active+max(g.members.count((*member).stalled)-g.drainLimit, 0) < g.drainLimit
}

// isFull holds a drain in a group at its limits, unless the member's own replacement, or a new node that is empty, has taken it there.
func (g *group) isFull(m *member) bool {
	p := g.pool
	if g.Full == "" || p.task.Goal != Replace || m.forced || g.Spare || p.workloads() == nil || len(m.movable()) == 0 || p.madeRoomFor(m) {
		return false
	}
	empty := func(node string) bool {
		return !slices.ContainsFunc(p.workloads().On(node), func(pod *drain.Pod) bool { return !pod.Stays() })
	}
	trial := p.placeholders()[trialOf+g.Name]
	if trial != nil && empty(trial.Node) || g.members.any(func(other *member) bool { return other.current() && other.node != nil && empty(other.node.Name) }) {
		return false
	}
	p.wait(blocked, fmt.Sprintf("pool %s drains no node while %s", p.name, g.Full))
	return true
}
