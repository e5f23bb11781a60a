// Package progress is what a bounded piece of work reports: done, or why to come back.
package progress

import (
	"fmt"
	"strings"
	"time"
)

// Result is the outcome of one attempt.
type Result struct {
	Done bool
	// Reason says what was achieved, or what is awaited in words that a person can act on.
	Reason string
	// After, when set, is how long nothing is expected to change. Otherwise the caller backs off.
	After time.Duration
	// Moving says that this attempt changed something or saw it change, so the next should come soon.
	Moving bool
}

// Done reports finished work.
func Done(format string, args ...any) Result {
	return Result{Done: true, Reason: fmt.Sprintf(format, args...)}
}

// Wait reports work that depends on something else.
func Wait(format string, args ...any) Result {
	return Result{Reason: fmt.Sprintf(format, args...)}
}

// Moving reports work that has just advanced and is not finished.
func Moving(format string, args ...any) Result {
	return Result{Moving: true, Reason: fmt.Sprintf(format, args...)}
}

const mostNames = 5

// Names lists the first few names, so that a reason does not grow with the cluster.
func Names(names []string) string {
	if len(names) <= mostNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNames], ", "), len(names)-mostNames)
}

// Count writes "1 node" or "3 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Duration writes a span as people say it: 45s, 12m, 1h30m.
func Duration(d time.Duration) string {
	if d < time.Minute {
		return d.Round(time.Second).String()
	}
	text := strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	if strings.HasSuffix(text, "h0m") {
		return strings.TrimSuffix(text, "0m")
	}
	return text
}
