package remote

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/addon"
)

// BadReference is the reason of an error in how a remote chart or base is named.
const BadReference = "BadReference"

var (
	exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$`)
	sha256Digest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	chartName    = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)*$`)
	// login matches a password in any URL, and a user in one for HTTP, where that is often a token.
	login = regexp.MustCompile(`(?i)://[^/@]*:[^/@]*@|https?://[^/@]*@`)
)

// ChartRef names one chart exactly.
type ChartRef struct {
	Repository    *url.URL
	Name, Version string
	// Digest is set if the version is written as VERSION@sha256:DIGEST.
	Digest string
}

// ParseChart checks the fields of a chart that is in a repository.
func ParseChart(c addon.Chart) (ChartRef, error) {
	bad := func(format string, args ...any) (ChartRef, error) {
		return ChartRef{}, fault.Invalid(BadReference, format, args...)
	}
	repository, err := url.Parse(strings.TrimRight(c.Repository, "/"))
	version, digest, pinned := strings.Cut(c.Version, "@")
	switch {
	// The URL may hold a password, so it is not repeated.
	case err != nil || repository.Host == "" || repository.Scheme != "oci" && !Secure(repository):
		return bad("chart.repository must be oci://HOST/PATH or https://HOST/PATH")
	case repository.User != nil || repository.RawQuery != "" || repository.Fragment != "":
		return bad("chart.repository must hold no credentials and no query: log in with helm, or name a secret in the deployment's channels.hosts")
	case !chartName.MatchString(c.Name):
		return bad("chart.name is %.100q: write the chart's name in its repository", c.Name)
	case !exactVersion.MatchString(version):
		return bad("chart.version is %.100q: write one exact version such as 1.14.1, since what a range names would change without review", c.Version)
	case pinned && !sha256Digest.MatchString(digest):
		return bad("chart.version is %.100q: after the @, write sha256: and 64 hexadecimal digits", c.Version)
	}
	repository.Host = strings.ToLower(repository.Host)
	return ChartRef{Repository: repository, Name: c.Name, Version: version, Digest: digest}, nil
}

// String is the chart's key in a snapshot.
func (r ChartRef) String() string {
	return strings.TrimSuffix(r.Repository.String()+"/"+r.Name+":"+r.Version+"@"+r.Digest, "@")
}

// CheckBase refuses a reference with credentials in it, since references are stored and shown.
func CheckBase(ref string) error {
	if login.MatchString(ref) {
		return fault.Invalid(BadReference, "the URL of a remote base must hold no credentials: give them to git's credential helper, or name a secret in the deployment's channels.hosts")
	}
	return nil
}

// Secure reports whether a URL is HTTPS, or plain HTTP that stays on this machine.
func Secure(address *url.URL) bool {
	return address.Scheme == "https" || address.Scheme == "http" && IsLoopback(address.Hostname())
}

// IsLoopback reports whether a host, without its port, is this machine.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}
