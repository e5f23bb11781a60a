// Package blob keeps immutable content under its digest: channel snapshots and the pins of runs.
package blob

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// ErrNotFound is returned for a digest that was never stored.
var ErrNotFound = errors.New("not found")

// Store holds content by kind and digest.
type Store interface {
	// Put stores content, if it is not there yet, and returns its Digest.
	Put(ctx context.Context, kind string, content []byte) (digest string, err error)
	// Get returns ErrNotFound for missing content, and an error for content that does not match its digest.
	Get(ctx context.Context, kind, digest string) ([]byte, error)
}

// Digest is the hex SHA-256 of content.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
