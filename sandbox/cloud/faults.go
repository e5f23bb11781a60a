package cloud

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/sandbox/cloud/stacks"
)

// Rule interferes with the calls that it selects. An empty selector selects everything.
type Rule struct {
	Service, Action, Account, Function string
	// Resource is a part of the call's resource.
	Resource string
	// Match selects further. It must not call the cloud.
	Match func(calllog.Call) bool
	// Skip lets that many selected calls through first. Times then limits the rule; 0 is no limit.
	// By default an SDK makes three attempts before it reports a retryable failure.
	Skip, Times int

	// After lets the call take effect first, so that a failure is a lost answer.
	After bool
	// Hook is called first, and may block or call the cloud. Then comes Delay, then Fail.
	Hook  func(calllog.Call)
	Delay time.Duration
	Fail  Failure
}

// ResourceFault interferes with what a stack does to a resource. An empty selector selects everything.
type ResourceFault struct {
	Account, Stack string
	// Resource is a logical ID.
	Resource string
	On       stacks.Phase
	// Times limits the fault; 0 is no limit.
	Times int
	// Hold keeps the stack in progress until it is closed. The resource then fails only if there is a Reason.
	Hold   <-chan struct{}
	Reason string
}

// LaunchFault makes groups fail to launch instances, as when a zone has no capacity.
type LaunchFault struct {
	Account string
	// Group is a part of the group's name.
	Group  string
	Reason string
}

// Inject adds a rule until undo is called. Where several select a call, the oldest applies.
func (c *Cloud) Inject(rule Rule) (undo func()) {
	return c.faults.calls.add(rule, rule.Skip, rule.Times)
}

// FailResource adds a fault until undo is called.
func (c *Cloud) FailResource(fault ResourceFault) (undo func()) {
	return c.faults.resources.add(fault, 0, fault.Times)
}

// FailLaunches adds a fault until undo is called.
func (c *Cloud) FailLaunches(fault LaunchFault) (undo func()) {
	return c.faults.launches.add(fault, 0, 0)
}

// LagStacks has CloudFormation lag in an account, or in all if that is "", until undo is called: the first DescribeChangeSet
// of each new change set does not find it, and the imports of a deleted stack cancel one more deletion of their exporter.
// Options.Lag does that for all.
func (c *Cloud) LagStacks(account string) (undo func()) {
	return c.faults.lagging.add(account, 0, 0)
}

// SlowChangeSets has each new change set of an account take so much longer, until undo is called.
func (c *Cloud) SlowChangeSets(account string, by time.Duration) (undo func()) {
	return c.faults.slowChangeSets.add(slowness{account, by}, 0, 0)
}

type slowness struct {
	account string
	by      time.Duration
}

func (f *faults) changeSetDelay(account string) time.Duration {
	slow, _ := f.slowChangeSets.take(func(s slowness) bool { return selects(s.account, account) })
	return slow.by
}

func (f *faults) stacksLag(account string) bool {
	_, lags := f.lagging.take(func(selector string) bool { return selects(selector, account) })
	return lags
}

type faults struct {
	lagging        faultList[string]
	slowChangeSets faultList[slowness]
	calls          faultList[Rule]
	resources      faultList[ResourceFault]
	launches       faultList[LaunchFault]
}

func selects[T ~string](selector, value T) bool { return selector == "" || selector == value }

// match returns the zero Rule if none applies.
func (f *faults) match(call calllog.Call) Rule {
	rule, _ := f.calls.take(func(r Rule) bool {
		return selects(r.Service, call.Service) && selects(r.Action, call.Action) && selects(r.Account, call.Account) &&
			selects(r.Function, call.Function) && strings.Contains(call.Resource, r.Resource) && (r.Match == nil || r.Match(call))
	})
	return rule
}

func (r Rule) act(ctx context.Context, call calllog.Call) {
	if r.Hook != nil {
		r.Hook(call)
	}
	if r.Delay > 0 {
		select {
		case <-time.After(r.Delay):
		case <-ctx.Done():
		}
	}
}

func (f *faults) intercept(ctx context.Context, account, stack, resource string, phase stacks.Phase) error {
	fault, found := f.resources.take(func(f ResourceFault) bool {
		return selects(f.Account, account) && selects(f.Stack, stack) && selects(f.Resource, resource) && selects(f.On, phase)
	})
	if fault.Hold != nil {
		select {
		case <-fault.Hold:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if !found || fault.Hold != nil && fault.Reason == "" {
		return nil
	}
	return errors.New(cmp.Or(fault.Reason, "simulated failure"))
}

func (f *faults) launch(account, group string) error {
	fault, found := f.launches.take(func(f LaunchFault) bool { return selects(f.Account, account) && strings.Contains(group, f.Group) })
	if !found {
		return nil
	}
	return errors.New(cmp.Or(fault.Reason, "We currently do not have sufficient capacity in the Availability Zone you requested."))
}

type faultList[T any] struct {
	mu      sync.Mutex
	entries []*faultEntry[T]
}

type faultEntry[T any] struct {
	fault             T
	skip, times, seen int
}

func (l *faultList[T]) add(fault T, skip, times int) (undo func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entry := &faultEntry[T]{fault: fault, skip: skip, times: times}
	l.entries = append(l.entries, entry)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.entries = slices.DeleteFunc(l.entries, func(other *faultEntry[T]) bool { return other == entry })
	}
}

func (l *faultList[T]) take(selected func(T) bool) (fault T, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		if !selected(e.fault) {
			continue
		}
		if e.seen++; e.seen > e.skip && (e.times == 0 || e.seen <= e.skip+e.times) {
			return e.fault, true
		}
	}
	return fault, false
}
