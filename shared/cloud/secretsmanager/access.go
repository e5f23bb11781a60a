package secretsmanager

import (
	"context"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/keyring"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// Pass lets its holder into an API server for a while. It is stored nowhere.
type Pass struct {
	URL string
	// CA, Certificate and PrivateKey are PEM.
	CA, Certificate, PrivateKey []byte
}

// AccessOf is the declared way to the API server, or nil.
func AccessOf(declared keyring.Declarations, clusterID string) *state.Access {
	if declared.Access == nil {
		return nil
	}
	storedAs := func(name string) string {
		ca, _ := declared.Find(name)
		return ca.StoredAs(clusterID)
	}
	access := &state.Access{CA: storedAs(declared.Access.CA), Port: declared.Access.Port, User: declared.Access.User, Groups: declared.Access.Groups}
	for _, name := range declared.Access.Trust {
		access.Trust = append(access.Trust, storedAs(name))
	}
	return access
}

// Pass issues a client certificate.
func (v *Vault) Pass(ctx context.Context, apiServerURL string, access state.Access, validFor time.Duration) (Pass, error) {
	address, err := url.Parse(apiServerURL)
	if err != nil {
		return Pass{}, fault.Invalid("BadRecord", "api_server_url %q is no URL", apiServerURL)
	}
	if access.Port != 0 {
		address.Host = net.JoinHostPort(address.Hostname(), strconv.Itoa(access.Port))
	}
	ca, err := v.Get(ctx, access.CA)
	if err != nil {
		return Pass{}, err
	}
	issued, err := ca.Issue(keyring.Holder{Name: access.User, Groups: access.Groups}, validFor, time.Now())
	if err != nil {
		return Pass{}, fault.Invalid("SecretDamaged", "signing a client certificate with %s: %w", access.CA, err)
	}
	v.conceal(issued)
	roots := []byte(ca.Certificate)
	for _, name := range access.Trust {
		other, err := v.Get(ctx, name)
		if err != nil {
			return Pass{}, err
		}
		roots = append(roots, other.Certificate...)
	}
	return Pass{URL: address.String(), CA: roots, Certificate: []byte(issued.Certificate), PrivateKey: []byte(issued.PrivateKey)}, nil
}
