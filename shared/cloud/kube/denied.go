package kube

import (
	"errors"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// byAuthorizer tells a want of permission from the other causes of a 403: quotas, admission and terminating namespaces.
var byAuthorizer = regexp.MustCompile(`forbidden: [Uu]ser "[^"]*" (cannot |.*is attempting to grant RBAC permissions)`)

// DeniedIn reports whether the API server's message says that the caller lacks a permission.
func DeniedIn(message string) bool { return byAuthorizer.MatchString(message) }

// IsDenied reports whether AWS or the API server refused for want of permission, and nothing else went wrong.
func IsDenied(err error) bool {
	for link := err; link != nil; link = errors.Unwrap(link) {
		if joined, ok := link.(interface{ Unwrap() []error }); ok {
			return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !IsDenied(err) })
		}
	}
	return fault.IsDenied(err) || fault.ReasonOf(err) == fault.ReasonDenied || apierrors.IsForbidden(err) && DeniedIn(err.Error())
}
