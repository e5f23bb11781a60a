// Package window says when a cluster's nodes may be drained.
package window

import (
	"slices"
	"time"
)

// Window is a weekly schedule on the wall clock of one time zone. The zero value is always open.
//
// It is open exactly while that clock shows a time inside it. So it loses the hour that a
// daylight-saving change skips, and has the repeated hour twice.
type Window struct {
	text string
	days [7]bool
	// from and to count from midnight of the day on which the window opens; to may pass 24 h.
	from, to time.Duration
	zone     *time.Location
}

const day = 24 * time.Hour

// String returns the window as it was written.
func (w Window) String() string {
	if w.zone == nil {
		return anyTime
	}
	return w.text
}

// Open reports whether t is inside the window.
func (w Window) Open(t time.Time) bool {
	if w.zone == nil {
		return true
	}
	weekday, clock := w.wallClock(t)
	return w.days[weekday] && clock >= w.from && clock < w.to || w.days[(weekday+6)%7] && clock+day < w.to
}

// Next returns the first moment from t on at which the window is open.
func (w Window) Next(t time.Time) time.Time {
	for !w.Open(t) {
		t = w.nextEdge(t)
	}
	return t
}

// Elapsed returns how long the window was open between two moments.
func (w Window) Elapsed(from, to time.Time) time.Duration {
	if w.zone == nil {
		return max(to.Sub(from), 0)
	}
	// Times come from annotations that anyone can edit, and no deadline is this long.
	if earliest := to.AddDate(-5, 0, 0); from.Before(earliest) {
		from = earliest
	}
	var open time.Duration
	for from.Before(to) {
		edge := w.nextEdge(from)
		if w.Open(from) {
			open += min(edge.Sub(from), to.Sub(from))
		}
		from = edge
	}
	return open
}

func (w Window) wallClock(t time.Time) (time.Weekday, time.Duration) {
	local := t.In(w.zone)
	hour, minute, second := local.Clock()
	return local.Weekday(), time.Duration((hour*60+minute)*60+second)*time.Second + time.Duration(local.Nanosecond())
}

// nextEdge returns the first moment after t at which Open may change its answer.
func (w Window) nextEdge(t time.Time) time.Time {
	_, clock := w.wallClock(t)
	edges := slices.DeleteFunc([]time.Duration{w.from, w.to % day, day}, func(edge time.Duration) bool { return edge <= clock })
	next := t.Add(slices.Min(edges) - clock)
	if _, change := t.In(w.zone).ZoneBounds(); change.After(t) && change.Before(next) {
		return change.In(t.Location())
	}
	return next
}
