package chart

import (
	"cmp"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// certificate is what sprig's functions of these names take and return.
type certificate struct{ Cert, Key string }

type certificateRequest struct {
	function, name string
	ips, hosts     []any
	days           int
	isCA           bool
	issuer         *certificate
	// key is given by the functions whose names end in WithKey.
	key *string
}

func (g *generator) certificateFunctions() map[string]any {
	type request = certificateRequest
	return map[string]any{
		"buildCustomCert": buildCustomCert,
		"genCA": func(name string, days int) (certificate, error) {
			return g.certificate(request{function: "genCA", name: name, days: days, isCA: true})
		},
		"genCAWithKey": func(name string, days int, key string) (certificate, error) {
			return g.certificate(request{function: "genCAWithKey", name: name, days: days, isCA: true, key: &key})
		},
		"genSelfSignedCert": func(name string, ips, hosts []any, days int) (certificate, error) {
			return g.certificate(request{function: "genSelfSignedCert", name: name, ips: ips, hosts: hosts, days: days})
		},
		"genSelfSignedCertWithKey": func(name string, ips, hosts []any, days int, key string) (certificate, error) {
			return g.certificate(request{function: "genSelfSignedCertWithKey", name: name, ips: ips, hosts: hosts, days: days, key: &key})
		},
		"genSignedCert": func(name string, ips, hosts []any, days int, ca certificate) (certificate, error) {
			return g.certificate(request{function: "genSignedCert", name: name, ips: ips, hosts: hosts, days: days, issuer: &ca})
		},
		"genSignedCertWithKey": func(name string, ips, hosts []any, days int, ca certificate, key string) (certificate, error) {
			return g.certificate(request{function: "genSignedCertWithKey", name: name, ips: ips, hosts: hosts, days: days, issuer: &ca, key: &key})
		},
	}
}

func buildCustomCert(encodedCert, encodedKey string) (certificate, error) {
	cert, err := base64.StdEncoding.DecodeString(encodedCert)
	if err != nil || parseCertificate(string(cert)) == nil {
		return certificate{}, spoken("buildCustomCert needs a PEM certificate in base64")
	}
	key, err := base64.StdEncoding.DecodeString(encodedKey)
	if err != nil || parseKey(string(key)) == nil {
		return certificate{}, spoken("buildCustomCert needs a PEM private key in base64")
	}
	return certificate{string(cert), string(key)}, nil
}

func (g *generator) certificate(r certificateRequest) (certificate, error) {
	wanted, err := r.template(g.now)
	if err != nil {
		return certificate{}, err
	}
	arguments := []any{r.name, r.ips, r.hosts, r.days}
	if r.issuer != nil {
		// A CA that is renewed with its key is still the same issuer.
		ca := parseCertificate(r.issuer.Cert)
		if ca == nil {
			return certificate{}, spoken(r.function + " needs a CA from genCA or buildCustomCert")
		}
		arguments = append(arguments, ca.RawSubject, ca.RawSubjectPublicKeyInfo)
	}
	c, err := g.begin(r.function, arguments...)
	if err != nil {
		return certificate{}, err
	}
	c.certificate, c.accepts = true, func(text string) bool { return covers(parseCertificate(text), wanted) }
	c.reissue = func() error { return g.issue(c, r, wanted) }
	if r.issuer != nil {
		c.issuer = r.issuer.Cert
		if i := slices.IndexFunc(g.calls, func(other *call) bool { return other.entry.Text == c.issuer }); i >= 0 {
			c.issuerCall = g.calls[i]
		}
	}
	if err := g.refresh(c, r.key); err != nil {
		return certificate{}, err
	}
	g.trackResult(c, c.entry.Text, c.issuer)
	if r.key == nil {
		g.track(&form{text: distinctive(c.entry.Key), call: c, isKey: true, isPEM: true})
	}
	return certificate{c.entry.Text, c.entry.Key}, nil
}

// refresh issues a certificate that is new, due, or for another key than the one given.
func (g *generator) refresh(c *call, key *string) error {
	e := c.entry
	switch {
	case g.isNew(e):
		g.record(e)
	case key != nil && *key != e.Key && !isPair(e.Text, *key), parseCertificate(e.Text) == nil:
	case !g.adopting && !e.issued && isDue(e.Text, g.now):
	default:
		if key != nil {
			e.Key = *key
		}
		return nil
	}
	return c.reissue()
}

func (r certificateRequest) template(now time.Time) (*x509.Certificate, error) {
	wanted := &x509.Certificate{
		Subject: pkix.Name{CommonName: r.name}, NotBefore: now, NotAfter: now.AddDate(0, 0, r.days),
		KeyUsage:    x509.KeyUsageKeyEncipherment | x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:        r.isCA, BasicConstraintsValid: true,
	}
	if r.isCA {
		wanted.KeyUsage |= x509.KeyUsageCertSign
	}
	for i, item := range r.ips {
		text, _ := item.(string)
		if wanted.IPAddresses = append(wanted.IPAddresses, net.ParseIP(text)); wanted.IPAddresses[i] == nil {
			return nil, spoken(fmt.Sprintf("%s: item %d of the addresses is not an IP address", r.function, i+1))
		}
	}
	for i, item := range r.hosts {
		text, ok := item.(string)
		if !ok {
			return nil, spoken(fmt.Sprintf("%s: item %d of the host names is not text", r.function, i+1))
		}
		wanted.DNSNames = append(wanted.DNSNames, text)
	}
	return wanted, nil
}

// issue renews so that clients go on trusting a server that has not loaded its new certificate yet.
// A CA keeps its key if that is known. Any other root is followed by the certificate that it replaces.
func (g *generator) issue(c *call, r certificateRequest, wanted *x509.Certificate) error {
	e, old := c.entry, parseCertificate(c.entry.Text)
	keyText, err := g.keyFor(e, r)
	if err != nil {
		return err
	}
	key := parseKey(keyText)
	if key == nil {
		return spoken(r.function + " needs an RSA, ECDSA or Ed25519 private key in PEM")
	}
	keepsKey := isPair(e.Text, keyText)
	if keepsKey {
		wanted.SubjectKeyId = old.SubjectKeyId
	}
	if g.standIns {
		wanted.SerialNumber = big.NewInt(1)
	}
	parent, signer := wanted, key
	if r.issuer != nil {
		if parent, signer = parseCertificate(r.issuer.Cert), parseKey(r.issuer.Key); signer == nil {
			return spoken(r.function + " needs a CA with an RSA, ECDSA or Ed25519 key")
		}
		if c.issuerCall != nil {
			parent.PublicKey = nil // A recovered CA may lack its key. The signature is then wrong, and mend replaces the CA.
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, wanted, parent, key.Public(), signer)
	if err != nil {
		return err
	}
	e.Text, e.Key, e.issued = encodePEM("CERTIFICATE", der), keyText, true
	if old != nil {
		g.changes++
		// A certificate that is shown with its key is served as a chain, in which one for another key has no place.
		if r.issuer == nil && old.NotAfter.After(g.now) && (r.isCA && !keepsKey && !c.keyShown || !r.isCA && keepsKey) {
			e.Text += encodePEM("CERTIFICATE", old.Raw)
		}
	}
	return nil
}

func (g *generator) keyFor(e *entry, r certificateRequest) (string, error) {
	switch {
	case r.key != nil:
		return *r.key, nil
	case r.issuer == nil && isPair(e.Text, e.Key):
		return e.Key, nil
	}
	return g.slowly(1, func() (string, error) {
		if g.standIns {
			return standInKey(), nil
		}
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			return "", err
		}
		return encodePEM(keyutil.RSAPrivateKeyBlockType, x509.MarshalPKCS1PrivateKey(key)), nil
	})
}

// mend reissues the first certificate that does not go with a key or a CA that the objects show.
func (g *generator) mend() (mended bool, err error) {
	for _, c := range g.calls {
		if !c.certificate || len(c.shown) == 0 {
			continue
		}
		if c.keyShown && !isPair(c.entry.Text, c.entry.Key) {
			return true, c.reissue()
		}
		if ca := c.issuerCall; c.issuer != "" && (ca == nil || len(ca.shown) > 0) && !isSignedBy(c.entry.Text, c.issuer) {
			if ca != nil && !isPair(ca.entry.Text, ca.entry.Key) {
				c = ca
			}
			return true, c.reissue()
		}
	}
	return false, nil
}

var standInKey = sync.OnceValue(func() string {
	der, _ := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))) // It knows this type.
	return encodePEM(keyutil.PrivateKeyBlockType, der)
})

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// parseCertificate returns the first certificate, or nil.
func parseCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	parsed, _ := x509.ParseCertificate(cmp.Or(block, &pem.Block{}).Bytes)
	return parsed
}

func parseKey(text string) crypto.Signer {
	key, _ := keyutil.ParsePrivateKeyPEM([]byte(text))
	signer, _ := key.(crypto.Signer)
	return signer
}

func isPair(certText, keyText string) bool {
	cert := parseCertificate(certText)
	if cert == nil {
		return false
	}
	key := parseKey(keyText)
	return key != nil && key.Public().(interface{ Equal(crypto.PublicKey) bool }).Equal(cert.PublicKey)
}

func isSignedBy(certText, caText string) bool {
	cert := parseCertificate(certText)
	return parseCertificate(caText).CheckSignature(cert.SignatureAlgorithm, cert.RawTBSCertificate, cert.Signature) == nil
}

func covers(live, wanted *x509.Certificate) bool {
	return live != nil && live.IsCA == wanted.IsCA && live.Subject.CommonName == wanted.Subject.CommonName &&
		!slices.ContainsFunc(wanted.DNSNames, func(host string) bool { return !slices.Contains(live.DNSNames, host) }) &&
		!slices.ContainsFunc(wanted.IPAddresses, func(ip net.IP) bool { return !slices.ContainsFunc(live.IPAddresses, ip.Equal) })
}

// renewalTime is when two thirds of a certificate's life have passed. It is zero for one that has no life.
func renewalTime(text string) time.Time {
	cert := parseCertificate(text)
	if cert == nil || !cert.NotAfter.After(cert.NotBefore) {
		return time.Time{}
	}
	return cert.NotAfter.Add(-cert.NotAfter.Sub(cert.NotBefore) / 3).UTC()
}

func isDue(text string, now time.Time) bool {
	at := renewalTime(text)
	return !at.IsZero() && !now.Before(at)
}
