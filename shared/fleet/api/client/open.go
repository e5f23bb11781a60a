package client

import (
	"context"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Lister is a registry in a file or at a URL.
type Lister interface {
	// Clusters returns the records as templates see them. A file is checked as a whole;
	// records from a URL are not, so check those that you use with registry.Check.
	Clusters(ctx context.Context) ([]*cluster.Cluster, []registry.Unreadable, error)
}

// IsURL reports whether a location is a server's and not a file's.
func IsURL(location string) bool {
	location = strings.ToLower(location)
	return strings.HasPrefix(location, "https://") || strings.HasPrefix(location, "http://")
}

// Open takes what --registry takes: an http(s) URL, a file:// URL or a path.
func Open(location string, options Options) (Lister, error) {
	if IsURL(location) {
		return New(location, options)
	}
	path := strings.TrimPrefix(location, "file://")
	if scheme, _, other := strings.Cut(path, "://"); other {
		return nil, fault.Invalid("BadRegistry", "a registry cannot be read over %.16q: give a file, or an https URL", scheme)
	}
	return file(path), nil
}

type file string

func (f file) Clusters(context.Context) ([]*cluster.Cluster, []registry.Unreadable, error) {
	clusters, err := registry.ReadFile(string(f))
	return clusters, nil, err
}
