package state

import "time"

// Service is the last success of a service on a pool.
type Service struct {
	Hashes ServiceHashes `json:"hashes,omitzero"`
	// Version is the cluster's version that the hashes were deployed with.
	Version string    `json:"version,omitempty"`
	At      time.Time `json:"at,omitzero"`
	// Request is the serial number of the last request that named it, or ran it in part.
	Request int64 `json:"request,omitempty"`
	// RenewAt is when the certificates that its nodes were given are due.
	RenewAt time.Time `json:"renew_at,omitzero"`
}

// ServiceHashes cover all that makes a service run again. They are keyed, so they give no secret away.
type ServiceHashes struct {
	Job string `json:"job"`
	// Mounts covers its ConfigMaps and Secrets.
	Mounts  string `json:"mounts"`
	Pool    string `json:"pool"`
	Members string `json:"members"`
}
