package audit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/base/store"
)

// sealed has the time of the newest entry that has left the table, so that ClustersSince knows what it cannot see.
var sealed = store.Declare[time.Time]("audit-sealed", 1)

// The second key is for those that may be edits of records.
const sealedKey, sealedEditKey = "newest", "newest-edit"

// timeOf reads an entry's time from its key.
func timeOf(key string) time.Time {
	const digits = 16
	countdown, err := strconv.ParseInt(fmt.Sprintf("%.*s", digits, path.Base(key)), 16, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(0, math.MaxInt64-countdown).UTC()
}

// mayBeEdit is false only for the entries of runs and of channels.
func mayBeEdit(item store.Item) bool {
	entry, _ := Recent.Decode(item) // A damaged one may have been anything.
	return entry.Action != RunStarted && entry.Action != RunEnded && !strings.HasPrefix(string(entry.Subject), string(Channel("")))
}

// noteSealing comes before the entries leave the table.
func (l Log) noteSealing(ctx context.Context, items []store.Item) error {
	edits := slices.DeleteFunc(slices.Clone(items), func(item store.Item) bool { return !mayBeEdit(item) })
	return errors.Join(l.noteNewest(ctx, sealedKey, items), l.noteNewest(ctx, sealedEditKey, edits))
}

func (l Log) noteNewest(ctx context.Context, key string, items []store.Item) error {
	if len(items) == 0 {
		return nil
	}
	_, err := sealed.Update(ctx, l.Table, key, func(newest *time.Time) error {
		for _, item := range items {
			if at := timeOf(item.Key); at.After(*newest) {
				*newest = at
			}
		}
		return nil
	})
	return err
}

// EditedSince is false if no record has been written after a time. It reads only the table.
func (l Log) EditedSince(ctx context.Context, since time.Time) (bool, error) {
	items, err := l.Table.List(ctx, Recent.Name)
	if err != nil || slices.ContainsFunc(items, func(item store.Item) bool { return timeOf(item.Key).After(since) && mayBeEdit(item) }) {
		return true, err
	}
	newest, _, err := sealed.Get(ctx, l.Table, sealedEditKey)
	return err != nil || newest.After(since), err
}

// ClustersSince gives the ID of each entry's cluster after a time. It reads only the table, and is not complete if such an entry has been archived.
func (l Log) ClustersSince(ctx context.Context, since time.Time) (ids []string, complete bool, _ error) {
	items, err := l.Table.List(store.Lagging(ctx), Recent.Name)
	if err != nil {
		return nil, false, fmt.Errorf("listing the audit log's recent entries: %w", err)
	}
	for _, item := range items {
		if !timeOf(item.Key).After(since) {
			continue
		}
		if id, ok := strings.CutPrefix(string(stored{key: item.Key, body: item.Body}.decode().Subject), string(Cluster(""))); ok {
			ids = append(ids, id)
		}
	}
	newest, _, err := sealed.Get(ctx, l.Table, sealedKey)
	return ids, !newest.After(since), err
}
