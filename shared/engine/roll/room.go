package roll

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/kube/placement"
)

// This file has the rule that a node goes only if its pods have somewhere to go.

// obstacle is why a member's drain cannot start now.
type obstacle struct {
	why string
	// pods have nowhere to go. Cramped says that a node would suit each, if only it had room.
	pods    []*drain.Pod
	cramped bool
}

// workloads returns nil until they have been listed, and asks for that.
func (p *planner) workloads() *drain.Workloads {
	if p.seen.Workloads == nil {
		p.plan.Needs.Workloads = true
		return nil
	}
	return p.seen.Workloads
}

// room is the cluster as it will be once the drains under way have ended.
func (p *planner) room() *placement.Layout {
	if p.layout == nil {
		p.layout = p.workloads().Layout(p.seen.Nodes, nil)
		for _, m := range p.all.where(func(m *member) bool { return m.node != nil && m.draining() && m.node.Mark.Stage == drain.Draining }) {
			m.group.pool.moveAll(m)
		}
	}
	return p.layout
}

// movable returns the member's pods that need another node, with those last that follow others.
func (m *member) movable() []*drain.Pod {
	pods := slices.DeleteFunc(slices.Clone(m.group.pool.workloads().On(m.node.Name)), func(pod *drain.Pod) bool {
		return pod.Stays() || pod.Terminating() || pod.OwnerKind == drain.Bare || !m.node.Ready && !pod.Ready
	})
	slices.SortStableFunc(pods, func(a, b *drain.Pod) int { return first(len(a.Rules.Joins) == 0, len(b.Rules.Joins) == 0) })
	return pods
}

// going members are to be removed by this task.
func (m *member) going() bool {
	task := m.group.pool.task
	return task.covers(m.group.Pool) && !m.skipped && (task.Goal == Empty || task.Goal == Replace && m.old())
}

// takesPods reports whether a node has, or will have, a place for the pods of this pool. One that is to go will do
// only for the time being, and only where a replacement follows each drain whether or not pods wait.
func (p *pool) takesPods(forGood bool) func(node string) bool {
	forGood = forGood || p.task.Goal == Empty || p.autoscaled()
	return func(name string) bool {
		m := p.byNode[name]
		if m == nil {
			return p.nodes[name].Open()
		}
		return m.fit() && !m.node.Disrupted && (!forGood || !m.going() || m.group.pool != p && p.task.Goal != Empty)
	}
}

// moveAll moves the member's pods in the layout, and returns what is in the way.
func (p *pool) moveAll(m *member) (o obstacle) {
	pods, layout := m.movable(), p.layout
	held := func(pod *drain.Pod) bool {
		return p.placeholders()[pod.UID] != nil && p.placeholders()[pod.UID].Node != ""
	}
	// Those that have room held for them go first, or the others would take it.
	slices.SortStableFunc(pods, func(a, b *drain.Pod) int { return first(held(a), held(b)) })
	o.cramped = true
	for _, pod := range pods {
		if held(pod) {
			layout.Remove(p.placeholders()[pod.UID].UID)
		}
		why := layout.Suits(pod.UID, p.takesPods(true))
		if o.cramped = o.cramped && why == ""; why == "" {
			why = layout.Move(pod.UID, p.takesPods(false))
		}
		if why != "" {
			o.why, o.pods = cmp.Or(o.why, fmt.Sprintf("pod %s has nowhere to go: %s", pod, why)), append(o.pods, pod)
		}
	}
	if len(o.pods) > 1 {
		o.why += fmt.Sprintf(" (and neither has %s)", progress.Names(podNames(o.pods[1:])))
	}
	return o
}

func podNames(pods []*drain.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.String())
	}
	return names
}

// clears reports whether the member's drain may start. If so, its pods have their places in the layout from now on.
func (p *pool) clears(m *member) bool {
	if m.forced || p.workloads() == nil {
		return true
	}
	undo := p.room().Checkpoint()
	if m.obstacle = p.moveAll(m); m.obstacle.why == "" && p.anotherMayServe(m) {
		if balancer := p.lastTarget(m); balancer != "" {
			m.obstacle.why, p.plan.Report.Moving = "it is the last healthy target of load balancer "+balancer, true
		}
	}
	if m.obstacle.why != "" {
		undo()
	}
	return m.obstacle.why == ""
}

func (m *member) obstructed() bool { return m.obstacle.why != "" }

// awaitRoom asks the cluster's autoscalers, if it has any, for the nodes that the member's pods lack.
func (p *pool) awaitRoom(m *member) {
	p.reportObstacle(m)
	if m.awaitsRoom = len(m.obstacle.pods) > 0; m.awaitsRoom && m.present() {
		m.mark.Stage = drain.Pending // So that no placeholder lands on it.
	}
	for _, pod := range m.obstacle.pods {
		p.reserve(pod.UID, func() placement.Rules { return p.room().Like(pod.UID) })
	}
}

func (p *pool) reportObstacle(m *member) {
	p.plan.Report.Homeless = p.plan.Report.Homeless || len(m.obstacle.pods) > 0
	p.wait(blocked, m.name()+" stays for now: "+m.obstacle.why)
}

// allHaveHomes keeps a pool whole until each of its pods suits some other node. A pool that has left the record by mistake then loses nothing.
func (p *pool) allHaveHomes() bool {
	if p.homes != nil || p.task.Goal != Empty || p.workloads() == nil {
		return p.homes == nil || *p.homes
	}
	p.homes = new(true)
	asked := map[drain.Workload]bool{}
	for _, m := range p.everyone().where(func(m *member) bool { return m.node != nil && m.going() && !m.forced }) {
		for _, pod := range m.movable() {
			if why := p.room().Suits(pod.UID, p.takesPods(true)); why != "" {
				*p.homes, p.plan.Report.Homeless = false, true
				if p.wait(blocked, fmt.Sprintf("pool %s keeps its nodes, as pod %s has nowhere to go: %s", p.name, pod, why)); !asked[pod.Workload()] {
					asked[pod.Workload()] = true
					p.reserve(pod.UID, func() placement.Rules { return p.room().Like(pod.UID) })
				}
			}
		}
	}
	return *p.homes
}

// judgeTaints takes a new node for no replacement while it has a taint that the old ones lack, and that leaves one of their pods without a node.
func (p *pool) judgeTaints() {
	old := p.members.where(func(m *member) bool { return m.queued() })
	if p.task.Goal != Replace || len(old) == 0 {
		return
	}
	verdicts := map[string]string{}
	for _, m := range p.members.where(func(m *member) bool { return m.current() && m.trouble == "" && m.recent() }) {
		for i, taint := range m.node.Taints {
			why, judged := verdicts[taint.ToString()]
			if !judged {
				why = p.repelled(old, m.node.Taints[i:i+1])
				verdicts[taint.ToString()] = why
			}
			if why != "" && m.trouble == "" {
				m.trouble = fmt.Sprintf("%s (%s) has the taint %s, which pod %s does not tolerate", m.name(), m.ID, taint.ToString(), why)
			}
		}
	}
}

// repelled names a pod of the old members that the taint keeps away, and that suits no node of another pool.
func (p *pool) repelled(old members, taint []corev1.Taint) string {
	hasIt := func(m *member) bool {
		return slices.ContainsFunc(m.node.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint[0]) })
	}
	if (&placement.Rules{}).Untolerated(taint) == "" || old.count(hasIt) == len(old) || p.workloads() == nil {
		return ""
	}
	layout := p.workloads().Layout(p.seen.Nodes, nil)
	elsewhere := func(node string) bool {
		return p.nodes[node].Open() && (p.byNode[node] == nil || p.byNode[node].group.pool != p)
	}
	for _, m := range old.where(func(m *member) bool { return !m.forced && !hasIt(m) }) {
		for _, pod := range m.movable() {
			if pod.Rules.Untolerated(taint) != "" && layout.Suits(pod.UID, elsewhere) != "" {
				return pod.String()
			}
		}
	}
	return ""
}

// patienceForRoom is no longer than a drain may take.
func (p *pool) patienceForRoom() time.Duration {
	return min(p.settings.JoinTimeout, p.settings.DrainTimeout)
}

// wouldClear is clears without the drain.
func (p *pool) wouldClear(m *member) bool {
	if p.workloads() != nil {
		defer p.room().Checkpoint()()
	}
	return p.clears(m)
}
