package approval

import (
	"context"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/rbac"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Authors names everyone who has changed what the cluster is to run since it was last provisioned to the end:
// its record, its channel, or the options of the run.
func Authors(ctx context.Context, table store.Table, s target.Situation, machine workflow.Workflow) ([]string, error) {
	own, _, err := audit.Ledgers.Get(ctx, table, string(audit.Cluster(s.ID)))
	if err != nil {
		return nil, err
	}
	// What a channel held before the cluster was registered is no change to it.
	settled := audit.Mark{Published: own.Since}
	if applied := s.State.Applied; applied != nil {
		settled = audit.Mark{Generation: applied.Revision.Generation, Request: applied.Revision.Request, Published: applied.Published}
	}
	names := own.After(settled)
	if machine != workflow.Decommission {
		pushes, _, err := audit.Ledgers.Get(ctx, table, string(audit.Channel(s.Channel)))
		if err != nil {
			return nil, err
		}
		names = append(names, pushes.After(settled)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

func refuseAuthor(pending *state.Proposal, by string) error {
	i := slices.IndexFunc(pending.Authors, func(author string) bool { return rbac.SamePerson(author, by) })
	switch {
	case slices.Contains(pending.Authors, by):
		return fault.Refused(OwnChange, "you (%s) made a change that plan %s carries out: someone else must approve it", by, pending.Digest)
	case i >= 0:
		return fault.Refused(OwnChange, "%s made a change that plan %s carries out, and you (%s) cannot be told from them: "+
			"someone else must approve it, under another role and name", pending.Authors[i], pending.Digest, by)
	}
	return nil
}
