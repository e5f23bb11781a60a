package state

import (
	"encoding/json"
	"time"
)

// Roll is how the replacement or removal of nodes stands.
type Roll struct {
	// Done of Total nodes have gone.
	Done  int `json:"done"`
	Total int `json:"total"`
	// Finish is when the roll is expected to end. It is zero if there is no telling.
	Finish time.Time `json:"finish,omitzero"`
	// Waits say what the first few waiting nodes wait for, and Waiting counts them all.
	Waits   []string  `json:"waits,omitempty"`
	Waiting int       `json:"waiting,omitempty"`
	Nodes   []NodeSet `json:"nodes,omitempty"`
	// Memory holds the roll's clocks between invocations.
	Memory json.RawMessage `json:"memory,omitempty"`
}

// Harm is what a roll owes a workload.
type Harm struct {
	// Ready is how many ready pods it had before.
	Ready int `json:"ready"`
	// Change stands for the record and the channel that the roll was for.
	Change string `json:"change"`
}
