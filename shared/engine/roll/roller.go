package roll

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

const (
	watchFor = 50 * time.Second
	// The time between polls is a share of what a node takes to come and go. Only while nodes are left to replace may it pass longPause.
	pause, longPause, longestRest = time.Second, 10 * time.Second, 30 * time.Second
	// A new invocation makes more calls than a further poll, so a pause this long is stretched.
	stretchedFrom = 8 * time.Second
	// shortPause follows a poll that has made the next step possible.
	shortPause = 200 * time.Millisecond
	// After its last change a roll watches this long for what it expects, and briefly even if it expects nothing.
	watchExpected   = 5 * time.Minute
	watchUnexpected = 10 * time.Second
	// So many join timeouts may pass without a drain.
	triesOfTrial, triesToJoin = 2, 5
)

// World is what a roll observes and changes.
type World struct {
	Kinds     nodegroup.Kinds
	Balancers nodegroup.Balancers
	// Connect is called only if the task needs the API server.
	Connect func(context.Context) (drain.Cluster, error)
}

// Roller carries out a Task for the length of one invocation.
type Roller struct {
	Task   Task
	Memory Memory
	World

	// BeforeChange, if set, runs before the first write, and again whenever Memory gains what a crash must not lose.
	BeforeChange func(context.Context) error
	Harms        *HarmLog
	// Progress, if set, hears of every poll.
	Progress func(Report)
	// Alone, if set, is held during each poll, so that rolls which run side by side see each other's evictions.
	Alone sync.Locker
	// Parallel is how many nodes are worked on at once. Below 2 they are taken in order.
	Parallel int

	cluster drain.Cluster
	// recall and guard are those of the present poll.
	recall *recalling
	guard  func() (*drain.Guard, error)
	// groups are those of the latest listing, by name.
	groups map[string]*nodegroup.Group
	loads  loads
	owned  *[]nodegroup.Balancer
	// failures are the causes of failed launches, by group.
	failures map[string]string
	unseen   []write
	// refusal is why a group did not take a step of the latest poll.
	refusal string

	saved, hurry bool
}

// Watch polls for as long as things move, up to about a minute, and leaves all waiting to its caller. It returns early when stop is closed.
func (r *Roller) Watch(ctx context.Context, stop <-chan struct{}) (Report, error) {
	report, err := r.watch(ctx, stop)
	if len(r.unseen) == 0 {
		return report, err
	}
	// The next invocation will not know which writes to wait for, and a retry may come at once.
	_, unlisted := r.freshGroups(ctx)
	if unlisted != nil {
		select {
		case <-ctx.Done():
		case <-time.After(readLag):
		}
	}
	return report, cmp.Or(err, unlisted)
}

func (r *Roller) watch(ctx context.Context, stop <-chan struct{}) (Report, error) {
	var interval time.Duration // It outlasts the last outdated node, for what is left to do then.
	for began := time.Now(); ; {
		pollBegan := time.Now()
		report, err := r.Poll(ctx)
		if err != nil || report.Done || !report.Until.IsZero() {
			return report, err
		}
		if r.Progress != nil {
			r.Progress(report)
		}
		quiet := time.Since(r.Memory.Changed)
		report.Moving = r.hurry || quiet < watchUnexpected || report.Moving && quiet < watchExpected
		interval = cmp.Or(report.Interval, interval)
		wait := r.nextPoll(report, interval)
		if report.Moving && !r.hurry && quiet+wait > progress.Patience {
			report.Rest = wait
		}
		if !report.Moving || report.Rest > 0 || time.Since(began) >= watchFor {
			return report, nil
		}
		select {
		case <-ctx.Done():
			return report, context.Cause(ctx)
		case <-stop:
			return report, nil
		// The polls at a large cluster are costly, so a pause is as long as they are, within reason.
		case <-time.After(min(max(wait, time.Since(pollBegan)), progress.Patience)):
		}
	}
}

func (r *Roller) nextPoll(report Report, interval time.Duration) time.Duration {
	wait := max(cmp.Or(interval, time.Since(r.Memory.Began)/(2*fewestPolls)), min(time.Since(r.Memory.Changed)/4, longPause), pause)
	switch {
	case r.hurry:
		return shortPause
	case wait < stretchedFrom || r.Task.Goal != Replace || report.Remaining == 0:
		return min(wait, longPause)
	default:
		return min(wait+2*wait/5, longestRest)
	}
}

// Poll observes, decides and acts, once.
func (r *Roller) Poll(ctx context.Context) (Report, error) {
	if r.Alone != nil {
		r.Alone.Lock()
		defer r.Alone.Unlock()
	}
	now := time.Now()
	if r.Memory.Began.IsZero() {
		r.Memory = Memory{Began: now, Changed: now, Moved: now, Advanced: now}
	}
	r.hurry, r.refusal = false, ""
	seen, err := r.observe(ctx)
	if err != nil {
		return Report{}, err
	}
	plan, err := r.decide(ctx, seen)
	if err = cmp.Or(r.noteHarm(ctx, &plan, seen), err); err != nil {
		return Report{}, err
	}
	report := plan.Report
	if err := r.execute(ctx, &plan, seen); err != nil {
		return report, err
	}
	if r.refusal != "" {
		report.Waits, report.Moving = slices.Insert(report.Waits, 0, r.refusal), false
	} else {
		r.Memory.note(report, len(plan.Evict) > 0, now)
	}
	if report.Done || !report.Until.IsZero() {
		return report, nil
	}
	if err := r.explainShortfalls(ctx, report.Short); err != nil {
		return report, err
	}
	return report, r.checkPatience(report, now)
}

func (m *Memory) note(report Report, draining bool, now time.Time) {
	fewer := report.Remaining < m.Remaining
	m.Total, m.Remaining = report.Total, report.Remaining
	if fewer {
		m.Changed = now
	}
	if fewer || draining {
		m.Advanced = now
	}
	if fewer || report.Moving || report.Held {
		m.Moved = now
	}
}

// explainShortfalls finds out, for the next poll, why groups launch nothing.
func (r *Roller) explainShortfalls(ctx context.Context, groups []string) error {
	for _, group := range groups {
		if _, asked := r.failures[group]; asked || time.Since(r.Memory.Changed) < watchUnexpected-2*pause {
			continue
		}
		cause, err := r.groups[group].Kind.LaunchFailure(ctx, group)
		if err != nil {
			return err
		}
		if r.failures == nil {
			r.failures = map[string]string{}
		}
		r.failures[group], r.hurry = cause, true
	}
	return nil
}

func (r *Roller) checkPatience(report Report, now time.Time) error {
	window := r.Task.Settings.Window
	// An instance that Auto Scaling keeps replacing before its time is up never times out by itself.
	tries := triesToJoin
	if report.Trying {
		tries = triesOfTrial
	}
	inVain := time.Duration(tries) * report.Patience
	switch {
	case r.hurry || report.Patience == 0:
		return nil
	case r.Task.Goal == Restore && now.Sub(r.Memory.Began) < restorePatience+report.Patience:
		return nil
	case window.Elapsed(r.Memory.Moved, now) < report.Patience && window.Elapsed(r.Memory.Advanced, now) < inVain:
		return nil
	case report.Moving:
		return fault.Failed("JoinFailed", "for %s, new instances have come and gone without one staying healthy: %s. See the groups' scaling activities",
			progress.Duration(inVain), report)
	case report.Homeless:
		return fault.Failed("NowhereToGo", "for %s no node has come up for pods that have to move: %s. Add a pool that suits them, or change them first with --apply-only; --force-drain evicts them regardless",
			progress.Duration(report.Patience), report)
	case r.Task.delegates() && report.Remaining > 0 || report.Yielding:
		return fault.Failed("ControllerTimedOut", "no node was removed within %s (slipway_clc_timeout): %s. Check the controller's log, or set update_strategy to rolling",
			progress.Duration(report.Patience), report)
	}
	reason := "RollStalled"
	if slices.ContainsFunc(report.Short, func(group string) bool { return r.failures[group] != "" }) {
		reason = "LaunchFailed"
	}
	return fault.Failed(reason, "nothing has moved for %s (slipway_join_timeout): %s", progress.Duration(report.Patience), report)
}

func (r *Roller) connect(ctx context.Context) (err error) {
	if r.cluster == nil {
		if r.cluster, err = r.Connect(ctx); err != nil {
			return fmt.Errorf("connecting to the API server: %w", err)
		}
	}
	return nil
}
