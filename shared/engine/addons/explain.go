package addons

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/slipway-dev/slipway/shared/config/addon/build"
	"github.com/slipway-dev/slipway/shared/config/addon/chart"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/engine/plan"
)

// ownChange is the add-on's line in a plan, which stands for the writes to its record.
func (i *installation) ownChange() []plan.Change {
	change := plan.Change{Action: plan.Update, Kind: kind, Name: i.name, Source: i.addon.File, Reason: i.begins}
	switch r := i.record; {
	case r.Helm.Revision > 0:
		change.Reason = fmt.Sprintf("taken over from revision %d of Helm release %s", r.Helm.Revision, i.addon.Release)
	case !r.Applied:
		change.Action = plan.Create
	case i.begins != "":
		change.Reason = fmt.Sprintf("%s to %s", r.Operation, i.begins)
	case !bytes.Equal(r.text(), i.stored.text) || len(r.Due)+len(r.Spent) > 0 || !r.Settled:
		change.Incidental, change.Reason = true, "its record in the cluster is brought up to date"
	default:
		return nil
	}
	return []plan.Change{change}
}

// spareRandomNames keeps names that were generated just now out of a plan's digest. The run makes others, and no approval would ever fit.
func (i *installation) spareRandomNames(ctx context.Context, changes []plan.Change) {
	steady, err := builderOf(i.in).Offline(ctx, i.addon, wantedKubernetes(i.in))
	if err != nil {
		return
	}
	for at, change := range changes {
		named := func(o source.Object) bool { return o.Kind == change.Kind && o.Name == path.Base(change.Name) }
		if change.Action == plan.Create && change.Kind != kind && !slices.ContainsFunc(build.All(steady), named) {
			changes[at].Incidental = true
		}
	}
}

// blind builds the add-on with no secret, nothing looked up and nothing generated for this cluster. What differs from that stays out of plans.
func (i *installation) blind(ctx context.Context) []source.Object {
	a, found := i.in.Ahead.Redactor.BlindAddon(ctx, i.name)
	input, err := i.input(ctx)
	if !found || err != nil {
		return nil
	}
	input.Lookup, input.Generated, input.StandIns = nil, chart.Generated{}, true
	out, err := builderOf(i.in).Build(ctx, a, input)
	if err != nil {
		return nil
	}
	return slices.Concat(out.CRDs, out.Objects)
}
