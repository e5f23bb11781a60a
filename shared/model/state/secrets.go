package state

import (
	"maps"
	"slices"
	"time"
)

// Secrets is what is known about a cluster's generated secrets. It holds none of their values.
type Secrets struct {
	// Held has an entry from before a secret is made, by its name in Secrets Manager.
	Held map[string]Secret `json:"held,omitempty"`
	// RenewAt is when a certificate is next due, or when another cluster changed a shared secret.
	RenewAt time.Time `json:"renew_at,omitzero"`
	// Access is set if the API server takes client certificates.
	Access *Access `json:"access,omitempty"`
}

// Secret is the version of a secret that the cluster's templates were last given.
type Secret struct {
	Type string `json:"type"`
	// Serial is zero until the secret is known to exist.
	Serial int64     `json:"serial,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

// Access is how to sign in to the API server without reading the channel.
type Access struct {
	// CA and Trust are names in Secrets Manager.
	CA     string   `json:"ca"`
	Trust  []string `json:"trust,omitempty"`
	Port   int      `json:"port,omitempty"`
	User   string   `json:"user"`
	Groups []string `json:"groups,omitempty"`
}

// renewAgainAfter spaces out the runs for a renewal that runs keep leaving undone, as when its phase is ignored.
const renewAgainAfter = time.Hour

// RenewalDue reports whether a provisioned cluster needs a run for the sake of its secrets.
func (s *Cluster) RenewalDue(now time.Time) bool {
	due := func(at time.Time) bool {
		return !at.IsZero() && !now.Before(at) && (s.Applied.Started.Before(at) || now.Sub(s.Applied.At) >= renewAgainAfter)
	}
	if s.Applied == nil {
		return false
	}
	for _, service := range s.Services {
		if due(service.RenewAt) {
			return true
		}
	}
	return due(s.Secrets.RenewAt) || slices.ContainsFunc(slices.Collect(maps.Values(s.Addons.RenewAt)), due)
}
