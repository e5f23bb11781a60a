package keyring_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway-dev/slipway/shared/model/keyring"
)

const day = 24 * time.Hour

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// declare parses a CA and one more secret, named x.
func declare(t *testing.T, settings string) (ca, x keyring.Declaration) {
	t.Helper()
	var declared keyring.Declarations
	if err := declared.Add("secrets.yaml", []byte("secrets:\n- {name: x, "+settings+"}\n- {name: ca, type: ca, group: mesh}")); err != nil {
		t.Fatal(err)
	}
	ca, _ = declared.Find("ca")
	x, _ = declared.Find("x")
	return ca, x
}

func certificate(m keyring.Material) *x509.Certificate {
	block, _ := pem.Decode([]byte(m.Certificate))
	return must(x509.ParseCertificate(block.Bytes))
}

func verify(leaf, ca keyring.Material, host string, at time.Time) error {
	roots := x509.NewCertPool()
	roots.AddCert(certificate(ca))
	_, err := certificate(leaf).Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: at})
	return err
}

func TestMistakesAreReportedWithTheirLine(t *testing.T) {
	for entry, want := range map[string]string{
		"{name: Admin-Token, type: token}":                                          "lower-case letters",
		"{name: ca, type: token}":                                                   "another secret has this name",
		"{name: x}":                                                                 "write one of token",
		"{name: x, type: token, lenght: 20}":                                        `"length"`,
		"{name: x, type: token, length: 0}":                                         "from 16 to 1024",
		"{name: x, type: token, format: bootstrap, length: 20}":                     "fixed length",
		"{name: x, type: key, algorithm: rsa-2048}":                                 "a key has no such setting",
		"{name: x, type: keypair, algorithm: rsa-1024}":                             "write one of ecdsa-p256",
		"{name: x, type: key, group: a/b}":                                          "inner hyphens",
		"{name: x, type: certificate, signed_by: cb}":                               "names no secret of type ca",
		"{name: x, type: certificate, signed_by: ca, group: g}":                     "a CA of the same group",
		"{name: x, type: certificate, signed_by: ca, dns_names: ['https://a.org']}": "no host name",
		"{name: x, type: certificate, signed_by: ca, dns_names: [10.0.0.1]}":        "move it to ip_addresses",
		"{name: x, type: certificate, signed_by: ca, ip_addresses: [10.0.0.0/8]}":   "no IP address",
		"{name: x, type: certificate, signed_by: ca, usages: [server]}":             "without dns_names",
		"{name: x, type: certificate, signed_by: ca, valid_for: 1y}":                "such as 12h or 90d",
		"{name: x, type: certificate, signed_by: ca, renew_before: 365d}":           "nine tenths",
	} {
		err := new(keyring.Declarations).Add("secrets.yaml", []byte("secrets:\n- {name: ca, type: ca}\n- "+entry))
		if err == nil || !strings.HasPrefix(err.Error(), "secrets.yaml:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want line 3 and %q", entry, err, want)
		}
	}
}

func TestTokensAndKeysHaveTheDeclaredForm(t *testing.T) {
	for settings, form := range map[string]string{
		"type: token":                          `^[0-9a-zA-Z]{32}$`,
		"type: token, format: hex, length: 40": `^[0-9a-f]{40}$`,
		"type: token, format: bootstrap":       `^[0-9a-z]{6}\.[0-9a-z]{16}$`,
		"type: key, length: 48":                `^[0-9a-zA-Z+/]{64}$`,
	} {
		_, d := declare(t, settings)
		one, other := must(d.Generate(keyring.Material{}, time.Now())), must(d.Generate(keyring.Material{}, time.Now()))
		for _, m := range []keyring.Material{one, must(d.StandIn())} {
			if !regexp.MustCompile(form).MatchString(m.Value) || m.Value == other.Value {
				t.Errorf("%s gave %q and %q", settings, m.Value, other.Value)
			}
		}
		if _, err := base64.StdEncoding.DecodeString(one.Value); d.Type == keyring.Key && err != nil {
			t.Error(err)
		}
	}
}

func TestEveryAlgorithmGivesAWorkingCertificateAndAConstantStandIn(t *testing.T) {
	for _, algorithm := range []string{"ecdsa-p256", "ecdsa-p384", "rsa-2048", "ed25519"} {
		caDeclared, d := declare(t, "type: certificate, signed_by: ca, dns_names: ['*.example.org'], ip_addresses: [10.5.0.1], algorithm: "+algorithm)
		ca := must(caDeclared.Generate(keyring.Material{}, time.Now()))
		leaf := must(d.Generate(ca, time.Now()))
		for _, host := range []string{"api.example.org", "10.5.0.1"} {
			if err := verify(leaf, ca, host, time.Now()); err != nil {
				t.Errorf("%s: %v", algorithm, err)
			}
		}
		standIn := must(d.StandIn())
		if standIn != must(d.StandIn()) {
			t.Errorf("%s: the stand-in changes", algorithm)
		}
		for _, m := range []keyring.Material{leaf, standIn} {
			must(tls.X509KeyPair([]byte(m.Certificate), []byte(m.PrivateKey)))
			must(ssh.ParsePrivateKey(must(m.SSHPrivateKey())))
			if err := m.Check(); err != nil {
				t.Errorf("%s: %v", algorithm, err)
			}
		}
	}
}

func TestOnlyCertificatesChangeByThemselves(t *testing.T) {
	const server = "type: certificate, signed_by: ca, valid_for: 90d, dns_names: "
	start := time.Now()
	for name, c := range map[string]struct {
		was, is, request string
		after            time.Duration
		otherCA          bool
		want             keyring.Action
		warns            bool
	}{
		"a young certificate stays":               {was: server + "[a, b]", is: server + "[b, a]", after: 59 * day, want: keyring.Keep},
		"its last third brings a renewal":         {was: server + "[a]", is: server + "[a]", after: 60 * day, want: keyring.Renew},
		"a new name brings a renewal":             {was: server + "[a]", is: server + "[a, b]", want: keyring.Renew},
		"a new CA brings a renewal":               {was: server + "[a]", is: server + "[a]", otherCA: true, want: keyring.Renew},
		"members do not fight over a shared one":  {was: server + "[a], group: mesh", is: server + "[b], group: mesh", want: keyring.Keep, warns: true},
		"a new algorithm only warns":              {was: "type: keypair", is: "type: keypair, algorithm: ed25519", want: keyring.Keep, warns: true},
		"a new length only warns":                 {was: "type: token", is: "type: token, length: 64", after: 9999 * day, want: keyring.Keep, warns: true},
		"a request rotates a token":               {was: "type: token", is: "type: token", request: "one", want: keyring.Rotate},
		"a request rotates a certificate's key":   {was: server + "[a]", is: server + "[a]", request: "one", want: keyring.Rotate},
		"a CA is extended before it ends":         {was: "type: ca", is: "type: ca", after: 3000 * day, want: keyring.Renew},
		"a CA keeps its name, which others go by": {was: "type: ca", is: "type: ca, common_name: new", want: keyring.Keep, warns: true},
	} {
		t.Run(name, func(t *testing.T) {
			caDeclared, was := declare(t, c.was)
			_, is := declare(t, c.is)
			ca, now := must(caDeclared.Generate(keyring.Material{}, start)), start.Add(c.after)
			stored := must(was.Generate(ca, start))
			if c.otherCA {
				ca = must(caDeclared.Generate(keyring.Material{}, start))
			}
			decision := must(is.Decide(&stored, ca, c.request, now))
			if decision.Action != c.want || (decision.Warning != "") != c.warns {
				t.Fatalf("got %+v, want %s", decision, c.want)
			}
			next := must(is.Carry(decision.Action, &stored, ca, c.request, now))
			if keeps := next.PrivateKey == stored.PrivateKey && next.Value == stored.Value; keeps == (c.want == keyring.Rotate) {
				t.Errorf("after %s, the key or value is kept: %t", c.want, keeps)
			}
			if again := must(is.Decide(&next, ca, c.request, now)); again.Action != keyring.Keep {
				t.Errorf("a repeat would %s", again.Action)
			}
		})
	}
}

func TestOldAndRenewedCAsAcceptEachOthersCertificates(t *testing.T) {
	caDeclared, d := declare(t, "type: certificate, signed_by: ca, dns_names: [a]")
	now := time.Now()
	old := must(caDeclared.Generate(keyring.Material{}, now))
	caDeclared.CommonName = "renamed"
	renewed := must(caDeclared.Carry(keyring.Renew, &old, keyring.Material{}, "", now))
	for _, pair := range [][2]keyring.Material{{old, renewed}, {renewed, old}} {
		if err := verify(must(d.Generate(pair[0], now)), pair[1], "a", now); err != nil {
			t.Error(err)
		}
	}
}

func TestWhatWouldCutClientsOffIsRefused(t *testing.T) {
	ca, token := declare(t, "type: token")
	stored := must(ca.Generate(keyring.Material{}, time.Now()))
	if _, err := ca.Decide(&stored, keyring.Material{}, "one", time.Now()); err == nil {
		t.Error("a CA would be rotated")
	}
	if _, err := token.Decide(&stored, keyring.Material{}, "", time.Now()); err == nil {
		t.Error("a CA would become a token")
	}
}
