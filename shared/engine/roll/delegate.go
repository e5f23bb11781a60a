package roll

import (
	"fmt"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/model/settings"
)

// delegate is the clc strategy: it marks nodes, and the Cluster Lifecycle Controller does the rest.
func (p *pool) delegate() {
	emptying := p.task.Goal == Empty
	if !emptying && p.windDown() {
		return
	}
	if emptying && p.mayDrain() && p.members.any(func(m *member) bool { return m.node != nil }) && !p.allHaveHomes() {
		for _, m := range p.members {
			m.mark = m.idleMark()
		}
		p.unfinished, p.plan.Report.Patience = true, max(p.plan.Report.Patience, p.patienceForRoom())
		return
	}
	var awaiting []string
	for _, g := range p.groups {
		if emptying && p.mayDrain() && g.Scaler != nil {
			g.hold()
			g.Min = 0
			g.moveTag(nodegroup.AutoscalerTag, savedAutoscalerTag)
		}
		for _, m := range g.members {
			m.mark = m.idleMark()
			if m.node == nil || !m.old() && (!emptying || g.Autoscaler != nil) {
				continue
			}
			awaiting = append(awaiting, m.node.Name)
			if p.mayDrain() && !m.node.Disrupted {
				m.mark = drain.Mark{Stage: drain.Delegated, Repel: p.settings.NoScheduleTaint && !p.master, NoReplacement: emptying, Shielded: g.Autoscaler != nil}
			}
		}
	}
	if p.unfinished = p.unfinished || len(awaiting) > 0; len(awaiting) > 0 && p.mayDrain() {
		p.plan.Needs.Workloads = p.plan.Needs.Workloads || p.memory.Baseline == nil
		p.plan.Report.Patience = max(p.plan.Report.Patience, p.settings.ControllerTimeout)
		p.wait(awaited, fmt.Sprintf("pool %s waits for the Cluster Lifecycle Controller to remove %s", p.name, progress.Names(awaiting)))
	}
}

// windDown ends what the rolling strategy began, so that two drainers never work on one pool. It reports whether that takes longer.
func (p *pool) windDown() bool {
	for _, g := range p.groups {
		if g.active() || g.ledger != nil && g.Desired == g.target() {
			g.shed()
		}
	}
	if p.unfinished {
		p.plan.Report.Patience = max(p.plan.Report.Patience, p.settings.JoinTimeout)
	}
	return p.unfinished
}

// yieldsToController keeps a pool from being shrunk while the controller drains one of its nodes, which would pass for spare capacity.
func (p *pool) yieldsToController() bool {
	if p.task.Goal != Fit || !p.task.Controller && p.task.Settings.Strategy != settings.CLC {
		return false
	}
	taken := p.members.where(func(m *member) bool {
		return m.present() && !m.forced && m.cordonedByOthers() && m.node.LabelledDraining()
	})
	if len(taken) == 0 {
		return false
	}
	p.plan.Report.Yielding, p.plan.Report.Patience = true, max(p.plan.Report.Patience, p.settings.ControllerTimeout)
	p.wait(awaited, fmt.Sprintf("pool %s waits for the Cluster Lifecycle Controller to remove %s", p.name, taken[0].name()))
	return true
}
