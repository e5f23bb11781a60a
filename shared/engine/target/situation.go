package target

import (
	"cmp"
	"context"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// NoRecord is the reason when the registry has no such cluster.
const NoRecord = "NoRecord"

// Situation is all that the table holds about one cluster.
type Situation struct {
	ID     string
	Record registry.Record
	// Unreadable is set when the record is missing or damaged.
	Unreadable error
	State      state.Cluster
	Fleet      Fleet
	// Channel is the key of the cluster's channel, and Newest where that points.
	Channel string
	Newest  channel.Head
	// Head is the snapshot that the cluster may run. It is empty until its channel has one.
	Head channel.Release
}

// Lifecycle is the status that the registry shows.
func (s Situation) Lifecycle() cluster.Lifecycle {
	return s.State.Lifecycle(s.Record.Cluster.LifecycleStatus)
}

// Alias names the cluster for people.
func (s Situation) Alias() string { return cmp.Or(s.Record.Cluster.Alias, s.ID) }

// Load reads a cluster's situation.
func Load(ctx context.Context, table store.Table, id string) (Situation, error) {
	known, _, err := state.Items.Get(ctx, table, id)
	if err != nil {
		return Situation{}, err
	}
	return Around(ctx, table, id, known)
}

// Around completes a situation from a state that the caller has just read. The state must be read
// first: then a lock that is seen as held will be released after the record was written.
func Around(ctx context.Context, table store.Table, id string, known state.Cluster) (Situation, error) {
	fleet, _, err := Fleets.Get(ctx, table, FleetKey)
	situation := Situation{ID: id, State: known, Fleet: fleet}
	if err != nil {
		return situation, err
	}
	record, version, err := registry.Records.Get(ctx, table, id)
	switch {
	case err != nil && version == 0:
		return situation, err
	case err != nil:
		situation.Unreadable = err
		return situation, nil //nolint:nilerr // It is the cluster's problem, not the caller's.
	case version == 0:
		situation.Unreadable = fault.Invalid(NoRecord, "the registry has no cluster %q", id)
		return situation, nil
	case record.Cluster.ID != id:
		situation.Unreadable = fault.Invalid("BadRecord", "the record stored as %q has the id %q: write it again through the registry", id, record.Cluster.ID)
		return situation, nil
	}
	situation.Record = record
	if ref, refErr := channel.RefOf(&record.Cluster); refErr == nil {
		var head channel.Head
		head, _, err = channel.Heads.Get(ctx, table, ref.Key())
		situation.follow(ref.Key(), head)
	}
	return situation, err
}
