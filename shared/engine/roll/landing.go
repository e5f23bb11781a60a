package roll

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

// targetLag is how long a load balancer may take to find a node healthy once a pod is ready there.
const targetLag = 2 * time.Minute

// checkLanding notes which of the pods that have left a member are not ready elsewhere. The node is kept until
// they are: if the new nodes are of no use to them, it can take them back.
func (p *pool) checkLanding(m *member) error {
	load, known := m.load()
	if m.mark.Moved == "" || m.forced || !m.mark.Emptied.IsZero() || !known || load.Pods > 0 && !load.Stuck() || p.workloads() == nil {
		return nil
	}
	since := m.mark.LastAdvance()
	if m.stranded = p.workloads().Unreplaced(m.mark, p.now); m.stranded == "" {
		pods := slices.DeleteFunc(p.workloads().Unready(m.mark), func(pod *drain.Pod) bool { return p.isNoFaultOfTheRoll(pod) })
		if len(pods) == 0 {
			return nil
		}
		pod := slices.MinFunc(pods, func(a, b *drain.Pod) int { return a.Created.Compare(b.Created) })
		m.stranded, m.regretted, since = pod.Trouble(), pod.Unwell(p.now), pod.Created
		if load.Pods == 0 && m.mark.Replaced.IsZero() {
			m.mark.Replaced = p.now.UTC().Truncate(time.Second)
		}
	}
	waited := min(p.now.Sub(since), p.now.Sub(p.memory.Began))
	// A drain that only gives a surge back can be given up instead.
	optional := p.task.Goal == Restore || p.task.Goal == Fit && m.mark.Attempt.Before(p.memory.Began.Truncate(time.Second))
	if waited >= p.settings.JoinTimeout && !optional {
		return fault.Failed("NoReplacement", "%s is kept, as after %s (slipway_join_timeout) %s. "+
			"Check the workload's events, or run again with --skip-node or --force-drain", m.name(), progress.Duration(waited), m.stranded)
	}
	m.regretted = optional && (m.regretted || waited >= p.settings.JoinTimeout)
	m.stranded += fmt.Sprintf(", %s of %s", progress.Duration(waited), progress.Duration(p.settings.JoinTimeout))
	return nil
}

// isNoFaultOfTheRoll is for a pod that the drained node would not help by staying.
func (p *pool) isNoFaultOfTheRoll(pod *drain.Pod) bool {
	host, node := p.byNode[pod.Node], p.nodes[pod.Node]
	// The scheduler counts an empty node as a domain to spread over, for as long as it exists.
	return pod.Node == "" && len(pod.Rules.Spread) > 0 || node != nil && (!node.Ready || node.Mark.Stage == drain.Draining) ||
		host != nil && p.task.Goal == Replace && host.old() && pod.Unwell(p.now)
}

// judgeHosts has a surge given back first where pods do not start on it.
func (p *pool) judgeHosts() {
	if p.task.Goal != Restore && p.task.Goal != Fit || !p.members.any(func(m *member) bool { return m.leaving() && m.mark.Moved != "" }) && p.seen.Workloads == nil || p.workloads() == nil {
		return
	}
	for _, m := range p.members.where(func(m *member) bool { return m.present() && m.trouble == "" && m.recent() }) {
		for _, pod := range m.movable() {
			if pod.Replicated() && pod.Unwell(p.now) && p.workloads().Of(pod.Workload().Key()) != nil {
				m.hostsUnwell = true
			}
		}
	}
}

// lastTarget names a load balancer of the cluster's controllers that would have no healthy target without the member.
// With externalTrafficPolicy: Local, only the nodes of a Service's pods are healthy.
func (p *pool) lastTarget(m *member) string {
	for _, balancer := range p.balancersOf(m.group)[len(m.group.Balancers):] {
		states, others := p.targets(balancer), false
		for id, state := range states {
			other := p.byInstance[id]
			others = others || id != m.ID && state == nodegroup.TargetHealthy && (other == nil || other.present())
		}
		if states[m.ID] == nodegroup.TargetHealthy && !others {
			return balancer.Name
		}
	}
	return ""
}

// anotherMayServe reports whether a workload of the member has a pod on its way elsewhere, whose node may yet become a healthy target.
// Before its own drain, one that is about to be evicted counts too.
func (p *pool) anotherMayServe(m *member) bool {
	return p.workloads() != nil && slices.ContainsFunc(m.movable(), func(pod *drain.Pod) bool {
		replicas := p.workloads().Of(pod.Workload().Key())
		return replicas != nil && slices.ContainsFunc(replicas.Pods, func(other *drain.Pod) bool {
			host := p.byNode[other.Node]
			return host != m && (other.Ready && p.now.Sub(other.ReadySince) < targetLag || !other.Ready && !other.Unwell(p.now) || m.present() && host != nil && host.draining())
		})
	})
}
