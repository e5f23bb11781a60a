package state

import (
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Visit is the time that a run spent in one step. What the step said is in its condition.
type Visit struct {
	Step      workflow.Function `json:"step"`
	Condition string            `json:"condition,omitempty"`
	Began     time.Time         `json:"began"`
	// Reported is set once the condition is this run's own, and Done once the step has finished.
	Reported bool `json:"reported,omitempty"`
	Done     bool `json:"done,omitempty"`
}

// Visit notes that the run is in a step. Each step is noted once, which bounds the timeline.
func (l *Lock) Visit(step workflow.Function, condition string, now time.Time) {
	if !slices.ContainsFunc(l.Timeline, func(visit Visit) bool { return visit.Step == step }) {
		l.Timeline = append(l.Timeline, Visit{Step: step, Condition: condition, Began: now.UTC().Truncate(time.Millisecond)})
	}
}

// NoteReport notes that the running step has said how it stands.
func (l *Lock) NoteReport(done bool) {
	if i := slices.IndexFunc(l.Timeline, func(visit Visit) bool { return visit.Step == l.Step.Function }); i >= 0 {
		l.Timeline[i].Reported, l.Timeline[i].Done = true, done
	}
}
