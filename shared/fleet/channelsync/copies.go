package channelsync

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/config/addon/remote/fetch"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func (s *syncer) copies() channel.Copies {
	return channel.Copies{Table: s.env.Store, Blobs: s.env.Blobs}
}

func (s *syncer) complete(ctx context.Context, key string, snapshot *channel.Snapshot) (fetch.Report, error) {
	var records []*cluster.Cluster
	for _, entry := range s.members[key] {
		records = append(records, &entry.Cluster)
	}
	return s.fetcher.Complete(ctx, snapshot, records)
}

// fetchFor completes a new snapshot. Lacking is why it must not take the head's place: a cluster needs something that cannot
// be fetched. What the head lacks as well does not count, or one mistyped record would hold up every cluster.
func (s *syncer) fetchFor(ctx context.Context, key string, snapshot *channel.Snapshot, head channel.Head) (lacking, err error) {
	report, err := s.complete(ctx, key, snapshot)
	if err != nil || len(report.Failures) == 0 || head.Snapshot == "" {
		return nil, err
	}
	var before fetch.Report
	if current, err := channel.Open(ctx, s.env.Blobs, head.Snapshot); err == nil {
		before, _ = s.complete(ctx, key, current) // Then nothing is excused.
	}
	report.Failures = slices.DeleteFunc(report.Failures, func(failure fetch.Failure) bool {
		return slices.ContainsFunc(before.Failures, func(old fetch.Failure) bool {
			return old.Ref == failure.Ref && slices.Equal(old.Clusters, failure.Clusters)
		})
	})
	return report.Err(""), nil
}

// followRecords stores what records have come to name since the channel's snapshots were made. Runs find it beside their
// snapshot. A new snapshot would be rolled out to all clusters for the sake of one, and would undo an aborted rollout.
func (s *syncer) followRecords(ctx context.Context, key string, known *followed, head channel.Head) error {
	if head.Snapshot == "" {
		return nil
	}
	snapshots := []string{head.Snapshot}
	if head.Baseline != nil {
		snapshots = append(snapshots, head.Baseline.Snapshot)
	}
	// Without a listing, no record has changed.
	if s.named == nil && strings.HasPrefix(known.Covered, s.coverage(key, snapshots, false)) {
		return nil
	}
	if err := s.listMembers(ctx); err != nil || known.Covered == s.coverage(key, snapshots, known.ByRecord) {
		return err
	}
	var troubles []error
	whole := true
	known.Covered, known.ByRecord = "", false
	for _, digest := range snapshots {
		var report fetch.Report
		snapshot, err := channel.Open(ctx, s.env.Blobs, digest)
		if err == nil {
			known.ByRecord = known.ByRecord || fetch.DependsOnRecords(snapshot)
			report, err = s.storeCopies(ctx, key, snapshot)
		}
		if whole = whole && err == nil; digest != head.Snapshot {
			continue // The baseline is on its way out, and mostly has the same troubles.
		}
		troubles = append(troubles, err)
		for _, moved := range report.Moved {
			troubles = append(troubles, errors.New(moved))
		}
		for _, note := range slices.Concat(report.Moved, report.Notes) {
			zerolog.Ctx(ctx).Warn().Str("channel", key).Msg(note)
		}
	}
	if whole {
		known.Covered = s.coverage(key, snapshots, known.ByRecord)
	}
	return s.registry.SetNotice(ctx, s.notices, registry.AboutCopies+key, errors.Join(troubles...))
}

// coverage changes whenever the clusters on a channel may have come to need other copies. It begins with the snapshots' part.
func (s *syncer) coverage(key string, snapshots []string, byRecord bool) string {
	covered := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, snapshots)))
	if !byRecord {
		return covered
	}
	records := sha256.New()
	for _, entry := range s.members[key] {
		fmt.Fprintln(records, entry.Cluster.ID, entry.Generation)
	}
	return fmt.Sprintf("%s %x", covered, records.Sum(nil))
}

func (s *syncer) storeCopies(ctx context.Context, key string, snapshot *channel.Snapshot) (fetch.Report, error) {
	report, err := s.complete(ctx, key, snapshot)
	if err != nil {
		return report, err
	}
	failures := []error{report.Err("")}
	for ref, copied := range snapshot.Copies {
		failures = append(failures, s.copies().Keep(ctx, ref, copied))
	}
	return report, errors.Join(failures...)
}
