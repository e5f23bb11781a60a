package certificate

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// enoughLeft is how long a certificate must still last to be preferred.
const enoughLeft = 7 * 24 * time.Hour

// Candidate is an issued certificate.
type Candidate struct {
	ARN   string
	Leaf  *x509.Certificate
	Chain *x509.CertPool
}

// Choose returns the ARN of the best certificate for host, or "", whatever their order.
// It also says what is wrong with those that have a fitting name and cannot be used.
func Choose(candidates []Candidate, host string, roots *x509.CertPool, now time.Time) (arn string, unusable []string) {
	var usable []Candidate
	for _, candidate := range candidates {
		if matchLength(namesOf(candidate.Leaf), host) == 0 {
			continue
		}
		if err := candidate.verify(host, roots, now); err != nil {
			unusable = append(unusable, fmt.Sprintf("%s %v", candidate.ARN, err))
		} else {
			usable = append(usable, candidate)
		}
	}
	slices.Sort(unusable)
	if len(usable) == 0 {
		return "", unusable
	}
	lasts := func(c Candidate) bool { return c.Leaf.NotAfter.Sub(now) > enoughLeft }
	if slices.ContainsFunc(usable, lasts) {
		usable = slices.DeleteFunc(usable, func(c Candidate) bool { return !lasts(c) })
	}
	return slices.MaxFunc(usable, func(a, b Candidate) int {
		newer, longer := a.Leaf.NotBefore.Compare(b.Leaf.NotBefore), a.Leaf.NotAfter.Compare(b.Leaf.NotAfter)
		if !lasts(a) {
			newer = longer
		}
		specific := cmp.Compare(matchLength(namesOf(a.Leaf), host), matchLength(namesOf(b.Leaf), host))
		return cmp.Or(specific, newer, longer, strings.Compare(b.ARN, a.ARN))
	}).ARN, unusable
}

func (c Candidate) verify(host string, roots *x509.CertPool, now time.Time) error {
	if now.After(c.Leaf.NotAfter) {
		return fmt.Errorf("expired on %s", c.Leaf.NotAfter.UTC().Format(time.DateOnly))
	}
	chains, err := c.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: c.Chain, CurrentTime: now})
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return errors.New("has an untrusted issuer, which --ca-file can add")
	}
	if err != nil {
		return fmt.Errorf("does not verify: %w", err)
	}
	if len(chains[0]) == 1 {
		return errors.New("is self-signed")
	}
	return nil
}

func namesOf(leaf *x509.Certificate) []string {
	return append([]string{leaf.Subject.CommonName}, leaf.DNSNames...)
}

// matchLength is the length of the longest name that covers host, or 0. A wildcard covers one label.
func matchLength(names []string, host string) int {
	_, parent, _ := strings.Cut(host, ".")
	longest := 0
	for _, name := range names {
		if strings.EqualFold(name, host) || strings.EqualFold(name, "*."+parent) {
			longest = max(longest, len(name))
		}
	}
	return longest
}
