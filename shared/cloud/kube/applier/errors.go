package applier

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

const longestDetail = 600

var (
	// The server has no error code for an immutable field, and many ways to say it.
	immutablePhrase = regexp.MustCompile(`(?i)\bimmutable\b|may not change|cannot change|(cannot|can't|may not) be (changed|updated|modified)|updates to .* are forbidden`)
	// quotedValue is the offending value at the start of a cause.
	quotedValue = regexp.MustCompile(`^Invalid value: ("(\\.|[^"\\])*"|.*[}\]]): `)
	// typedValue is how a value of the wrong type is quoted.
	typedValue = regexp.MustCompile(`, got &?[\w.]*\{.*`)
	// schemaMismatch comes as an internal error, although the file is at fault.
	schemaMismatch = regexp.MustCompile(`failed to create typed patch object \([^)]*\): |failed to create manager for existing fields: `)
	droppedVersion = regexp.MustCompile(`convert CR (to|from) an invalid group/version`)
	// quotaOfCounts is the refusal of one more object, whatever its size.
	quotaOfCounts  = regexp.MustCompile(`exceeded quota: [^,]+, requested: ((count/[^=]+|configmaps|secrets|pods|services(\.loadbalancers)?|persistentvolumeclaims)=1,)+ used`)
	passingRefusal = regexp.MustCompile(`error looking up service account|status unknown for quota|not yet ready to handle request|no PriorityClass with name`)
)

func causesOf(err error) []metav1.StatusCause {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return nil
	}
	return status.ErrStatus.Details.Causes
}

// immutableFields names the fields of an error that is about immutability and nothing else.
func immutableFields(err error) []string {
	var fields []string
	for _, cause := range causesOf(err) {
		if !immutablePhrase.MatchString(quotedValue.ReplaceAllString(cause.Message, "")) {
			return nil
		}
		if !slices.Contains(fields, cause.Field) {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

// mayPass says whether the same request could succeed later.
func mayPass(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !ok:
		return true
	case schemaMismatch.MatchString(status.ErrStatus.Message):
		return false
	case apierrors.IsUnauthorized(err):
		return true // The token was rotated under this pass, or EKS could not check it.
	case apierrors.IsForbidden(err):
		return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || passingRefusal.MatchString(status.ErrStatus.Message)
	}
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err) || apierrors.IsResourceExpired(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsServiceUnavailable(err) ||
		status.ErrStatus.Reason == metav1.StatusReasonInternalError || strings.HasPrefix(status.ErrStatus.Message, "etcdserver: ")
}

// explain makes a server's error about an item fit to show.
func (p *pass) explain(err error, it *item) string {
	text := typedValue.ReplaceAllString(schemaMismatch.ReplaceAllString(err.Error(), ""), "")
	for _, cause := range causesOf(err) {
		// The server dumps whole structures, pod templates with their environment among them.
		if dump := quotedValue.FindStringSubmatch(cause.Message); dump != nil && !strings.HasPrefix(dump[1], `"`) {
			text = strings.ReplaceAll(text, dump[0], "Invalid value: ")
		}
	}
	if it.groupKind() == secretKind {
		for _, value := range secretValues(it.fields()) {
			text = strings.ReplaceAll(text, value, "***")
		}
	}
	return p.sanitize(text)
}

// secretValues lists a Secret's values in the forms in which a server or webhook may quote them, longest first.
func secretValues(secret map[string]any) []string {
	var values []string
	for _, key := range []string{"data", "stringData"} {
		for _, value := range childMap(secret, key) {
			text := fmt.Sprint(value)
			decoded, _ := base64.StdEncoding.DecodeString(text)
			for _, form := range []string{text, string(decoded), base64.StdEncoding.EncodeToString([]byte(text))} {
				quoted := strconv.Quote(form)
				values = append(values, form, quoted[1:len(quoted)-1])
			}
		}
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	// Hiding a value of a letter or two would only garble the message, and so give it away.
	return filter(values, func(value string) bool { return len(value) > 2 })
}

// sanitize masks before it shortens, since half a secret would no longer be recognised.
func (p *pass) sanitize(text string) string {
	return fault.Shorten(fault.Printable(strings.Join(strings.Fields(p.options.Mask(text)), " ")), longestDetail)
}
