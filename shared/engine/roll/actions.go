package roll

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

// What an estimate assumes where the cluster does not tell.
const (
	usualBoot  = 3 * time.Minute
	usualDrain = 2 * time.Minute
)

// Outlook is what a task comes to in one pool.
type Outlook struct {
	// Action has no Apply, and for the goal Empty no change of its own: that is the pool's removal.
	Action step.Action
	// Nodes is nil if none goes.
	Nodes *plan.Nodes
	// Skipped says that a node stays on request.
	Skipped bool
}

// Before puts the emptying of a pool into the action that removes it.
func (o Outlook) Before(pool string, removal step.Action) step.Action {
	removal.Instances, removal.Warnings = []string{pool}, append(removal.Warnings, o.Action.Warnings...)
	if removal.Refusal = cmp.Or(removal.Refusal, o.Action.Refusal); len(removal.Changes) > 0 {
		removal.Changes[0].Nodes = o.Nodes
	}
	explainers := []func(context.Context, *step.Action) error{removal.Explain, o.Action.Explain}
	removal.Explain = func(ctx context.Context, action *step.Action) (err error) {
		for _, explain := range explainers {
			if explain != nil && err == nil {
				err = explain(ctx, action)
			}
		}
		return err
	}
	return removal
}

// Plan observes the pools as a roll does, and says what it would do to each, by name.
func (s Session) Plan(ctx context.Context, task Task) (map[string]Outlook, error) {
	if err := s.complete(ctx, &task); err != nil {
		return nil, err
	}
	groups, err := s.Foreseen(ctx)
	if err != nil {
		return nil, err
	}
	newMasters := slices.ContainsFunc(s.In.Cluster.MasterPools(), func(pool string) bool { _, changes := s.In.Ahead.Pool(pool); return changes })
	seen := &Observed{Now: time.Now(), Groups: groups, Foreseen: newMasters}
	// The run may be what repairs the API server, and the roll itself reports that it cannot reach one.
	var unreachable error
	var api drain.Cluster
	if task.needsNodes(seen.Groups) && !s.In.Ahead.NewCluster {
		if api, unreachable = s.Connect(ctx); unreachable == nil {
			seen.Nodes, unreachable = api.Nodes(ctx)
		}
		seen.Foreseen = seen.Foreseen || unreachable != nil
	}
	p := &planner{task: &task, seen: seen, memory: &Memory{}, now: seen.Now}
	if err := p.load(); err != nil {
		return nil, err
	}
	if task.Goal == Replace && !task.Partial && api != nil && unreachable == nil {
		s.warnOfUnknownNames(ctx, p)
	}
	outlooks := map[string]Outlook{}
	for _, pool := range p.pools {
		if _, coming := s.In.Ahead.Pool(pool.name); task.covers(pool.name) && (!pool.missing || !coming && !s.In.Ahead.Refused) {
			outlooks[pool.name] = pool.outlook(api, unreachable)
		}
	}
	return outlooks, nil
}

// Foreseen returns the groups as earlier steps will leave them.
func (s Session) Foreseen(ctx context.Context) ([]nodegroup.Group, error) {
	groups, err := s.Groups(ctx)
	for i, group := range groups {
		foreseen, _ := s.In.Ahead.Pool(group.Pool)
		if after, changes := foreseen[group.Name]; changes {
			groups[i] = after
		}
	}
	return groups, err
}

// warnOfUnknownNames cannot refuse them: a node that was forced is gone by the time of a retry.
func (s Session) warnOfUnknownNames(ctx context.Context, p *planner) {
	if s.underWay(*p.task) {
		return
	}
	for _, name := range slices.Concat(p.task.SkipNodes, p.task.ForceDrain) {
		isNode := slices.ContainsFunc(p.seen.Nodes, func(node drain.Node) bool { return node.Name == name || node.InstanceID == name })
		if !isNode && !p.all.any(func(m *member) bool { return m.ID == name }) {
			s.In.Warn(ctx, "--skip-node or --force-drain names %q, which is no node or instance of this cluster", name)
		}
	}
}

// going returns how many of the pool's nodes the task removes, and those that they are picked from.
func (p *pool) going() (count int, among members) {
	switch p.task.Goal {
	case Fit:
		for _, g := range p.groups {
			if surplus := g.live() - g.target(); g.mustShrink() && surplus > 0 {
				count, among = count+surplus, append(among, g.members...)
			}
		}
		return count, among
	case Empty:
		among = slices.Concat(p.members.where(func(m *member) bool { return !m.skipped }), p.provided)
	default:
		// The Cluster Lifecycle Controller sees only nodes.
		among = p.members.where(func(m *member) bool { return m.old() && (m.node != nil || !p.task.delegates() || p.seen.Foreseen) })
	}
	return len(among), among
}

// unsettled reports whether the task changes the pool's groups or marks, even if no node goes.
func (p *pool) unsettled() bool {
	return p.everyone().any(func(m *member) bool { return m.mark.Stage != "" }) || slices.ContainsFunc(p.groups, func(g *group) bool {
		return g.ledger != nil || g.Closed || g.Spare || g.Scaler != nil && (g.mustShrink() || p.task.Goal == Fit && g.boughtOtherwise(p.task.Market))
	})
}

func (p *pool) outlook(api drain.Cluster, unreachable error) Outlook {
	count, going := p.going()
	o := Outlook{Action: step.Action{Instances: []string{p.name}, Refusal: p.refusal()}}
	action, all := &o.Action, len(p.members)+len(p.provided)
	if count > 0 {
		o.Nodes = &plan.Nodes{Count: count, Of: all}
		action.Explain = func(ctx context.Context, action *step.Action) error {
			if o.Nodes.Seconds = int(p.expectedTime(count).Seconds()); unreachable == nil {
				o.Nodes.Blockers, unreachable = Blockers(ctx, api, going.nodes())
			}
			if p.task.Goal == Empty && unreachable == nil && api != nil && !p.task.delegates() {
				var homeless []string
				homeless, unreachable = p.homeless(ctx, api)
				o.Nodes.Blockers = append(o.Nodes.Blockers, homeless...)
			}
			if unreachable != nil {
				action.Warnings = append(action.Warnings, fmt.Sprintf("disruption budgets could not be checked: %v", unreachable))
			}
			if !p.mayDrain() {
				action.Warnings = append(action.Warnings, fmt.Sprintf("nodes are drained only in the maintenance window %s", p.settings.Window))
			}
			return nil
		}
	}
	switch {
	case p.task.Goal == Empty:
	case count > 0 && p.task.Goal == Fit:
		action.Changes = []plan.Change{{Action: plan.Delete, Kind: "surplus nodes of pool", Name: p.name, Reason: "they are above the new maximum", Nodes: o.Nodes}}
	case count > 0:
		action.Changes = []plan.Change{{Action: plan.Replace, Kind: "nodes of pool", Name: p.name, Reason: going.reasons(), Nodes: o.Nodes}}
	case p.unsettled():
		action.Changes = []plan.Change{{Action: plan.Update, Kind: "surge and marks of pool", Name: p.name, Incidental: true, Reason: "what a roll has changed for a time is used or undone"}}
	}
	var skipped []string
	for _, m := range p.members.where(func(m *member) bool { return m.skipped }) {
		if o.Skipped = true; m.spared && p.task.Goal != Fit {
			skipped = append(skipped, m.name())
		}
	}
	if len(skipped) > 0 {
		action.Warnings = append(action.Warnings, "left outdated on request: "+progress.Names(skipped))
	}
	if p.task.Goal == Replace {
		action.Unchanged = all - count
		p.remarkOnProvider(action)
	}
	if p.missing && !p.task.Partial {
		action.Finding = func(context.Context) (lifecycle.Finding, error) {
			return lifecycle.Finding{Missing: "the Auto Scaling group of pool " + p.name}, nil
		}
	}
	return o
}

func (p *pool) remarkOnProvider(action *step.Action) {
	for _, g := range p.seen.Groups {
		if g.Pool != p.name || !g.ProviderRolls() {
			continue
		}
		if p.task.forces(p.name) {
			action.Warnings = append(action.Warnings, "--force-roll all leaves out the managed node group of pool "+p.name+": change its launch template or ReleaseVersion, and EKS replaces the nodes")
		}
		if g.Complaints != "" {
			action.Warnings = append(action.Warnings, "pool "+p.name+" is not healthy"+g.Complaints)
		}
	}
}

func (ms members) nodes() (nodes []drain.Node) {
	for _, m := range ms.where(func(m *member) bool { return m.node != nil }) {
		nodes = append(nodes, *m.node)
	}
	return nodes
}

func (ms members) reasons() string {
	var reasons []string
	for _, m := range ms {
		reasons = append(reasons, m.outdated)
	}
	return progress.FirstFew(mostDetails, slices.Compact(slices.Sorted(slices.Values(reasons))))
}

// expectedTime guesses how long replacing so many nodes takes, from how long the present ones took to join.
// It is 0 where others set the pace.
func (p *pool) expectedTime(outdated int) time.Duration {
	if p.task.Goal != Replace || p.task.delegates() || p.autoscaled() {
		return 0
	}
	boot := usualBoot
	var boots []time.Duration
	for _, m := range p.members {
		if m.node != nil && m.node.Ready && m.node.Since.Sub(m.Launched) < p.settings.JoinTimeout {
			boots = append(boots, max(m.node.Since.Sub(m.Launched), 0))
		}
	}
	if slices.Sort(boots); len(boots) > 0 {
		boot = boots[len(boots)/2]
	}
	// One node is tried before the rest.
	atOnce := max(p.maxSurge+p.maxUnavailable, 1)
	return time.Duration(1+(outdated-1+atOnce-1)/atOnce) * (boot + usualDrain)
}
