package roll

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/kube/placement"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/model/settings"
)

// planner is one pass over the whole cluster.
type planner struct {
	task   *Task
	seen   *Observed
	memory *Memory
	now    time.Time
	plan   Plan
	pools  []*pool
	all    members

	// nodes are by name. byNode and byInstance have those that are members.
	nodes              map[string]*drain.Node
	byNode, byInstance map[string]*member
	// layout and held are nil until they are needed. wanted are the purposes of the placeholders that are still awaited.
	layout *placement.Layout
	held   map[string]*drain.Pod
	wanted map[string]bool
	// gate says why no drain may start, if none may. It is judged once.
	gate *string
	// reregister are members that were let go, and may have left their load balancers.
	reregister members
	// overdue describes the nodes that are past their deadline.
	overdue []string
	// hopeful says that some node can still move, so that an overdue one does not end the roll yet.
	hopeful bool
}

// pool is the groups that share a surge.
type pool struct {
	*planner
	name     string
	master   bool
	settings settings.Roll
	groups   []*group
	members  members
	// provided are the members of the groups that their provider rolls.
	provided members

	maxSurge, maxUnavailable int
	// missing says that the pool is listed, and has no group.
	missing bool
	// homes says whether each pod of a pool that is to be emptied suits some other node. It is judged once.
	homes *bool
	// unfinished says that the pool has not reached the task's goal.
	unfinished bool
	// doubtful says that its autoscaler may yet find a shielded node drifted. That ends by itself.
	doubtful bool
}

// Decide says what to do next. It changes none of its arguments.
func Decide(task *Task, seen *Observed, memory *Memory) Plan {
	p := &planner{task: task, seen: seen, memory: memory, now: seen.Now}
	if err := p.load(); err != nil {
		return Plan{Err: err}
	}
	for _, pool := range p.pools {
		if err := pool.refusal(); err != nil {
			return Plan{Err: err}
		}
	}
	if err := p.checkSkew(); err != nil {
		return Plan{Err: err}
	}
	p.judgeReplacements()
	done := true
	for _, pool := range p.pools {
		if !task.covers(pool.name) {
			continue
		}
		if err := pool.advance(); err != nil {
			return Plan{Needs: p.plan.Needs, Err: err}
		}
		done = done && !pool.unfinished && !pool.doubtful
		if pool.master && pool.unfinished && task.Goal != Restore {
			break
		}
	}
	for _, m := range p.all.where((*member).overdue) {
		p.overdue = append(p.overdue, m.blockage())
	}
	if len(p.overdue) > 0 && !p.hopeful && p.mayDrain() && task.Goal != Restore {
		return Plan{Needs: p.plan.Needs, Err: drainTimedOut(p.overdue)}
	}
	done = done && p.leavesAllWell()
	p.releasePlaceholders(done)
	p.emitMarks()
	p.report(done)
	return p.plan
}

func (p *planner) load() error {
	nodes := nodegroup.ByInstance(p.seen.Nodes)
	pools := map[string]*pool{}
	for _, observed := range p.seen.Groups {
		if pools[observed.Pool] == nil {
			pools[observed.Pool] = &pool{planner: p, name: observed.Pool, master: observed.Master, settings: p.task.settingsOf(observed.Pool)}
		}
		if err := pools[observed.Pool].add(observed, nodes); err != nil {
			return err
		}
	}
	for name := range p.task.Pools {
		if pools[name] == nil {
			pools[name] = &pool{planner: p, name: name, settings: p.task.Pools[name], missing: true}
		}
	}
	p.pools = slices.SortedFunc(maps.Values(pools), func(a, b *pool) int {
		return cmp.Or(first(a.master, b.master), cmp.Compare(a.name, b.name))
	})
	for _, pool := range p.pools {
		pool.resolveLimits()
		p.all = append(p.all, pool.everyone()...)
	}
	p.nodes, p.byNode, p.byInstance = make(map[string]*drain.Node, len(nodes)), make(map[string]*member, len(p.all)), make(map[string]*member, len(p.all))
	for i := range p.seen.Nodes {
		p.nodes[p.seen.Nodes[i].Name] = &p.seen.Nodes[i]
	}
	for _, m := range p.all {
		if p.byInstance[m.ID] = m; m.node != nil {
			p.byNode[m.node.Name] = m
		}
	}
	return nil
}

func (p *pool) add(observed nodegroup.Group, nodes map[string]*drain.Node) (err error) {
	g := &group{Group: observed, pool: p, actual: observed.Size, stored: observed.Tags[LedgerTag].Value}
	g.wasShort = observed.Missing(observed.Desired) > 0
	if g.ledger, err = readLedger(&observed); err != nil {
		return err
	}
	all := make([]member, len(observed.Instances))
	for i, instance := range observed.Instances {
		m := &all[i]
		*m = member{Instance: instance, group: g, node: nodes[instance.ID], zone: slices.Index(g.Zones, instance.Zone)}
		m.skipped, m.forced = drain.Names(p.task.SkipNodes, m.ID, m.node), drain.Names(p.task.ForceDrain, m.ID, m.node)
		m.trouble = nodegroup.Trouble(instance, m.node)
		why := p.task.Outdated(&observed, instance)
		// Lifting the shield would leave the node to the autoscaler's drain.
		if why == "" && m.node != nil && m.node.Mark.Shielded {
			why = instance.Drifted
		}
		if m.spared = m.skipped && why != ""; !m.skipped && !g.ProviderRolls() {
			m.outdated = why
		}
		if m.Launched.IsZero() && !g.ProviderRolls() {
			m.Launched = p.now
		}
		if m.node != nil {
			if m.mark = m.node.Mark; m.node.Reopened() {
				m.mark = m.mark.Anew(p.now)
			}
		}
		m.taken = g.Autoscaler != nil && m.takenByOthers()
		g.members = append(g.members, m)
	}
	if g.ProviderRolls() {
		p.provided = append(p.provided, g.members...)
		return nil
	}
	p.groups, p.members = append(p.groups, g), append(p.members, g.members...)
	return nil
}

func (p *pool) resolveLimits() {
	p.maxSurge, p.maxUnavailable = p.settings.MaxSurge.RoundedUp(p.base()), p.settings.MaxUnavailable.RoundedDown(p.base())
	switch {
	case p.master:
		p.maxSurge, p.maxUnavailable = 1, 0
	case p.autoscaled():
		if asked := p.settings.MaxUnavailable; asked.Count+asked.Percent == 0 {
			p.maxUnavailable = p.base() * autoscaledShare / 100
		}
		p.maxSurge, p.maxUnavailable = 0, max(p.maxUnavailable, 1)
	case p.maxSurge == 0:
		p.maxUnavailable = max(p.maxUnavailable, 1)
	}
}

func (p *pool) base() (base int) {
	for _, g := range p.groups {
		base += g.base()
	}
	return base
}

// mayDrain reports whether pods may be made to move.
func (p *planner) mayDrain() bool {
	if p.task.Goal == Restore && (p.task.NoEvictions || p.now.Sub(p.memory.Began) > restorePatience) {
		return false
	}
	return p.task.Settings.Window.Open(p.now)
}

func (p *pool) advance() (err error) {
	for _, m := range p.everyone().where((*member).leaving) {
		if err := p.checkLanding(m); err != nil {
			return err
		}
	}
	p.vacate()
	switch {
	case p.task.delegates():
		p.delegate()
	case p.autoscaled():
		err = p.drainOnDemand()
	case p.task.Goal == Replace && p.mayDrain():
		err = p.replace()
	default:
		p.shedAll()
	}
	for _, g := range p.groups {
		g.flush()
		if g.ledger != nil && g.unlaunched() > 0 && p.unfinished {
			g.reportLaunches()
		}
		if closed := p.task.Goal == Empty && p.mayDrain(); g.Autoscaler != nil && g.Closed != closed && (!closed || p.unfinished) {
			p.plan.Before = append(p.plan.Before, Step{g.Name, SetClosed{closed}})
		}
	}
	if patience := p.settings.JoinTimeout; p.unfinished && (!p.task.delegates() || len(p.provided) > 0) {
		if p.plan.Report.Homeless {
			patience = p.patienceForRoom()
		}
		p.plan.Report.Patience = max(p.plan.Report.Patience, patience)
	}
	return err
}

func (p *planner) emitMarks() {
	isMember := make(map[*drain.Node]bool, len(p.all))
	for _, m := range p.all {
		isMember[m.node] = true
		if m.node == nil || m.gone {
			continue
		}
		if m.mark != m.mark.Lasting() && m.mark.Stage != drain.Delegated && m.group.pool.task.covers(m.group.Pool) {
			m.mark.Unlabelled = m.mark.Unlabelled || p.task.Controller
		}
		if m.mark != m.node.Mark {
			p.plan.Marks = append(p.plan.Marks, m.marked())
		}
	}
	for _, m := range p.reregister {
		for _, balancer := range m.group.Balancers {
			p.plan.Before = append(p.plan.Before, Step{m.group.Name, Register{balancer, m.ID, true}})
		}
	}
	if p.task.Goal != Restore || p.task.Partial {
		return
	}
	// A node that has left its group while being drained is about to die, and stays cordoned.
	for i := range p.seen.Nodes {
		if node := &p.seen.Nodes[i]; !isMember[node] && node.Mark != node.Mark.Lasting() && node.Mark.Stage != drain.Draining {
			unmarked := *node
			unmarked.Mark = node.Mark.Lasting()
			p.plan.Marks = append(p.plan.Marks, unmarked)
		}
	}
}

func (m *member) marked() drain.Node {
	node := *m.node
	node.Mark = m.mark
	return node
}
