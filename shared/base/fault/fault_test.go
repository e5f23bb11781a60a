package fault

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/aws/smithy-go"
)

func TestOnlyWhatPassesByItselfIsTransient(t *testing.T) {
	throttled := fmt.Errorf("describing: %w", &smithy.GenericAPIError{Code: "Throttling"})
	for name, c := range map[string]struct {
		err  error
		want Kind
	}{
		"throttling":               {throttled, KindTransient},
		"a refused connection":     {&url.Error{Err: &net.OpError{Op: "dial", Err: errors.New("refused")}}, KindTransient},
		"expired credentials":      {&smithy.GenericAPIError{Code: "ExpiredToken"}, KindTransient},
		"an untrusted certificate": {&url.Error{Err: &tls.CertificateVerificationError{Err: errors.New("unknown")}}, KindFailed},
		"a denial":                 {&smithy.GenericAPIError{Code: "AccessDenied"}, KindInvalid},
		"a validation error":       {&smithy.GenericAPIError{Code: "ValidationError"}, KindFailed},
		"two throttled pools":      {errors.Join(throttled, throttled), KindTransient},
		"one of them broken":       {fmt.Errorf("pools: %w", errors.Join(throttled, Invalid("Bad", "bad"), throttled)), KindInvalid},
	} {
		if got := Classify(c.err).Kind; got != c.want {
			t.Errorf("%s is %s, want %s", name, got, c.want)
		}
	}
}

func TestShortenedTextKeepsBothEndsAndWholeCharacters(t *testing.T) {
	text := "object: " + strings.Repeat("ü", 500) + " cause"
	for limit := 60; limit < 70; limit++ {
		got := Shorten(text, limit)
		if len(got) > limit || !utf8.ValidString(got) || !strings.HasPrefix(got, "object:") || !strings.HasSuffix(got, "cause") {
			t.Errorf("at %d: %q", limit, got)
		}
	}
}
