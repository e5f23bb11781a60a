package workflow

import "encoding/json"

// Rollout takes a channel's new snapshot to its clusters. Its input names the channel.
const Rollout Workflow = "rollout"

// RolloutRequest is what the rollout workflow hands to its step.
type RolloutRequest struct {
	Execution string `json:"execution"`
	// State is the execution's input at first, and from then on a RolloutPayload.
	State json.RawMessage `json:"state"`
}

// RolloutPayload is what that step returns.
type RolloutPayload struct {
	Format      int     `json:"format"`
	Channel     string  `json:"channel"`
	Outcome     Outcome `json:"outcome"`
	Reason      string  `json:"reason"`
	WaitSeconds int     `json:"waitSeconds"`
	Polls       int     `json:"polls"`
}
