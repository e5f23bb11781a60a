package planner

import (
	"context"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// secretVersions gives the pinned version of each referenced item.
func secretVersions(r *run.Run) map[string]string {
	versions := map[string]string{}
	for _, item := range r.ReferencedItems() {
		versions[item.Name] = item.Version
	}
	return versions
}

// rotations shows the referenced items whose version is not the last applied one, or not the current one.
func rotations(ctx context.Context, r *run.Run) (step.Action, error) {
	action, items := step.Action{Section: step.Section{Name: plan.References, Title: "Secrets by reference"}}, r.ReferencedItems()
	var applied secret.Versions
	if last := r.State().Applied; last != nil && len(items) > 0 {
		if pin, err := run.LoadPin(ctx, r.Env.Blobs, last.Pin); err == nil {
			applied = pin.SecretVersions
		} else if fault.IsTransient(err) {
			return action, err
		}
	}
	for _, item := range items {
		// The digest has the versions themselves, and so is the same from a state folder that knows no earlier ones.
		change := plan.Change{Action: plan.Update, Kind: "config item", Name: item.Name, Incidental: true}
		was, outdated := applied[item.Source], item.Superseded && r.Lock().Rollback
		switch changes := was != "" && was != item.Version; {
		case changes && outdated:
			change.Destructive, change.Reason = true, item.Source+" goes back to an earlier version, which may have been revoked"
		case changes:
			change.Reason = item.Source + " has been rotated"
		case outdated:
			change.Action, change.Reason = plan.Keep, "the current version of "+item.Source+" waits until the rollback is released"
		default:
			action.Unchanged++
			continue
		}
		action.Changes = append(action.Changes, change)
	}
	return action, nil
}
