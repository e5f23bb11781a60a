package roll

import (
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

// clockSkew is allowed between this machine and EC2's launch times.
const clockSkew = time.Minute

// member is an instance with its node, as the plan so far leaves them.
type member struct {
	nodegroup.Instance
	group *group
	// node is nil until the instance has joined.
	node *drain.Node
	// zone indexes the group's zones, or is -1 for one that the group no longer has.
	zone int

	// outdated says why the member is to be replaced, and trouble why it cannot take pods.
	outdated, trouble string
	// failed marks a replacement that has had its time to become Ready.
	failed          bool
	skipped, forced bool
	// spared marks a skipped member that would be replaced otherwise.
	spared bool

	// taken says that another controller has begun to remove the member, and vacated that it is drained, and its provider's to end.
	taken, vacated bool
	// obstacle keeps its drain from starting, and awaitsRoom says that placeholders are to remove that.
	obstacle   obstacle
	awaitsRoom bool
	// stranded says which of its pods has yet to start elsewhere, and regretted that it may never.
	stranded  string
	regretted bool
	// hostsUnwell says that it is new, and that a pod does not start on it.
	hostsUnwell bool
	mark        drain.Mark
	gone        bool
}

func (m *member) name() string {
	if m.node == nil {
		return "instance " + m.ID
	}
	return "node " + m.node.Name
}

func (m *member) leaving() bool { return !m.gone && m.mark.Stage == drain.Draining }

// present members are neither gone nor on their way.
func (m *member) present() bool { return !m.gone && m.mark.Stage != drain.Draining }

func (m *member) old() bool { return !m.gone && m.outdated != "" }

// current members stay when the roll is over, whether or not they are Ready yet.
func (m *member) current() bool { return m.present() && m.outdated == "" }

// queued members wait for their drain.
func (m *member) queued() bool { return m.present() && m.outdated != "" && m.node != nil }

func (m *member) deferred() bool { return !m.mark.Deferred.IsZero() && !m.forced }

func (m *member) unjoined() bool { return !m.gone && m.node == nil && !m.skipped }

// cordonedByOthers is false for a node that the roll is draining or has just let go.
func (m *member) cordonedByOthers() bool {
	return m.node != nil && m.node.Cordoned && m.node.Mark.Stage != drain.Draining
}

// fit members can take pods.
func (m *member) fit() bool { return m.present() && m.trouble == "" && !m.cordonedByOthers() }

// recent members were launched during this roll. Of an autoscaler's, any may have been.
func (m *member) recent() bool {
	return m.group.Autoscaler != nil || m.group.active() && m.Launched.After(m.group.ledger.since.Add(-clockSkew))
}

// counts says whether the member makes up the pool's capacity. A replacement must be fit. A node that
// was there before counts even if it is broken: it then needs a replacement like any other, and holds up none.
func (m *member) counts() bool {
	return m.fit() || m.present() && (m.skipped || m.node != nil && !m.failed && (m.outdated != "" || !m.recent()))
}

// booting members are expected to become fit.
func (m *member) booting() bool {
	p := m.group.pool
	return m.current() && !m.skipped && m.trouble != "" && p.now.Sub(m.Launched) < p.settings.JoinTimeout
}

// load is known once a try at draining the member has been made.
func (m *member) load() (drain.Load, bool) {
	load, known := m.group.pool.seen.Loads[m.ID]
	return load, known && m.node != nil && m.node.Mark.Stage == drain.Draining && !m.node.Reopened()
}

// drainTime counts the time inside the maintenance window.
func (m *member) drainTime() time.Duration {
	p := m.group.pool
	if m.mark.Started.IsZero() {
		return 0
	}
	return p.settings.Window.Elapsed(m.mark.Started, p.now)
}

// overdue members are past their deadline, and not just getting another try that is going well.
func (m *member) overdue() bool {
	load, _ := m.load()
	own := &m.group.pool.settings
	if !m.leaving() || load.Pods == 0 || m.drainTime() < own.DrainTimeout {
		return false
	}
	return load.Lasting() || load.Stuck() && m.pastStallLimit() || own.Window.Elapsed(m.mark.Attempt, m.group.pool.now) >= own.DrainTimeout
}

// stalled members have only blocked pods left, and are not expected to lose them soon.
func (m *member) stalled() bool {
	load, _ := m.load()
	return m.leaving() && m.stranded == "" && load.Stuck() && (load.Lasting() || m.pastStallLimit() || m.overdue())
}

func (m *member) pastStallLimit() bool {
	return m.group.pool.now.Sub(m.mark.LastAdvance()) >= stallLimit
}

// draining members are leaving, and getting on with it.
func (m *member) draining() bool { return m.leaving() && !m.stalled() }

type members []*member

func (ms members) any(test func(*member) bool) bool { return slices.ContainsFunc(ms, test) }

func (ms members) count(test func(*member) bool) (n int) {
	for _, m := range ms {
		if test(m) {
			n++
		}
	}
	return n
}

func (ms members) where(test func(*member) bool) (found members) {
	for _, m := range ms {
		if test(m) {
			found = append(found, m)
		}
	}
	return found
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func (m *member) markEmptied() {
	if m.mark.Emptied.IsZero() {
		m.mark.Emptied = m.group.pool.now.UTC().Truncate(time.Second)
	}
}
