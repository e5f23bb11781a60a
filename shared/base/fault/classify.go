package fault

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
)

// Classify types any error. Of several joined errors, one that a person must fix outweighs a transient one.
func Classify(err error) *Error {
	kind, reason := classify(err)
	return &Error{Kind: kind, Reason: reason, Err: err}
}

// IsTransient reports whether err is likely to pass by itself.
func IsTransient(err error) bool { return err != nil && Classify(err).Kind == KindTransient }

// ReasonDenied is the reason of an error that is only for want of permission.
const ReasonDenied = "AccessDenied"

// IsDenied reports whether AWS refused a call for want of permission.
func IsDenied(err error) bool {
	return HasCode(err, "AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "AuthorizationError", "Forbidden")
}

func classify(err error) (Kind, string) {
	for link := err; link != nil; link = errors.Unwrap(link) {
		switch link := link.(type) { //nolint:errorlint // This walks the chain itself, to stop at a join.
		case *Error:
			return link.Kind, link.Reason
		case interface{ Unwrap() []error }:
			return weightiest(link.Unwrap())
		}
	}
	switch {
	case IsDenied(err):
		return KindInvalid, ReasonDenied
	case isPassing(err):
		return KindTransient, "Unavailable"
	default:
		return KindFailed, "Error"
	}
}

func weightiest(errs []error) (kind Kind, reason string) {
	for _, err := range errs {
		if kind, reason = classify(err); kind != KindTransient {
			break
		}
	}
	return kind, reason
}

func isPassing(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	_, network := errors.AsType[net.Error](err)
	var reply interface{ HTTPStatusCode() int }
	return network ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.ErrUnexpectedEOF) ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) == aws.TrueTernary ||
		HasCode(err, "ExpiredToken", "ExpiredTokenException", "RequestExpired") ||
		errors.As(err, &reply) && reply.HTTPStatusCode() == http.StatusTooManyRequests
}

// CodeOf returns the error code with which AWS refused a call, or "".
func CodeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// HasCode reports whether AWS refused a call with one of the codes.
func HasCode(err error, codes ...string) bool { return slices.Contains(codes, CodeOf(err)) }
