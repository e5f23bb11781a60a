package cluster

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/suggest"
)

// The providers that Slipway serves. A record may give CLM's names for them instead, so compare with SameProvider.
const (
	ProviderAWS = "aws"
	ProviderEKS = "eks"

	clmPrefix = "zalando-"
)

var (
	plainProviders = []string{ProviderAWS, ProviderEKS}
	clmProviders   = []string{clmPrefix + ProviderAWS, clmPrefix + ProviderEKS}
)

// Providers lists every name of the providers that Slipway serves.
var Providers = slices.Concat(plainProviders, clmProviders)

// CLMProvider is CLM's name for a provider. It goes into all that must not change with a record's spelling.
func CLMProvider(name string) string {
	if slices.Contains(plainProviders, name) {
		return clmPrefix + name
	}
	return name
}

// SameProvider reports whether two names mean one provider.
func SameProvider(a, b string) bool { return CLMProvider(a) == CLMProvider(b) }

// IsEKS reports whether AWS runs the control plane.
func (c *Cluster) IsEKS() bool { return SameProvider(c.Provider, ProviderEKS) }

// Served reports whether Slipway provisions this cluster. A registry may hold those of other providers too.
func (c *Cluster) Served() bool { return slices.Contains(Providers, c.Provider) }

// foreignProvider catches a misspelling, which would leave the cluster unserved without a word.
func (v *validator) foreignProvider(provider string) {
	lower := strings.ToLower(provider)
	// The plain names are too short to go by distance: aks and gke are no typos.
	letters := []byte(lower)
	slices.Sort(letters)
	jumbled := string(letters) == "asw" || string(letters) == "eks"
	_, near := suggest.Nearest(provider, clmProviders)
	switch {
	case provider == "":
		v.add("provider", "is missing: choose %s or %s", ProviderAWS, ProviderEKS)
	case near || jumbled || strings.Contains(lower, ProviderAWS) || strings.Contains(lower, ProviderEKS):
		v.add("provider", "%.64q is not a provider: %s", provider, suggest.Hint(provider, Providers))
	}
}
