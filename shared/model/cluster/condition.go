package cluster

import (
	"slices"
	"time"
)

// ConditionStatus is True for a finished step, False for a failed one, and Unknown in between.
type ConditionStatus string

// The values of a ConditionStatus.
const (
	True    ConditionStatus = "True"
	False   ConditionStatus = "False"
	Unknown ConditionStatus = "Unknown"
)

// ReadyCondition rolls up the conditions of the steps.
const ReadyCondition = "Ready"

// Condition is the state of one step.
type Condition struct {
	Type               string          `json:"type"`
	Status             ConditionStatus `json:"status"`
	Reason             string          `json:"reason"`
	Message            string          `json:"message,omitempty"`
	ObservedGeneration int64           `json:"observed_generation"`
	LastTransitionTime time.Time       `json:"last_transition_time"`
}

// Conditions holds at most one Condition of each type, in the order of their first appearance.
type Conditions []Condition

// Get returns the condition of a type.
func (cs Conditions) Get(conditionType string) (Condition, bool) {
	if i := cs.index(conditionType); i >= 0 {
		return cs[i], true
	}
	return Condition{}, false
}

// Set stores a condition. Its transition time moves to now only if its status changed.
func (cs *Conditions) Set(condition Condition, now time.Time) {
	condition.LastTransitionTime = now.UTC().Truncate(time.Second)
	i := cs.index(condition.Type)
	if i < 0 {
		*cs = append(*cs, condition)
		return
	}
	if previous := (*cs)[i]; previous.Status == condition.Status {
		condition.LastTransitionTime = previous.LastTransitionTime
	}
	(*cs)[i] = condition
}

func (cs Conditions) index(conditionType string) int {
	return slices.IndexFunc(cs, func(c Condition) bool { return c.Type == conditionType })
}
