package roll

import (
	"fmt"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
)

// proven reports whether the pool has a healthy node of the kind that the group launches.
func (g *group) proven() bool {
	return g.pool.members.any(func(m *member) bool {
		return m.current() && !m.skipped && m.trouble == "" && m.group.Launches.Template == g.Launches.Template
	})
}

// awaitTrial waits for the first new node of a group that is not proven, if there is one. No drain starts before it is healthy.
func (g *group) awaitTrial() (waiting bool, _ error) {
	p := g.pool
	for _, m := range p.members {
		if m.current() && !m.skipped && m.trouble != "" && m.recent() && p.timeToJoinIsUp(m) {
			reason := "TrialFailed"
			if g.Autoscaler != nil {
				reason = "NodesNotReady"
			}
			return false, fault.Failed(reason, "pool %s: the trial node did not become healthy within %s (slipway_join_timeout): %s%s",
				p.name, progress.Duration(p.settings.JoinTimeout), m.trouble, m.hint())
		}
	}
	trials := p.members.where(func(m *member) bool {
		return m.current() && !m.skipped && m.trouble != "" && (m.recent() || m.booting())
	})
	if len(trials) > 0 {
		p.plan.Report.Moving, p.hopeful = true, true
		p.wait(underWay, fmt.Sprintf("pool %s tries one new node first: %s, %s of %s", p.name, trials[0].trouble,
			progress.Duration(p.now.Sub(trials[0].Launched)), progress.Duration(p.settings.JoinTimeout)))
	}
	return len(trials) > 0, nil
}

// try launches the trial node.
func (g *group) try() error {
	p := g.pool
	p.hopeful, p.plan.Report.Trying = true, true
	if waiting, err := g.awaitTrial(); waiting || err != nil || g.unlaunched() > 0 {
		return err
	}
	// What a warm pool or an overtaken revision has put in the surge makes way, instead of the surge growing.
	for _, m := range g.members {
		if g.surge() > 0 && m.old() && m.unjoined() && (m.recent() || !m.InService) {
			g.terminate(m, false, m.outdated)
			return nil
		}
	}
	// Whatever is broken now is not the roll's doing.
	p.plan.Needs.Workloads = p.plan.Needs.Workloads || p.seen.Workloads == nil
	g.grow(1)
	return nil
}

func (m *member) hint() string {
	if m.node != nil || m.group.Autoscaler != nil {
		return ""
	}
	return fmt.Sprintf(". Check the image and user data of %s; `aws ec2 get-console-output --instance-id %s` shows its boot for a while", m.Template, m.ID)
}

// timeToJoinIsUp counts from the launch or, for a node that was Ready once, from when it ceased to be.
func (p *pool) timeToJoinIsUp(m *member) bool {
	since := m.Launched
	if m.node != nil && !m.node.Ready && m.node.Since.After(since) {
		since = m.node.Since
	}
	return p.now.Sub(since) >= p.settings.JoinTimeout
}

// giveUpOnFailures queues for replacement the new instances that will not become Ready. A few are bad luck.
func (g *group) giveUpOnFailures() error {
	p := g.pool
	failures := 0
	if g.ledger != nil {
		failures = g.ledger.failed
	}
	for _, m := range g.members {
		broken := m.node == nil || !m.node.Ready && m.recent()
		if m.outdated != "" || m.skipped || !broken || !p.timeToJoinIsUp(m) {
			continue
		}
		m.failed, m.outdated = true, m.trouble
		if !m.recent() {
			continue
		}
		if failures++; failures > max(2, g.base()/10) {
			return fault.Failed("JoinFailed", "pool %s: %d new instances did not become Ready within %s (slipway_join_timeout). The latest: %s%s",
				p.name, failures, progress.Duration(p.settings.JoinTimeout), m.trouble, m.hint())
		}
	}
	return nil
}
