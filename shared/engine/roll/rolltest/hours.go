package rolltest

import "time"

// Usage is what AWS bills for a roll. Seconds are those that functions spend waiting, as work takes no virtual time.
type Usage struct{ Transitions, Invocations, Seconds float64 }

// Times scales the usage.
func (u Usage) Times(factor float64) Usage {
	return Usage{u.Transitions * factor, u.Invocations * factor, u.Seconds * factor}
}

// Hour is a roll that takes about that long. Its nodes boot in one to two minutes, and Drain is their mean time to drain.
type Hour struct {
	Name, Surge string
	Nodes       int
	Drain       time.Duration
	// AtMost is what a test holds it to.
	AtMost Usage
}

// Hours are the two ends: few nodes that are slow to drain, and many quick ones that a small surge lets through.
var Hours = []Hour{
	{Name: "slow drains", Surge: "25%", Nodes: 20, Drain: 12 * time.Minute, AtMost: Usage{Transitions: 385, Invocations: 163, Seconds: 40}},
	{Name: "quick drains", Surge: "3", Nodes: 66, Drain: 50 * time.Second, AtMost: Usage{Transitions: 575, Invocations: 244, Seconds: 45}},
}
