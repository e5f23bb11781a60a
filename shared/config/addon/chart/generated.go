package chart

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Generated is what a chart's random, certificate and clock functions have returned in one cluster. It is a secret.
type Generated struct {
	Values []Value `json:"values,omitempty"`
	Pins   []Pin   `json:"pins,omitempty"`
	// Hidden names the objects that the chart makes only while lookup does not find them.
	Hidden []string `json:"hidden,omitempty"`
	// RenewAt is when a render will first renew a certificate that is in use. It is zero if there is none.
	RenewAt time.Time `json:"renew_at,omitzero"`
}

// Value is the result of one call.
type Value struct {
	Function string `json:"function"`
	// Arguments is a digest.
	Arguments string `json:"arguments,omitempty"`
	// Call is the file that made the value, and how many such calls it had made before.
	Call string `json:"call"`
	// Places are where the value went. They, rather than Call, tell whose it is once the chart or its values change.
	Places []Place `json:"places,omitempty"`
	// Text is the result, or a certificate.
	Text string `json:"text"`
	// Key is a certificate's key. It does not fit one that was recovered without its own.
	Key string `json:"key,omitempty"`
}

// Place is a field of an object.
type Place struct {
	Field string `json:"field"`
	// After holds digests of the words before the value in that field, the nearest first.
	After []string `json:"after,omitempty"`
}

// Pin fixes the result of a function that cannot be undone, such as a checksum over a value that Helm has not kept.
// It lapses when the function's arguments change.
type Pin struct {
	Call   string `json:"call"`
	Result []byte `json:"result"`
	Secret bool   `json:"secret,omitempty"`
}

// Equal reports whether the two would be stored alike.
func (g Generated) Equal(other Generated) bool {
	mine, _ := json.Marshal(g) // Neither has anything that cannot be encoded.
	theirs, _ := json.Marshal(other)
	return bytes.Equal(mine, theirs)
}

// IsZero reports whether there is nothing to store.
func (g Generated) IsZero() bool { return g.Equal(Generated{}) }

// Secrets returns the texts to mask: passwords and keys, but no certificates, times or numbers.
func (g Generated) Secrets() []string {
	var secrets []string
	for _, value := range g.Values {
		if value.Key != "" {
			secrets = append(secrets, value.Key)
		} else if value.Function != "now" && value.Function != "randInt" {
			secrets = append(secrets, value.Text)
		}
	}
	for _, pin := range g.Pins {
		if pin.Secret {
			secrets = append(secrets, string(pin.Result))
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// String keeps the values out of logs and errors.
func (g Generated) String() string { return fmt.Sprintf("%d generated values", len(g.Values)) }

func digest(parts ...any) string {
	text, _ := json.Marshal(parts) // They are strings, numbers and lists of them.
	return fmt.Sprintf("%x", sha256.Sum256(text))[:32]
}
