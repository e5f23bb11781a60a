package registrysync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// noticeProblem is the type of the problem that carries a notice to the external registry.
const noticeProblem = "urn:slipway:problem:record-not-taken-over"

func isNotice(problem cluster.Problem) bool { return problem.Type == noticeProblem }

// report writes the status of each listed cluster that differs from what the external registry shows.
func (m *mirror) report(ctx context.Context, listed []*cluster.Cluster) error {
	if m.env.ExternalRegistry.WriteBack == deployment.WriteBackNone {
		return nil
	}
	var failures []error
	for _, record := range listed {
		// Another controller may be serving what the filter leaves out.
		if !m.env.Filter.Allows(record) || m.observed(record) || !cluster.IDPattern.MatchString(record.ID) {
			continue
		}
		err := m.reportOne(ctx, record)
		if err == nil || errors.Is(err, registry.ErrStale) || errors.Is(err, registry.ErrNotFound) {
			continue // Someone has just changed the record, and the next sync sees how.
		}
		failures = append(failures, fmt.Errorf("writing the status of %s to the external registry: %w", record.ID, err))
		if fault.ReasonOf(err) == "RegistryUnreachable" || fault.ReasonOf(err) == "RegistryDenied" {
			break
		}
	}
	return errors.Join(failures...)
}

func (m *mirror) reportOne(ctx context.Context, record *cluster.Cluster) error {
	entry, shown := m.entries[record.ID], *cmp.Or(record.Status, &cluster.Status{})
	status := clmFields(shown)
	// Until Slipway has started a run, the external registry knows better.
	if entry != nil && entry.State.Starts > 0 {
		status = clmFields(entry.State.Status)
	}
	status.Problems = slices.DeleteFunc(slices.Clone(status.Problems), isNotice)
	if notice, ok := m.notices[registry.AboutCluster+record.ID]; ok {
		status.Problems = append(status.Problems, cluster.Problem{Type: noticeProblem, Title: notice.Message})
	}
	if m.reached(entry, record.LifecycleStatus) == "" {
		if sameStatus(status, shown) {
			return nil
		}
		// Without a lifecycle status, this write cannot erase what a user has asked for meanwhile.
		return m.external.Report(ctx, record.ID, "", status, "")
	}
	// The listing is too old to decide on. If the registry gives an ETag, not even this reading can be.
	fresh, tag, err := m.external.Record(ctx, record.ID)
	if err != nil || fresh.LifecycleStatus != record.LifecycleStatus {
		return err
	}
	return m.external.Report(ctx, record.ID, tag, status, m.reached(entry, fresh.LifecycleStatus))
}

// reached returns the lifecycle status that answers what the external registry asks for, or "".
func (m *mirror) reached(entry *registry.Entry, asked cluster.Lifecycle) cluster.Lifecycle {
	if entry == nil || m.env.ExternalRegistry.WriteBack == deployment.WriteBackStatus {
		return ""
	}
	if answer := entry.State.Lifecycle(asked); answer != asked && answer == entry.Lifecycle() {
		return answer
	}
	return ""
}

// clmFields is the part of a status that CLM's registry keeps.
func clmFields(s cluster.Status) cluster.Status {
	return cluster.Status{CurrentVersion: s.CurrentVersion, NextVersion: s.NextVersion, LastVersion: s.LastVersion, Problems: s.Problems}
}

func sameStatus(a, b cluster.Status) bool {
	return a.CurrentVersion == b.CurrentVersion && a.NextVersion == b.NextVersion && a.LastVersion == b.LastVersion &&
		slices.Equal(a.Problems, b.Problems)
}
