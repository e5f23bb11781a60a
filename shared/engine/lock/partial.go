package lock

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// limit makes the run a partial one if that was asked for these very inputs. A change that came later gets a full run.
func limit(known *state.Cluster) {
	held, request := known.Lock, known.Request
	if held.Workflow != workflow.Provision || !request.Inputs.SameInputs(held.Revision) {
		return
	}
	held.Phases, _ = lifecycle.Select(request.Options.Phases) // They were checked when they were stored.
	held.WasCurrent = held.Phases != nil && !known.Unfinished && known.Applied != nil && known.Applied.Revision.SameInputs(held.Revision)
}

// partlyProvisioned records no version. Nor does it let the other phases start by themselves: someone chose to leave them out.
func partlyProvisioned(known *state.Cluster, now time.Time) {
	held := known.Lock
	known.Delay, known.Cancelled, known.Status.Problems = nil, nil, nil
	if slices.Contains(held.Phases, lifecycle.Network) {
		known.Network.Pin = held.Pin
	}
	if known.Request.Serial == held.Revision.Request {
		asked := known.Request.Options
		known.Request.Options = workflow.Options{}
		if !slices.Contains(held.Phases, lifecycle.Cluster) {
			known.Request.Options = workflow.Options{ForceRoll: asked.ForceRoll, SkipNodes: asked.SkipNodes, ForceDrain: asked.ForceDrain}
		}
	}
	synced := "synced only " + lifecycle.Join(held.Phases, ", ")
	if held.WasCurrent && len(known.Request.Options.ForceRoll) == 0 {
		known.Applied.Revision, known.Unfinished, known.Status.NextVersion = held.Revision, false, ""
		known.Close(cluster.True, "Provisioned", synced+", of a version that was current already", now)
		return
	}
	known.Partial, known.Lock.Condition = &held.Revision, ""
	known.Close(cluster.Unknown, state.FullRunDue,
		fmt.Sprintf("%s: version %s becomes current with a run of all phases, which starts when you ask for it or the cluster changes", synced, held.Version), now)
}
