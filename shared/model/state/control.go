package state

import (
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Control is what people have asked for, beside the record.
type Control struct {
	Request Request `json:"request,omitzero"`
	// Paused holds all work until it is resumed.
	Paused *Pause `json:"paused,omitempty"`
	// Cancelled is a revision that is not to be tried again.
	Cancelled *Revision `json:"cancelled,omitempty"`
	// Rollback is run in place of the current record and channel, until it is released.
	Rollback *Applied `json:"rollback,omitempty"`
}

// Request is the latest request to run. Its options hold until a run finishes.
type Request struct {
	Serial int64 `json:"serial"`
	// At bounds a forced roll: only instances launched before it are replaced.
	At      time.Time        `json:"at,omitzero"`
	Options workflow.Options `json:"options,omitzero"`
	// Inputs are the record and channel at the time. Consent to prune holds for those alone.
	Inputs Revision `json:"inputs,omitzero"`
}

// Pause is a hold on a cluster.
type Pause struct {
	At     time.Time `json:"at"`
	Reason string    `json:"reason,omitempty"`
}

// Ask makes a run due, whether or not anything has changed. Asking again for an unfinished
// forced roll carries it on, and does not replace the nodes that it has already made.
func (s *Control) Ask(options workflow.Options, inputs Revision, now time.Time) {
	s.Request.Serial++
	if len(options.ForceRoll) == 0 || !slices.Equal(options.ForceRoll, s.Request.Options.ForceRoll) {
		s.Request.At = now.UTC()
	}
	s.Request.Options, s.Request.Inputs = options, inputs
}

// Cancel ends the work on a revision, and its retries.
func (s *Cluster) Cancel(revision Revision) {
	s.Cancelled = &revision
	s.cleanUpNow()
}

// Pause holds all work.
func (s *Cluster) Pause(reason string, now time.Time) {
	s.Paused = &Pause{At: now.UTC(), Reason: reason}
	s.cleanUpNow()
}

// cleanUpNow is for a cluster whose clean-up was left to a run which will now not come.
func (s *Cluster) cleanUpNow() {
	if s.NeedsCleanUp != nil {
		s.NeedsCleanUp.RetryAt = time.Time{}
	}
}
