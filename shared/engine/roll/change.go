package roll

import (
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

// Step is one change to a group.
type Step struct {
	Group  string
	Action Action
}

// Action is one of the types below.
type Action interface{ isAction() }

type (
	// SetTag writes one of the group's tags.
	SetTag struct {
		Key string
		Tag nodegroup.Tag
	}
	// DeleteTag removes one.
	DeleteTag struct{ Key string }
	// Resize changes the group's capacity. If someone else was quicker, Otherwise is written as the ledger.
	Resize struct {
		From, To  nodegroup.Size
		Otherwise string
	}
	// SuspendRebalance turns AZRebalance off or on.
	SuspendRebalance struct{ Suspend bool }
	// Protect turns scale-in protection on or off.
	Protect struct {
		Instances []string
		Protect   bool
	}
	// Register puts an instance into a load balancer, or takes it out.
	Register struct {
		Balancer nodegroup.Balancer
		Instance string
		Register bool
	}
	// SetClosed keeps an autoscaler from launching, or lets it again.
	SetClosed struct{ Closed bool }
	// SetSpare has an autoscaler keep one node more, or no longer.
	SetSpare struct{ Spare bool }
	// Terminate ends an instance, if a last check finds it as empty as the plan did.
	Terminate struct {
		Instance string
		// Node is nil for an instance that has not joined.
		Node   *drain.Node
		Shrink bool
		Why    string
	}
)

func (SetTag) isAction()           {}
func (DeleteTag) isAction()        {}
func (Resize) isAction()           {}
func (SuspendRebalance) isAction() {}
func (Protect) isAction()          {}
func (Register) isAction()         {}
func (SetClosed) isAction()        {}
func (Terminate) isAction()        {}
func (SetSpare) isAction()         {}
