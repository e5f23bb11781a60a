// Package keyring describes the secrets that a channel declares, and makes their values. It does no I/O.
package keyring

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Type says what a secret consists of.
type Type string

// The types.
const (
	Token       Type = "token"
	Key         Type = "key"
	KeyPair     Type = "keypair"
	CA          Type = "ca"
	Certificate Type = "certificate"
)

// The forms of a token.
const (
	alphanumeric = "alphanumeric"
	hexadecimal  = "hex"
	bootstrap    = "bootstrap"
)

// The usages of a certificate.
const (
	Server = "server"
	Client = "client"
)

// Declarations are the secrets of a channel, each CA before what it signs.
type Declarations struct {
	Secrets []Declaration `json:"secrets"`
	Access  *Access       `json:"api_access"`
}

// Declaration is one secret, with its defaults filled in.
type Declaration struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Group shares the secret among all clusters that give the same group and name.
	Group string `json:"group"`
	// Retain keeps it when the cluster is decommissioned.
	Retain bool `json:"retain"`

	Format    string `json:"format"`
	Length    int    `json:"length"`
	Algorithm string `json:"algorithm"`

	SignedBy      string   `json:"signed_by"`
	CommonName    string   `json:"common_name"`
	Organizations []string `json:"organizations"`
	DNSNames      []string `json:"dns_names"`
	IPAddresses   []string `json:"ip_addresses"`
	Usages        []string `json:"usages"`
	ValidFor      Span     `json:"valid_for"`
	RenewBefore   Span     `json:"renew_before"`
}

// Access has Slipway sign in to the API server with a client certificate.
type Access struct {
	CA string `json:"ca"`
	// Trust names further CAs that may have signed the server's certificate.
	Trust []string `json:"trust"`
	// Port replaces that of api_server_url, where a load balancer ends TLS on the usual one.
	Port   int      `json:"port"`
	User   string   `json:"user"`
	Groups []string `json:"groups"`
}

// Find returns the declaration of that name.
func (ds Declarations) Find(name string) (Declaration, bool) {
	i := slices.IndexFunc(ds.Secrets, func(d Declaration) bool { return d.Name == name })
	if i < 0 {
		return Declaration{}, false
	}
	return ds.Secrets[i], true
}

// Names lists the secrets of the given types, or all.
func (ds Declarations) Names(types ...Type) []string {
	var names []string
	for _, d := range ds.Secrets {
		if len(types) == 0 || slices.Contains(types, d.Type) {
			names = append(names, d.Name)
		}
	}
	return names
}

// The folders in Secrets Manager.
const (
	ClustersFolder = "slipway/clusters/"
	GroupsFolder   = "slipway/groups/"
)

// Folder starts the names of a cluster's own secrets in Secrets Manager.
func Folder(clusterID string) string {
	return ClustersFolder + strings.ReplaceAll(clusterID, ":", "/") + "/"
}

// StoredAs is the secret's name in Secrets Manager.
func (d Declaration) StoredAs(clusterID string) string {
	if d.Group != "" {
		return GroupsFolder + d.Group + "/" + d.Name
	}
	return Folder(clusterID) + d.Name
}

// Span is a duration that may also be written in days.
type Span time.Duration

const (
	day          = Span(24 * time.Hour)
	shortestSpan = Span(time.Second)
	longestSpan  = 36500 * day
)

// UnmarshalText reads 90d or 12h.
func (s *Span) UnmarshalText(text []byte) error {
	span, err := time.ParseDuration(string(text))
	if count, inDays := strings.CutSuffix(string(text), "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		span = time.Duration(days) * time.Duration(day)
	}
	if err != nil || Span(span) < shortestSpan || Span(span) > longestSpan {
		return errors.New("write a span such as 12h or 90d, of at most 36500d")
	}
	*s = Span(span)
	return nil
}
