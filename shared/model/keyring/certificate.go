package keyring

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// clockSkew backdates certificates, for machines whose clocks are behind.
const clockSkew = 5 * time.Minute

func (d Declaration) template(now time.Time) *x509.Certificate {
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: d.CommonName, Organization: d.Organizations},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(time.Duration(d.ValidFor)),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true, DNSNames: d.DNSNames,
	}
	if d.Type == CA {
		template.IsCA, template.KeyUsage = true, template.KeyUsage|x509.KeyUsageCertSign|x509.KeyUsageCRLSign
	} else if strings.HasPrefix(d.Algorithm, "rsa") {
		template.KeyUsage |= x509.KeyUsageKeyEncipherment
	}
	for _, address := range d.IPAddresses {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(address))
	}
	if slices.Contains(d.Usages, Server) {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if slices.Contains(d.Usages, Client) {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	return template
}

// certify issues a certificate for the key in own.
func (d Declaration) certify(own, issuer Material, now time.Time) (string, error) {
	key, err := own.signer()
	if err != nil {
		return "", err
	}
	template := d.template(now)
	parent, signer := template, key
	if d.Type == Certificate {
		if parent, err = issuer.certificate(); err == nil {
			signer, err = issuer.signer()
		}
		if err != nil {
			return "", fmt.Errorf("reading the CA: %w", err)
		}
	} else if earlier, err := own.certificate(); err == nil {
		// Under the same name and key, all that the CA has signed stays valid.
		template.RawSubject, template.SubjectKeyId = earlier.RawSubject, earlier.SubjectKeyId
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	return encodePEM("CERTIFICATE", der), err
}

// claims is what a certificate says of its holder, in a form that can be compared.
func claims(c *x509.Certificate) string {
	var addresses []string
	for _, address := range c.IPAddresses {
		addresses = append(addresses, address.String())
	}
	set := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	return fmt.Sprintf("%q %q %q %q %d", c.Subject.CommonName, set(c.Subject.Organization), set(c.DNSNames), set(addresses), c.ExtKeyUsage)
}

// Holder is whom a certificate that is not stored is for: a client, and a server too if it has names or addresses.
type Holder struct {
	Name                  string
	Groups                []string
	DNSNames, IPAddresses []string
}

// Issue has a CA sign a new key.
func (m Material) Issue(holder Holder, validFor time.Duration, now time.Time) (Material, error) {
	d := Declaration{
		Type: Certificate, Algorithm: defaultAlgorithm, ValidFor: Span(validFor), Usages: []string{Client},
		CommonName: holder.Name, Organizations: holder.Groups, DNSNames: holder.DNSNames, IPAddresses: holder.IPAddresses,
	}
	if len(holder.DNSNames)+len(holder.IPAddresses) > 0 {
		d.Usages = append(d.Usages, Server)
	}
	return d.Generate(m, now)
}
