// Package channelsync keeps a snapshot of each channel that a cluster names, from the deployment's git sources.
package channelsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/base/synclock"
	"github.com/slipway-dev/slipway/shared/config/addon/remote/fetch"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/gitsource"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/config/secret"
)

const (
	// keepUnused is how long a channel that no cluster names is still followed. Then its head goes,
	// so that a cluster which returns to it waits for a fresh snapshot and is not given an old one.
	keepUnused = 24 * time.Hour
	// retryFailed spaces the fetches of a commit that could not be used.
	retryFailed = time.Hour
)

var followedItems = store.Declare[followed]("followed-channel", 1)

// followed is what the last sync of a channel saw.
type followed struct {
	Ref         channel.Ref `json:"ref"`
	Fingerprint string      `json:"fingerprint,omitempty"`
	// Commits are by source, and Snapshot is what they gave.
	Commits  map[string]string `json:"commits,omitempty"`
	Snapshot string            `json:"snapshot,omitempty"`
	// Covered tells the snapshots, and with ByRecord the records, for which all remote charts and bases are stored.
	Covered     string    `json:"covered,omitempty"`
	ByRecord    bool      `json:"by_record,omitempty"`
	FailedAt    time.Time `json:"failed_at,omitzero"`
	UnusedSince time.Time `json:"unused_since,omitzero"`
}

// syncAll brings every channel up to date. A channel that cannot be resolved or read keeps its snapshot and
// gets a notice. The error is for what holds up all of them, such as a source that cannot be reached.
func syncAll(ctx context.Context, env *deployment.Env) error {
	if len(env.Channels.Sources) == 0 {
		return nil
	}
	ctx = audit.WithActor(ctx, audit.Actor{Name: "channel sync", Reason: "the channel has moved in git"})
	return synclock.Take(ctx, env.Store, "channel sync", func(ctx context.Context) (err error) {
		s := syncer{env: env, registry: registry.Registry{Table: env.Store}}
		if s.notices, err = s.registry.Notices(ctx); err != nil {
			return err
		}
		err = s.all(ctx)
		return errors.Join(err, s.registry.SetNotice(context.WithoutCancel(ctx), s.notices, registry.AboutSources, err))
	})
}

type syncer struct {
	env      *deployment.Env
	registry registry.Registry
	notices  registry.Notices
	// repositories are in the order of the sources.
	repositories []*gitsource.Repository
	fetcher      *fetch.Fetcher
	// named are the channels that clusters name, and members the clusters on each. Both are nil until the registry has been listed.
	named   map[string]channel.Ref
	members map[string][]registry.Entry
}

func (s *syncer) all(ctx context.Context) error {
	began, changed := time.Now().UTC(), s.registryChanged(ctx)
	channels, err := s.channels(ctx, changed)
	if err != nil {
		return err
	}
	defer func() {
		for _, repository := range s.repositories {
			repository.Close()
		}
	}()
	if err := s.open(ctx); err != nil {
		return err
	}
	defer s.fetcher.Close()
	// Channels that a cluster is waiting for go first.
	keys := slices.SortedFunc(maps.Keys(channels), func(a, b string) int {
		return cmp.Or(cmp.Compare(min(len(channels[a].Snapshot), 1), min(len(channels[b].Snapshot), 1)), cmp.Compare(a, b))
	})
	var failures []error
	for _, key := range keys {
		if failures = append(failures, s.one(ctx, key, channels[key])); ctx.Err() != nil {
			break
		}
	}
	if err := errors.Join(failures...); err != nil || !changed {
		return err
	}
	return listings.Set(ctx, s.env.Store, listingKey, listing{At: began, Filter: fmt.Sprint(s.env.Filter)})
}

func (s *syncer) open(ctx context.Context) error {
	roots, err := secret.Roots(ctx, s.env.AWS, s.env.CAFile, s.env.CASecret)
	if err != nil {
		return err
	}
	s.fetcher = &fetch.Fetcher{
		Stored: s.copies(), Roots: roots, Logins: fetch.Secrets{AWS: s.env.AWS, Hosts: s.env.Channels.Hosts},
		AWS: func(context.Context) (aws.Config, error) { return s.env.AWS, nil },
	}
	for _, source := range s.env.Channels.Sources {
		credentials, err := secret.Read(ctx, s.env.AWS, source.Secret)
		if err != nil {
			return err
		}
		repository, err := gitsource.Open(ctx, source.Name, gitsource.Remote{URL: source.URL, Credentials: credentials, KnownHosts: source.KnownHosts, Roots: roots})
		if err != nil {
			return err
		}
		s.repositories = append(s.repositories, repository)
	}
	return nil
}

func (s *syncer) fingerprint(known followed) string {
	var parts []string
	for i, source := range s.env.Channels.Sources {
		parts = append(parts, source.Name+"="+s.repositories[i].Fingerprint(known.Ref.Revision(source.Name), known.Commits[source.Name]))
	}
	return strings.Join(parts, ";")
}

func (s *syncer) one(ctx context.Context, key string, known followed) error {
	head, _, err := channel.Heads.Get(ctx, s.env.Store, key)
	if err != nil {
		return err
	}
	unused, failed := !known.UnusedSince.IsZero(), !known.FailedAt.IsZero()
	if unused && (failed || time.Since(known.UnusedSince) > keepUnused) {
		return s.forget(ctx, key, known.Snapshot)
	}
	// Comparing with the last sync, and not with the head, lets a `channel push` stand until git moves.
	due := known.Fingerprint != s.fingerprint(known) || failed && time.Since(known.FailedAt) > retryFailed || !failed && head.Snapshot == ""
	if due {
		if err := s.listMembers(ctx); err != nil {
			return err
		}
		if err := s.refresh(ctx, key, &known, head); err != nil {
			return err
		}
		if head, _, err = channel.Heads.Get(ctx, s.env.Store, key); err != nil {
			return err
		}
	}
	if err := s.followRecords(ctx, key, &known, head); err != nil {
		return err
	}
	return followedItems.Set(ctx, s.env.Store, key, known)
}

func (s *syncer) refresh(ctx context.Context, key string, known *followed, head channel.Head) error {
	snapshot, trouble := s.read(ctx, known.Ref)
	var lacking error
	if trouble == nil {
		lacking, trouble = s.fetchFor(ctx, key, snapshot, head)
	}
	switch {
	case lacking != nil:
		// The host may be back by the next pass, or the chart published.
		known.Fingerprint = ""
		return s.registry.SetNotice(ctx, s.notices, registry.AboutChannel+key, lacking)
	case trouble == nil:
		published, changed, err := channel.Publish(ctx, s.env.Store, s.env.Blobs, key, snapshot)
		if err != nil {
			return err
		}
		known.Snapshot, known.FailedAt, known.Commits = published.Snapshot, time.Time{}, map[string]string{}
		for _, source := range snapshot.Sources {
			known.Commits[source.Name] = source.Version
		}
		zerolog.Ctx(ctx).Info().Str("channel", key).Str("version", published.Version).Bool("changed", changed).Msg("published")
	case fault.Classify(trouble).Kind != fault.KindInvalid || fault.ReasonOf(trouble) == gitsource.Inaccessible:
		return trouble
	case fault.ReasonOf(trouble) == gitsource.UnknownRevision && head.Snapshot != known.Snapshot:
		known.FailedAt, trouble = time.Now().UTC(), nil // The channel was pushed, and need not exist in git.
	default:
		known.FailedAt = time.Now().UTC()
		zerolog.Ctx(ctx).Warn().Str("channel", key).Err(trouble).Msg("the channel keeps its snapshot")
	}
	known.Fingerprint = s.fingerprint(*known)
	return s.registry.SetNotice(ctx, s.notices, registry.AboutChannel+key, trouble)
}

func (s *syncer) read(ctx context.Context, ref channel.Ref) (*channel.Snapshot, error) {
	var snapshot channel.Snapshot
	for i, source := range s.env.Channels.Sources {
		files, err := s.repositories[i].Read(ctx, ref.Revision(source.Name))
		if err != nil {
			return nil, err
		}
		snapshot.Sources = append(snapshot.Sources, files)
	}
	return &snapshot, nil
}

// forget stops following a channel. Its head goes too, unless someone has pushed it.
func (s *syncer) forget(ctx context.Context, key, synced string) error {
	head, version, err := channel.Heads.Get(ctx, s.env.Store, key)
	if err == nil && version > 0 && head.Snapshot == synced {
		err = s.env.Store.Commit(ctx, store.Write{Item: store.Item{Kind: channel.Heads.Name, Key: key, Version: version}, Delete: true})
	}
	if err != nil {
		return err
	}
	return errors.Join(s.registry.SetNotice(ctx, s.notices, registry.AboutChannel+key, nil), s.registry.SetNotice(ctx, s.notices, registry.AboutCopies+key, nil),
		followedItems.Delete(ctx, s.env.Store, key))
}
