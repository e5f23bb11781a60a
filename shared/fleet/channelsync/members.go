package channelsync

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/target"
)

var listings = store.Declare[listing]("channel-listing", 1)

const (
	listingKey = "all"
	// listEvery bounds how long a change that logs nothing, such as the end of a decommission, can go unnoticed.
	listEvery = time.Hour
	// commitLag is how long after its time an entry of the audit log may still be committed.
	commitLag = time.Minute
)

// listing is the last look at all records for which every channel was brought up to date.
type listing struct {
	At     time.Time `json:"at"`
	Filter string    `json:"filter"`
}

// registryChanged is false only if the audit log shows that no record has been written since the last listing.
func (s *syncer) registryChanged(ctx context.Context) bool {
	last, _, err := listings.Get(ctx, s.env.Store, listingKey)
	if err != nil || time.Since(last.At) >= listEvery || last.Filter != fmt.Sprint(s.env.Filter) {
		return true
	}
	edited, _ := s.env.AuditLog().EditedSince(ctx, last.At.Add(-commitLag)) // The listing reports a table that fails.
	return edited
}

// channels returns those that were followed before and, after a change to the registry, those that clusters name now.
func (s *syncer) channels(ctx context.Context, changed bool) (map[string]followed, error) {
	channels, err := followedItems.All(ctx, s.env.Store)
	if err != nil || !changed {
		return channels, err
	}
	if err := s.listMembers(ctx); err != nil {
		return nil, err
	}
	for key, known := range channels {
		known.UnusedSince = cmp.Or(known.UnusedSince, time.Now().UTC())
		channels[key] = known
	}
	for key, ref := range s.named {
		known := channels[key]
		known.Ref, known.UnusedSince = ref, time.Time{}
		channels[key] = known
	}
	return channels, nil
}

// listMembers reads the registry at most once.
func (s *syncer) listMembers(ctx context.Context) error {
	if s.named != nil {
		return nil
	}
	entries, _, err := s.registry.List(ctx)
	if err != nil {
		return err
	}
	s.named, s.members = map[string]channel.Ref{}, map[string][]registry.Entry{}
	for _, entry := range entries {
		// Until its wave, a cluster needs the channel and the charts that its record named before.
		versions, _ := entry.Versions() // A damaged record runs nothing.
		for _, entry.Record = range versions {
			if ref, ok := needs(s.env, entry); ok {
				s.named[ref.Key()] = ref
				if !target.Retiring(entry.Cluster.LifecycleStatus) {
					s.members[ref.Key()] = append(s.members[ref.Key()], entry)
				}
			}
		}
	}
	return nil
}
