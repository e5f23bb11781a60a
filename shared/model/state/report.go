package state

import (
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

const mostWarnings = 10

// Report sets the condition of the running step, and rolls it up into Ready.
// A step without a condition of its own reports nothing.
func (s *Cluster) Report(step cluster.Condition, now time.Time) {
	s.Lock.NoteReport(step.Status == cluster.True)
	if step.Type == "" {
		return
	}
	step.ObservedGeneration = s.Lock.Revision.Generation
	s.Status.Conditions.Set(step, now)
	if step.Status == cluster.False {
		s.setReady(cluster.False, step.Reason, step.Message, now)
	} else {
		s.setReady(cluster.Unknown, activity(s.Lock.Workflow), step.Message, now)
	}
}

// Open readies the status for the run that has just taken the lock. Conditions that hold are left
// until their step says otherwise, so that their transition times mean something.
func (s *Cluster) Open(now time.Time) {
	if s.Workflow != s.Lock.Workflow {
		s.Workflow, s.Status.Conditions = s.Lock.Workflow, nil
	}
	s.Unfinished, s.Partial, s.Status.Warnings, s.Review.Pending = true, nil, nil, nil
	s.setReady(cluster.Unknown, activity(s.Workflow), "run "+s.Lock.Run+" has started", now)
	for _, step := range s.Status.Conditions {
		if step.Status != cluster.True && step.Type != cluster.ReadyCondition && step.Type != DriftedCondition {
			step.Status, step.Reason, step.Message = cluster.Unknown, "Pending", ""
			s.Status.Conditions.Set(step, now)
		}
	}
}

// Close sets Ready at the end of a run, and settles the conditions that the run leaves open.
func (s *Cluster) Close(status cluster.ConditionStatus, reason, message string, now time.Time) {
	for _, step := range s.Status.Conditions {
		switch {
		case step.Type == cluster.ReadyCondition, step.Type == DriftedCondition:
		case s.Unfinished && step.Type == s.Lock.Condition && step.Status != cluster.True:
			step.Status, step.Reason, step.Message = status, reason, message
		case !s.Unfinished && (step.Status != cluster.True || step.ObservedGeneration != s.Lock.Revision.Generation):
			step.Status, step.Reason, step.Message = cluster.True, "Skipped", "the last run did not need this step"
			step.ObservedGeneration = s.Lock.Revision.Generation
		}
		s.Status.Conditions.Set(step, now)
	}
	s.setReady(status, reason, message, now)
}

func (s *Cluster) setReady(status cluster.ConditionStatus, reason, message string, now time.Time) {
	s.Status.Conditions.Set(cluster.Condition{
		Type: cluster.ReadyCondition, Status: status, Reason: reason, Message: message, ObservedGeneration: s.Lock.Revision.Generation,
	}, now)
}

func activity(machine workflow.Workflow) string {
	if machine == workflow.Decommission {
		return "Decommissioning"
	}
	return "Provisioning"
}

// ShieldsWarning is for a cluster that is Shielded.
const ShieldsWarning = "Karpenter is kept from replacing the nodes with the label slipway.dev/shielded, which a roll has left. " +
	"To leave them to Karpenter and not to a run, type `kubectl annotate nodes -l slipway.dev/shielded karpenter.sh/do-not-disrupt-`"

// WarnOfShields follows every run, however it has ended. No other warning takes its place.
func (s *Cluster) WarnOfShields() {
	s.Status.Warnings = slices.DeleteFunc(s.Status.Warnings, func(text string) bool { return text == ShieldsWarning })
	if s.Shielded {
		s.Status.Warnings = append(s.Status.Warnings, ShieldsWarning)
	}
}

// Warn adds to the warnings of the latest run.
func (s *Cluster) Warn(text string) {
	if len(s.Status.Warnings) < mostWarnings && !slices.Contains(s.Status.Warnings, text) {
		s.Status.Warnings = append(s.Status.Warnings, text)
	}
}
