package state

import "time"

// Stage is how far a handover has got.
type Stage string

// Adopting goes through the first two stages, and releasing through the others.
const (
	// Blocking waits for the record to get the value that keeps CLM off.
	Blocking Stage = "blocking"
	// Settling waits for CLM to have seen it.
	Settling Stage = "settling"
	// Returning waits for the clean-up to make the cluster fit for CLM.
	Returning Stage = "returning"
	// Unblocking waits for the record to lose the value.
	Unblocking Stage = "unblocking"
)

// Handover is a cluster on its way from CLM, or back. No provisioning runs meanwhile.
type Handover struct {
	Stage Stage `json:"stage"`
	// Settle is how long Settling lasts.
	Settle time.Duration `json:"settle,omitempty"`
	// Until ends Settling, or the rest after a failed attempt at Returning.
	Until time.Time `json:"until,omitzero"`
	// Problem is what holds up the stage.
	Problem string `json:"problem,omitempty"`
}

// At reports whether there is a handover, and at this stage.
func (h *Handover) At(stage Stage) bool { return h != nil && h.Stage == stage }

// Adopting reports whether the cluster is on its way from CLM.
func (h *Handover) Adopting() bool { return h.At(Blocking) || h.At(Settling) }

// Release forgets what Slipway knew of the cluster's contents, which CLM is free to change from now on.
// Its guards, its VPC range and its secrets stay known.
func (s *Cluster) Release() {
	s.Handover, s.Released = nil, true
	s.Applied, s.Previous, s.Rollback, s.Partial, s.Launch, s.Attempt = nil, nil, nil, nil, nil, nil
	s.NeedsCleanUp, s.Delay, s.Cancelled, s.Unfinished = nil, nil, nil, false
	s.Request = Request{Serial: s.Request.Serial}
	s.Review.Pending, s.Review.Approved, s.Review.Drift = nil, nil, Drift{}
	s.Status.Conditions, s.Status.Warnings = nil, nil
	s.WarnOfShields() // A release by force has not lifted them.
}
