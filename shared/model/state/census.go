package state

// NodeState is where a node stands in a roll.
type NodeState string

// The states of old nodes, and then those of the nodes that stay.
const (
	NodeOutdated NodeState = "outdated"
	NodeDraining NodeState = "draining"
	NodeBlocked  NodeState = "blocked"
	NodeStarting NodeState = "starting"
	NodeUnready  NodeState = "unready"
	NodeSkipped  NodeState = "skipped"
	NodeCurrent  NodeState = "current"
)

// NodeSet counts the nodes of a pool that share a zone and a state, so that it does not grow with the pool.
type NodeSet struct {
	Pool  string    `json:"pool"`
	Zone  string    `json:"zone"`
	State NodeState `json:"state"`
	Count int       `json:"count"`
	// Names has the first few of those that are on the move or in trouble.
	Names []string `json:"names,omitempty"`
}
