// Package fault types errors by what should happen next. A Kind is the error
// name that the workflows' Retry and Catch match, so the names never change.
package fault

import (
	"errors"
	"fmt"
)

// Kind says who can make an error go away.
type Kind string

const (
	// KindTransient passes by itself. The workflow retries the step.
	KindTransient Kind = "Slipway.Transient"
	// KindInvalid needs a corrected record, channel or account.
	KindInvalid Kind = "Slipway.Invalid"
	// KindFailed is an operation that was tried and did not succeed.
	KindFailed Kind = "Slipway.Failed"
	// KindRefused is a request that a safety rule forbids. Nothing was changed.
	KindRefused Kind = "Slipway.Refused"
	// KindLockLost means that another run owns the cluster now.
	KindLockLost Kind = "Slipway.LockLost"
)

// Error is a failure with a Kind, and a CamelCase reason for the cluster's conditions.
type Error struct {
	Kind   Kind
	Reason string
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// New formats its message as fmt.Errorf does.
func New(kind Kind, reason, format string, args ...any) error {
	return &Error{Kind: kind, Reason: reason, Err: fmt.Errorf(format, args...)}
}

// Transient returns an error that is worth retrying as it is.
func Transient(reason, format string, args ...any) error {
	return New(KindTransient, reason, format, args...)
}

// Invalid returns an error in the user's input. Its message should say what to change.
func Invalid(reason, format string, args ...any) error {
	return New(KindInvalid, reason, format, args...)
}

// Failed returns an error for an operation that went wrong or ran out of time.
func Failed(reason, format string, args ...any) error {
	return New(KindFailed, reason, format, args...)
}

// Refused returns an error for a request that a safety rule forbids.
func Refused(reason, format string, args ...any) error {
	return New(KindRefused, reason, format, args...)
}

// ReasonOf returns the reason of the first Error in the chain, or "".
func ReasonOf(err error) string {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed.Reason
	}
	return ""
}
