package registry

import (
	"context"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Origins is the table's kind for what an external registry last said of a cluster, keyed by ID.
// A record has one for as long as that registry lists it.
var Origins = store.Declare[Origin]("origin", 1)

// Origin is the last external record that was copied.
type Origin struct {
	Lifecycle cluster.Lifecycle `json:"lifecycle_status"`
	// Digest and Generation together show that neither side has changed since.
	Digest     string `json:"digest"`
	Generation int64  `json:"generation"`
}

// Mirrored reports whether a record is a copy from the external registry at url. Without a URL, origins are left over and do not count.
func (r Registry) Mirrored(ctx context.Context, id, url string) (bool, error) {
	if url == "" {
		return false, nil
	}
	_, version, err := Origins.Get(ctx, r.Table, id)
	return version > 0, err
}

func (r Registry) noteOrigin(ctx context.Context, record Record, origin Origin) (store.Write, error) {
	_, version, err := Origins.Get(ctx, r.Table, record.Cluster.ID)
	if err != nil {
		return store.Write{}, err
	}
	origin.Generation = record.Generation
	return Origins.Put(record.Cluster.ID, version, origin)
}
