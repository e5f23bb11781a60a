// Package accountlock keeps, in a cluster's own account, who may write to the cluster: the lease of one run, and a
// person's hold. Deployments and direct mode share no table, so this is the only place where they meet.
package accountlock

import (
	"cmp"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
)

const (
	format = 1
	// Length is how long a dead holder keeps others out. It outlasts the longest wait between two invocations.
	Length = 3 * time.Minute
	// A lease with more than this left is not written again.
	renewBelow = 2 * time.Minute
)

// The reasons for which a bid is refused.
const (
	Leased = "Leased"
	Held   = "Held"
	Lost   = "LeaseLost"
)

// Lock is the stored object. Its times are by S3's clock, so that a laptop's cannot shorten a lease.
type Lock struct {
	Format int    `json:"format"`
	Lease  *Lease `json:"lease,omitempty"`
	Hold   *Hold  `json:"hold,omitempty"`
	// Now is when it was read.
	Now time.Time `json:"-"`
}

// Lease is one run's right to write.
type Lease struct {
	Token  string    `json:"token"`
	Writer string    `json:"writer"`
	Run    string    `json:"run"`
	Until  time.Time `json:"until"`
}

// Hold keeps deployments off the cluster until it is lifted.
type Hold struct {
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
}

// Bid asks for the lease.
type Bid struct {
	// Token is known only to one table or state folder. Its lock lets one run use it at a time, so that run need not wait for a dead one's lease.
	Token       string
	Writer, Run string
	// Alias names the cluster in refusals.
	Alias string
	// PassesHold is for direct mode.
	PassesHold bool
	// Renewal says that the run has had the lease, and cannot carry on if another has had it since.
	Renewal bool
}

// Left is how long the lease still holds.
func (l Lock) Left() time.Duration {
	if l.Lease == nil {
		return 0
	}
	return max(l.Lease.Until.Sub(l.Now), 0)
}

func (l Lock) has(token string) bool { return l.Lease != nil && l.Lease.Token == token }

// Refuses says why the bid would not get the lease, or returns nil.
func (l Lock) Refuses(bid Bid) error {
	switch {
	case l.Hold != nil && !bid.PassesHold:
		return fault.Refused(Held, "%s: once the record and channel have the fix, type `slipway hold %s --lift`, then `slipway run %[2]s`", l.Hold, bid.Alias)
	case l.has(bid.Token):
		return nil
	case l.Left() > 0:
		return fault.Refused(Leased, "run %.100s of %.200s has the cluster's lease, which ends with that run, or in %s if it is dead",
			l.Lease.Run, l.Lease.Writer, progress.Duration(l.Left()))
	case bid.Renewal:
		return fault.Refused(Lost, "this run's lease lapsed, and another may have changed the cluster since: a new run must start from the beginning")
	}
	return nil
}

func (l *Lock) grant(bid Bid) error {
	if err := l.Refuses(bid); err != nil {
		return err
	}
	if !l.has(bid.Token) || l.Lease.Run != bid.Run || l.Left() < renewBelow {
		l.Lease = &Lease{Token: bid.Token, Writer: bid.Writer, Run: bid.Run, Until: l.Now.Add(Length)}
	}
	return nil
}

func (h *Hold) String() string {
	return fault.Printable(fault.Shorten(h.By, 200) + " has had a hold on the cluster since " + h.At.Format(time.RFC3339) +
		" (" + fault.Shorten(cmp.Or(h.Reason, "no reason was given"), 500) + ")")
}
