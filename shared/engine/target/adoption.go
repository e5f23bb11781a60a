package target

import (
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// Observed reports whether the cluster is CLM's, so that nothing may be written to it or about it.
func (s Situation) Observed(filter deployment.Filter) bool {
	if adoption := s.State.Handover; adoption != nil {
		return adoption.Adopting()
	}
	return s.State.Released || filter.ObserveOnly && !s.Record.Cluster.Adopted()
}

// adoptionHold says what an adoption or a release waits for.
func (s Situation) adoptionHold() error {
	adoption, reason, text := s.State.Handover, Releasing, ""
	switch adoption.Stage {
	case state.Blocking:
		reason, text = Adopting, fmt.Sprintf("the record has yet to get %s: %s, which keeps CLM off", cluster.UpdateBlockItem, cluster.AdoptedValue)
	case state.Settling:
		reason, text = Adopting, "CLM has until "+adoption.Until.Format(time.RFC3339)+" to see its block and end any run"
	case state.Returning:
		text = "temporary changes are being undone, and objects handed back to kubectl apply"
	default:
		text = "the record has yet to lose " + cluster.UpdateBlockItem
		if !s.Record.Cluster.Adopted() {
			text = "the record has yet to be confirmed free of " + cluster.UpdateBlockItem + ", which for a mirrored one takes the next sync"
		}
	}
	if adoption.Problem != "" {
		text += ": " + adoption.Problem
	}
	return fault.Refused(reason, "%s", text)
}
