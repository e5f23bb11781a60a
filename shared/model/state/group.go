package state

// Network is how a cluster's VPC stands.
type Network struct {
	// Range is the one that was allocated.
	Range string `json:"range,omitempty"`
	// Pin is that of the last partial run. It tells peers the VPC of a cluster that has had no full one.
	Pin string `json:"pin,omitempty"`
	// Leaving is set from before a teardown removes the cluster's peerings until it is provisioned again. So long, no peer makes one.
	Leaving bool `json:"leaving,omitempty"`
}

// Attempt is a first launch that is to be undone should it fail. It lasts until a run finishes.
type Attempt struct {
	// Spare holds lifecycle overrides for what was there before the launch.
	Spare string `json:"spare,omitempty"`
	// ByRecord says that the record asked for it, rather than the channel's defaults.
	ByRecord bool `json:"by_record,omitempty"`
	// Failure is set once the launch has failed, at Revision. From then on the cluster's target is a teardown.
	Failure  *Ending  `json:"failure,omitempty"`
	Revision Revision `json:"revision,omitzero"`
}
