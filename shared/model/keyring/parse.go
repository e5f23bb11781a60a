package keyring

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/shared/base/suggest"
	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

const (
	mostSecrets = 100
	// mostNames keeps a certificate well inside the 64 KiB that Secrets Manager stores.
	mostNames = 100
	// longestName is X.509's limit on a common name or an organization.
	longestName = 64
)

var (
	// secretName is what a template can write after a dot.
	secretName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,62}$`)
	groupName  = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	hostName   = regexp.MustCompile(`^(?i)(\*\.)?([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)*[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

	commonKeys = []string{"name", "type", "group", "retain"}
	keysByType = map[Type][]string{
		Token:   {"format", "length"},
		Key:     {"length"},
		KeyPair: {"algorithm"},
		CA:      {"algorithm", "common_name", "organizations", "valid_for", "renew_before"},
		Certificate: {
			"algorithm", "signed_by", "common_name", "organizations", "dns_names", "ip_addresses", "usages", "valid_for", "renew_before",
		},
	}
)

// Add reads one source's secrets.yaml into ds. It may refer to the secrets of the files before it.
func (ds *Declarations) Add(name string, content []byte) error {
	file, err := yamlfile.Parse(name, content)
	if err != nil {
		return err
	}
	var read Declarations
	if err := file.Decode(&read).Err(); err != nil || len(file.Documents) == 0 {
		return err
	}
	c := &checker{file: file}
	if len(ds.Secrets)+len(read.Secrets) > mostSecrets {
		c.fail("secrets", "a channel can declare %d secrets: remove some", mostSecrets)
		return c.problems.Err()
	}

	for i := range read.Secrets {
		d := &read.Secrets[i]
		c.path = []any{"secrets", i}
		if _, taken := ds.Find(d.Name); taken {
			c.fail("name", "another secret has this name: rename one")
		}
		c.secret(d, yamlfile.Child(file.Documents[0], c.path...))
		ds.Secrets = append(ds.Secrets, *d)
	}
	for i, d := range read.Secrets {
		if c.path = []any{"secrets", i}; d.Type == Certificate {
			if issuer, ok := c.authority(*ds, "signed_by", d.SignedBy); ok && d.Group != "" && issuer.Group != d.Group {
				c.fail("signed_by", "a shared certificate needs a CA of the same group")
			}
		}
	}
	if c.path = []any{"api_access"}; read.Access != nil {
		c.access(*ds, read.Access)
		ds.Access = read.Access
	}
	slices.SortStableFunc(ds.Secrets, func(a, b Declaration) int { return cmp.Compare(min(len(a.SignedBy), 1), min(len(b.SignedBy), 1)) })
	return c.problems.Err()
}

type checker struct {
	file     *yamlfile.File
	path     []any
	problems yamlfile.Problems
}

func (c *checker) fail(key, format string, args ...any) {
	c.problems = append(c.problems, c.file.ProblemAt(append(slices.Clone(c.path), key), fmt.Sprintf(format, args...)))
}

func (c *checker) choice(key, value string, choices ...string) {
	if !slices.Contains(choices, value) {
		c.fail(key, "write one of %s", strings.Join(choices, ", "))
	}
}

func (c *checker) secret(d *Declaration, written *yaml.Node) {
	if !secretName.MatchString(d.Name) {
		c.fail("name", "write up to 63 lower-case letters, digits and underscores, starting with a letter")
	}
	if d.Group != "" && !groupName.MatchString(d.Group) {
		c.fail("group", "write up to 63 lower-case letters, digits and inner hyphens")
	}
	keys, known := keysByType[d.Type]
	if !known {
		c.fail("type", "write one of token, key, keypair, ca, certificate")
		return
	}
	for key := range yamlfile.Entries(written) {
		if !slices.Contains(commonKeys, key.Value) && !slices.Contains(keys, key.Value) {
			c.fail(key.Value, "a %s has no such setting: it takes %s", d.Type, strings.Join(keys, ", "))
		}
	}
	if d.Type == Token || d.Type == Key {
		c.random(d, yamlfile.Child(written, "length") != nil)
		return
	}
	d.Algorithm = cmp.Or(d.Algorithm, defaultAlgorithm)
	c.choice("algorithm", d.Algorithm, slices.Sorted(maps.Keys(algorithms))...)
	if d.Type != KeyPair {
		c.subject(d)
		c.validity(d)
	}
}

func (c *checker) random(d *Declaration, hasLength bool) {
	if d.Type == Token {
		d.Format = cmp.Or(d.Format, alphanumeric)
		c.choice("format", d.Format, alphanumeric, hexadecimal, bootstrap)
	}
	switch {
	case !hasLength:
		d.Length = 32
	case d.Format == bootstrap:
		c.fail("length", "a bootstrap token has a fixed length: remove it")
	case d.Length < 16 || d.Length > 1024:
		c.fail("length", "write a number from 16 to 1024")
	}
}

func (c *checker) subject(d *Declaration) {
	d.CommonName = cmp.Or(d.CommonName, d.Name)
	if len(d.CommonName) > longestName {
		c.fail("common_name", "write at most %d bytes, and put host names in dns_names", longestName)
	}
	if len(d.Organizations)+len(d.DNSNames)+len(d.IPAddresses) > mostNames {
		c.fail("name", "a certificate can hold %d organizations, names and addresses: split it", mostNames)
		return
	}
	c.organizations("organizations", d.Organizations)
	for i, name := range d.DNSNames {
		if _, err := netip.ParseAddr(name); err == nil {
			c.fail("dns_names", "entry %d is an address: move it to ip_addresses", i+1)
		} else if len(name) > 253 || !hostName.MatchString(name) {
			c.fail("dns_names", "entry %d is no host name: write it as api.example.org or *.example.org, without a scheme or port", i+1)
		}
	}
	for i, text := range d.IPAddresses {
		if address, err := netip.ParseAddr(text); err != nil || address.Zone() != "" {
			c.fail("ip_addresses", "entry %d is no IP address: write it as 10.0.0.1, without a prefix length or port", i+1)
		}
	}
	if d.Type == Certificate && len(d.Usages) == 0 {
		if d.Usages = []string{Server}; len(d.DNSNames)+len(d.IPAddresses) == 0 {
			d.Usages = []string{Client}
		}
	}
	for _, usage := range d.Usages {
		c.choice("usages", usage, Server, Client)
	}
	if slices.Contains(d.Usages, Server) && len(d.DNSNames)+len(d.IPAddresses) == 0 {
		c.fail("usages", "no client accepts a server's certificate without dns_names or ip_addresses: add one")
	}
}

func (c *checker) organizations(key string, names []string) {
	if slices.ContainsFunc(names, func(name string) bool { return name == "" || len(name) > longestName }) {
		c.fail(key, "write 1 to %d bytes in each", longestName)
	}
}

func (c *checker) validity(d *Declaration) {
	if d.Type == CA {
		d.ValidFor = cmp.Or(d.ValidFor, 3650*day)
	}
	d.ValidFor = cmp.Or(d.ValidFor, 365*day)
	d.RenewBefore = cmp.Or(d.RenewBefore, d.ValidFor/3)
	if d.ValidFor < Span(time.Minute) {
		c.fail("valid_for", "write at least 1m")
	} else if d.RenewBefore > d.ValidFor/10*9 {
		c.fail("renew_before", "the certificate would hardly be issued before it is due again: write at most nine tenths of valid_for")
	}
}

func (c *checker) authority(ds Declarations, key, name string) (Declaration, bool) {
	found, _ := ds.Find(name)
	switch authorities := ds.Names(CA); {
	case found.Type == CA:
	case len(authorities) == 0:
		c.fail(key, "declare a secret of type ca, and name it here")
	default:
		c.fail(key, "names no secret of type ca: %s", suggest.Hint(name, authorities))
	}
	return found, found.Type == CA
}

func (c *checker) access(ds Declarations, a *Access) {
	if ds.Access != nil {
		c.fail("ca", "an earlier source has set api_access: remove one")
	}
	c.authority(ds, "ca", a.CA)
	for _, name := range a.Trust {
		c.authority(ds, "trust", name)
	}
	if a.Port < 0 || a.Port > 65535 {
		c.fail("port", "write a number from 1 to 65535")
	}
	if a.User = cmp.Or(a.User, "slipway"); len(a.User) > longestName {
		c.fail("user", "write at most %d bytes", longestName)
	}
	if a.Groups == nil {
		a.Groups = []string{"system:masters"}
	}
	c.organizations("groups", a.Groups)
}
