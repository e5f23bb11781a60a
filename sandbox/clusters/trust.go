package clusters

import (
	"crypto/x509"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/cloud/secretsmanager"
	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/model/keyring"
)

// trusts accepts a client certificate from any CA that was generated for the cluster. No machine boots
// here, so which of them its masters were given cannot be seen.
func (c *Cluster) trusts(f *footprint, client *x509.Certificate) bool {
	signed := func() bool {
		roots := c.authorities.Load()
		if roots == nil {
			return false
		}
		_, err := client.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		return err == nil
	}
	if f.eks != nil {
		return false
	}
	if !signed() {
		c.readAuthorities(f)
	}
	return signed()
}

func (c *Cluster) readAuthorities(f *footprint) {
	secrets := secretsmanager.Vault{Cluster: f.id, Account: c.set.cloud.Config(f.account), Home: c.set.cloud.Config(cloud.Account), Masker: new(secret.Masker)}
	secrets.Account.Region = f.region
	names, _ := secrets.Names(c.life) // What cannot be read is not trusted.
	roots := x509.NewCertPool()
	for _, name := range names {
		if material, err := secrets.Get(c.life, name); err == nil && material.Type == keyring.CA {
			roots.AppendCertsFromPEM([]byte(material.Certificate))
		}
	}
	c.authorities.Store(roots)
}
