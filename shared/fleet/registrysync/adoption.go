package registrysync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/adoption"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// observed goes by the listed record, which is newer than the copy.
func (m *mirror) observed(record *cluster.Cluster) bool {
	var s target.Situation
	if s.Record.Cluster = *record; m.entries[record.ID] != nil {
		s.State = m.entries[record.ID].State
	}
	// Without the block CLM is at work, even before the release is confirmed.
	return s.Observed(m.env.Filter) || s.State.Handover.At(state.Unblocking) && !record.Adopted()
}

// followStatus shows CLM's progress with a cluster that is only observed.
func (m *mirror) followStatus(ctx context.Context, record *cluster.Cluster) error {
	entry := m.entries[record.ID]
	if entry == nil || record.Status == nil || !m.observed(record) || sameStatus(entry.State.Status, *record.Status) {
		return nil
	}
	_, err := state.Items.Update(ctx, m.env.Store, record.ID, func(known *state.Cluster) error {
		if own, theirs := &known.Status, record.Status; known.Lock == nil {
			own.CurrentVersion, own.NextVersion, own.LastVersion, own.Problems = theirs.CurrentVersion, theirs.NextVersion, theirs.LastVersion, theirs.Problems
		}
		return nil
	})
	return err
}

// advanceAdoption does the external registry's part of a cluster's adoption or release.
func (m *mirror) advanceAdoption(ctx context.Context, record *cluster.Cluster) error {
	entry := m.entries[record.ID]
	if entry == nil {
		return nil
	}
	err := m.editExternal(ctx, record, adoption.Needs(record, &entry.State, time.Now()))
	if err != nil || record.Adopted() || !entry.State.Handover.At(state.Unblocking) {
		return err
	}
	return adoption.ConfirmUnblocked(ctx, m.env, record.ID)
}

// editExternal also applies the edit to record, and copies the result.
func (m *mirror) editExternal(ctx context.Context, record *cluster.Cluster, edit adoption.Edit) error {
	if edit == adoption.None {
		return nil
	}
	if m.env.ExternalRegistry.WriteBack == deployment.WriteBackNone {
		return m.noteProblem(ctx, record.ID, "externalRegistry.writeBack is none, so make that change yourself")
	}
	if sent, err := m.send(ctx, record, edit); err != nil {
		err = fmt.Errorf("writing %s of %s to the external registry: %w", cluster.UpdateBlockItem, record.ID, err)
		return errors.Join(err, m.noteProblem(ctx, record.ID, err.Error()))
	} else if !sent {
		return nil
	}
	edit.Apply(record)
	_, err := m.copy(ctx, record)
	return err
}

// send leaves the edit to the next sync if someone has changed the block since the listing.
func (m *mirror) send(ctx context.Context, listed *cluster.Cluster, edit adoption.Edit) (sent bool, err error) {
	fresh, _, err := m.external.Record(ctx, listed.ID)
	if err != nil || fresh.Blocked() != listed.Blocked() || fresh.Adopted() != listed.Adopted() {
		return false, err
	}
	var value *string
	if edit == adoption.Block {
		value = new(cluster.AdoptedValue)
	}
	err = m.external.SetItem(ctx, listed.ID, cluster.UpdateBlockItem, value)
	return err == nil, err
}

func (m *mirror) noteProblem(ctx context.Context, id, problem string) error {
	_, err := state.Items.Update(ctx, m.env.Store, id, func(known *state.Cluster) error {
		if known.Handover != nil {
			known.Handover.Problem = fault.Shorten(fault.Printable(problem), 1000)
		}
		return nil
	})
	return err
}
