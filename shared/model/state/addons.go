package state

import (
	"maps"
	"slices"
	"time"
)

// Addons is what decides when a run must look at add-ons again. All else about them is kept in the cluster.
type Addons struct {
	// Deferred are those that a later step of the run has yet to finish.
	Deferred []string `json:"deferred,omitempty"`
	// RenewAt is when each one's generated certificates are due.
	RenewAt map[string]time.Time `json:"renew_at,omitempty"`
}

// Clone returns a copy that shares nothing.
func (a Addons) Clone() Addons { return Addons{slices.Clone(a.Deferred), maps.Clone(a.RenewAt)} }

// Equal reports whether the two say the same.
func (a Addons) Equal(other Addons) bool {
	return slices.Equal(a.Deferred, other.Deferred) && maps.EqualFunc(a.RenewAt, other.RenewAt, time.Time.Equal)
}

// IsZero leaves it out of a stored item.
func (a Addons) IsZero() bool { return a.Equal(Addons{}) }

// IsDeferred reports whether the add-on is.
func (a Addons) IsDeferred(name string) bool { return slices.Contains(a.Deferred, name) }

// Defer notes whether the add-on is.
func (a *Addons) Defer(name string, deferred bool) {
	if !deferred {
		a.Deferred = slices.DeleteFunc(a.Deferred, func(other string) bool { return other == name })
	} else if !a.IsDeferred(name) {
		a.Deferred = append(a.Deferred, name)
	}
}

// Renew notes when the add-on is due, or with zero that it never is.
func (a *Addons) Renew(name string, at time.Time) {
	if delete(a.RenewAt, name); at.IsZero() {
		return
	}
	if a.RenewAt == nil {
		a.RenewAt = map[string]time.Time{}
	}
	a.RenewAt[name] = at.UTC()
}

// Keep forgets the other add-ons.
func (a *Addons) Keep(stays func(name string) bool) {
	a.Deferred = slices.DeleteFunc(a.Deferred, func(name string) bool { return !stays(name) })
	maps.DeleteFunc(a.RenewAt, func(name string, _ time.Time) bool { return !stays(name) })
}
