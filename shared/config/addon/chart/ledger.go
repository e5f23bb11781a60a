package chart

import (
	"slices"
	"time"
)

// maxIdleBytes bounds the values that are kept although nothing asks for them. A rollback finds them again.
const maxIdleBytes = 32 << 10

// ledger is a Generated while a render works on it.
type ledger struct {
	now     time.Time
	entries []*entry
	pins    []*pinEntry
	hidden  []string
	// changes counts the edits after which the templates give something else.
	changes int
	// slowCalls and slowTime are what keys and password hashes have taken.
	slowCalls int
	slowTime  time.Duration
}

type entry struct {
	Value
	// fresh is set if this render made the entry, and issued if it made the certificate.
	fresh, issued bool
	// These are set if Text and Key were then taken from live objects.
	adopted, keyAdopted bool
}

type pinEntry struct {
	Pin
	fresh bool
}

func openLedger(generated Generated, now time.Time) *ledger {
	if now.IsZero() {
		now = time.Now()
	}
	l := &ledger{now: now.UTC(), hidden: slices.Clone(generated.Hidden)}
	for _, value := range generated.Values {
		l.entries = append(l.entries, &entry{Value: value})
	}
	for _, pin := range generated.Pins {
		l.pins = append(l.pins, &pinEntry{Pin: pin})
	}
	return l
}

func (l *ledger) pin(call string) *pinEntry {
	if i := slices.IndexFunc(l.pins, func(pin *pinEntry) bool { return pin.Call == call }); i >= 0 {
		return l.pins[i]
	}
	return nil
}

// close returns what the runs have used, and as many of the older values as there is room for.
func (l *ledger) close(runs ...*run) Generated {
	generated := Generated{Hidden: l.hidden}
	kept := map[any]bool{}
	for _, r := range runs {
		for _, c := range r.calls {
			kept[c.entry] = true
			if c.certificate {
				generated.RenewAt = earlier(generated.RenewAt, renewalTime(c.entry.Text))
			}
		}
		for _, pin := range r.usedPins {
			kept[pin] = true
		}
	}
	l.keepIdle(kept)
	for _, e := range l.entries {
		if kept[e] {
			generated.Values = append(generated.Values, e.Value)
		}
	}
	for _, pin := range l.pins {
		if kept[pin] {
			generated.Pins = append(generated.Pins, pin.Pin)
		}
	}
	return generated
}

// keepIdle prefers the newest, and takes certificates last, since a new one does as well as the old.
func (l *ledger) keepIdle(kept map[any]bool) {
	const overhead = 200
	room := maxIdleBytes
	offer := func(item any, fresh bool, size int) {
		if size += overhead; !kept[item] && !fresh && size <= room {
			kept[item], room = true, room-size
		}
	}
	for _, e := range slices.Backward(l.entries) {
		if e.Key == "" {
			offer(e, e.fresh, len(e.Text))
		}
	}
	for _, pin := range slices.Backward(l.pins) {
		offer(pin, pin.fresh, len(pin.Result))
	}
	for _, e := range slices.Backward(l.entries) {
		offer(e, e.fresh, len(e.Text)+len(e.Key))
	}
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
