package certificate

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"
)

const host = "kube-1.teams.example.org"

var now = time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)

type issuer struct {
	certificate *x509.Certificate
	key         ed25519.PrivateKey
}

// issue signs a certificate that is valid between two days, counted from now. The zero issuer self-signs.
func (i issuer) issue(t *testing.T, name string, from, to int) issuer {
	t.Helper()
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: now.AddDate(0, 0, from), NotAfter: now.AddDate(0, 0, to)}
	if template.Subject.CommonName = name; strings.Contains(name, ".") {
		template.DNSNames = []string{name}
	} else {
		template.IsCA, template.BasicConstraintsValid = true, true
	}
	if i.key == nil {
		i = issuer{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, i.certificate, public, i.key)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return issuer{certificate, key}
}

func TestChoice(t *testing.T) {
	root := issuer{}.issue(t, "root", -999, 999)
	middle := root.issue(t, "middle", -999, 999)
	selfSigned := issuer{}.issue(t, host, -1, 90).certificate
	roots, chain := x509.NewCertPool(), x509.NewCertPool()
	roots.AddCert(root.certificate)
	roots.AddCert(selfSigned)
	chain.AddCert(middle.certificate)
	cert := func(arn, name string, from, to int) Candidate {
		return Candidate{arn, middle.issue(t, name, from, to).certificate, chain}
	}
	const wildcard = "*.teams.example.org"

	for name, test := range map[string]struct {
		candidates     []Candidate
		want, unusable string
	}{
		"the longest name wins":              {[]Candidate{cert("a", wildcard, -1, 90), cert("b", host, -9, 30)}, "b", ""},
		"unless it ends within a week":       {[]Candidate{cert("a", wildcard, -1, 90), cert("b", host, -9, 6)}, "a", ""},
		"then the newest":                    {[]Candidate{cert("a", host, -9, 90), cert("b", host, -1, 30)}, "b", ""},
		"then the one that lasts longer":     {[]Candidate{cert("a", host, -1, 30), cert("b", host, -1, 90)}, "b", ""},
		"then the smallest ARN":              {[]Candidate{cert("a", host, -1, 30), cert("b", host, -1, 30)}, "a", ""},
		"of two that end soon, the later":    {[]Candidate{cert("a", host, -9, 5), cert("b", host, -1, 2)}, "a", ""},
		"a wildcard covers one label":        {[]Candidate{cert("a", "*.example.org", -1, 90)}, "", ""},
		"an expired one is named":            {[]Candidate{cert("a", host, -9, -1)}, "", "a expired on 2026-05-31"},
		"one that is not yet valid is named": {[]Candidate{cert("a", host, 1, 90)}, "", "a does not verify"},
		"an untrusted one points to the CA":  {[]Candidate{{"a", cert("", host, -1, 90).Leaf, nil}}, "", "--ca-file"},
		"a self-signed one never qualifies":  {[]Candidate{{"a", selfSigned, nil}}, "", "a is self-signed"},
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 {
				got, unusable := Choose(test.candidates, host, roots, now)
				if why := strings.Join(unusable, ""); got != test.want || !strings.Contains(why, test.unusable) || (why == "") != (test.unusable == "") {
					t.Errorf("got %q and %q", got, unusable)
				}
				slices.Reverse(test.candidates)
			}
		})
	}
}
