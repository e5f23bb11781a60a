package deployment

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/suggest"
)

// Channels says where channels come from. Without sources, they come only from `slipway channel push`.
type Channels struct {
	// Sources are laid over each other in this order.
	Sources []GitSource `json:"sources,omitempty"`
	// WebhookSecret names the secret that GitHub or GitLab shares. Without it there is no webhook.
	WebhookSecret string `json:"webhookSecret,omitempty"`
	// Hosts are the private hosts of remote charts and bases. ECR needs no entry.
	Hosts []Host `json:"hosts,omitempty"`
}

// Host says how to get into an OCI registry, a chart repository or a git server.
type Host struct {
	// Host is a name, with a port if URLs have one.
	Host string `json:"host"`
	// Secret and KnownHosts are as for a GitSource. An entry with KnownHosts is for SSH, and one without for HTTPS.
	Secret     string `json:"secret"`
	KnownHosts string `json:"knownHosts,omitempty"`
}

// ChannelRequestKind is the kind of the table item by which a webhook asks for a channel sync.
const ChannelRequestKind = "channel-request"

// GitSource is one repository.
type GitSource struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Secret names the secret with the credentials: for HTTPS a token or user:password, for SSH a private key.
	Secret string `json:"secret,omitempty"`
	// KnownHosts holds the SSH server's public keys, as lines of a known_hosts file.
	KnownHosts string `json:"knownHosts,omitempty"`
}

// ExternalRegistry is a CLM registry that stays the place where records are written.
type ExternalRegistry struct {
	URL string `json:"url,omitempty"`
	// TokenSecret names the secret with its bearer token.
	TokenSecret   string `json:"tokenSecret,omitempty"`
	WebhookSecret string `json:"webhookSecret,omitempty"`
	// WriteBack is one of the WriteBack constants. Empty means WriteBackAll.
	WriteBack string `json:"writeBack,omitempty"`
}

// What Slipway writes to an external registry.
const (
	WriteBackAll = "all"
	// WriteBackStatus leaves lifecycle_status alone.
	WriteBackStatus = "status"
	WriteBackNone   = "none"
)

var (
	sourceName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	hostName   = regexp.MustCompile(`^[\w.-]+(:\d+)?$`)
	scpAddress = regexp.MustCompile(`^[\w.-]+@[\w.-]+:[^\s]+$`)
)

// Check reports what is wrong with the sources.
func (c Channels) Check() error {
	var problems []error
	seen := map[string]bool{}
	for i, source := range c.Sources {
		bad := func(message string) { problems = append(problems, badSync("channels.sources[%d].%s", i, message)) }
		if !sourceName.MatchString(source.Name) || seen[source.Name] {
			bad("name: give each source its own name, of letters, digits, ., _ and -")
		}
		seen[source.Name] = true
		switch overSSH := strings.HasPrefix(source.URL, "ssh://") || scpAddress.MatchString(source.URL); {
		case overSSH && source.Secret == "":
			bad("secret: name the secret that holds the SSH private key")
		case overSSH && strings.TrimSpace(source.KnownHosts) == "":
			bad("knownHosts: give the server's public keys, as its operator publishes them or ssh-keyscan prints them")
		case !overSSH && !isHTTPS(source.URL):
			bad("url: write https://host/path, ssh://user@host/path or user@host:path, and keep credentials in a secret")
		}
	}
	for i, host := range c.Hosts {
		switch {
		case len(c.Sources) == 0:
			problems = append(problems, badSync("channels.hosts[%d] has no use without channels.sources: a push uses the credentials of whoever pushes", i))
		case !hostName.MatchString(host.Host):
			problems = append(problems, badSync("channels.hosts[%d].host: write a name such as registry.example.org, with no scheme or path", i))
		case host.Secret == "":
			problems = append(problems, badSync("channels.hosts[%d].secret: name the secret that holds the credentials", i))
		}
	}
	if c.WebhookSecret != "" && len(c.Sources) == 0 {
		problems = append(problems, badSync("channels.webhookSecret has no use without channels.sources: add one"))
	}
	return errors.Join(problems...)
}

// Check reports what is wrong with the settings.
func (r ExternalRegistry) Check() error {
	choices := []string{WriteBackAll, WriteBackStatus, WriteBackNone}
	switch {
	case r != ExternalRegistry{} && !isHTTPS(r.URL):
		return badSync("externalRegistry.url: write https://host/path, and keep the token in a secret")
	case r.WriteBack != "" && !slices.Contains(choices, r.WriteBack):
		return badSync("externalRegistry.writeBack: %s", suggest.Hint(r.WriteBack, choices))
	}
	return nil
}

func isHTTPS(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Scheme == "https" && address.Host != "" && address.User == nil
}

func badSync(format string, args ...any) error {
	return fault.Invalid("BadDeployment", format, args...)
}
