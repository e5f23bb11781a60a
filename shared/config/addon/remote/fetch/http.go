package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry/remote/errcode"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/addon/remote"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/secret"
)

const userAgent = "slipway"

// Close drops idle connections.
func (f *Fetcher) Close() {
	if f.connections != nil {
		(&http.Client{Transport: f.connections}).CloseIdleConnections()
	}
}

// transport carries the requests that follow from one reference, whose host is home.
type transport struct {
	next http.RoundTripper
	home *url.URL
	// tokenService lets credentials go to another host. ORAS sends them to the one that a registry names, and drops them on a redirect.
	tokenService bool
}

func (f *Fetcher) transport(home *url.URL) transport {
	f.connect.Do(func() {
		if f.connections == nil {
			f.connections = &http.Transport{
				Proxy:                 http.ProxyFromEnvironment,
				DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
				TLSClientConfig:       &tls.Config{RootCAs: f.Roots, MinVersion: tls.VersionTLS12},
				TLSHandshakeTimeout:   10 * time.Second,
				ResponseHeaderTimeout: time.Minute,
			}
		}
	})
	return transport{home: home, next: &retry.Transport{Base: f.connections, Policy: func() retry.Policy { return retries }}}
}

var retries = &retry.GenericPolicy{Retryable: retry.DefaultPredicate, Backoff: retry.DefaultBackoff, MinWait: 200 * time.Millisecond, MaxWait: 2 * time.Second, MaxRetry: 2}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	// Only a reference to this machine may lead to plain HTTP on it.
	if to := request.URL; !remote.Secure(to) || to.Scheme != "https" && !remote.IsLoopback(t.home.Hostname()) {
		return nil, fault.Invalid(inaccessible, "it leads to %s://%s, and only HTTPS is followed", to.Scheme, to.Host)
	}
	request = request.Clone(request.Context())
	// After a redirect, net/http would pass them on to a subdomain or another port.
	if !t.tokenService && !sameOrigin(request.URL, t.home) {
		request.Header.Del("Authorization")
	}
	request.Header.Del("Referer")
	return t.next.RoundTrip(request)
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(strings.TrimSuffix(a.Host, ":443"), strings.TrimSuffix(b.Host, ":443"))
}

// read downloads a file. It uses the login of home, and only on that host.
func (f *Fetcher) read(ctx context.Context, home, file *url.URL) ([]byte, error) {
	login, err := f.logins().Web(ctx, home)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, file.String(), nil)
	if err != nil {
		return nil, explain(err, login)
	}
	request.Header.Set("User-Agent", userAgent)
	// Otherwise an archive that is served with Content-Encoding would arrive unpacked.
	if !strings.HasSuffix(file.Path, ".yaml") {
		request.Header.Set("Accept-Encoding", "identity")
	}
	if login != (secret.Login{}) {
		request.SetBasicAuth(login.User(), login.Password)
	}
	response, err := (&http.Client{Transport: f.transport(home)}).Do(request)
	if err != nil {
		return nil, explain(err, login)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response.Request.URL, response.StatusCode)
	}
	if response.ContentLength > channel.MaxAddonFileSize {
		return nil, tooLarge()
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, channel.MaxAddonFileSize+1))
	if err != nil {
		return nil, explain(err, login)
	} else if len(content) > channel.MaxAddonFileSize {
		return nil, tooLarge()
	}
	return content, nil
}

func tooLarge() error {
	return fault.Invalid(badRemote, "the download is larger than %d MiB, which is the most for one file", channel.MaxAddonFileSize>>20)
}

func digestOf(content []byte) string { return "sha256:" + blob.Digest(content) }

// verify compares a download with the digest that was promised for it, if one was.
func verify(content []byte, want, promisedBy string) error {
	if got := digestOf(content); want != "" && got != want {
		return fault.Invalid(badRemote, "the download has the digest %s, and %s says %.80s: find out why before you use it", got, promisedBy, fault.Printable(want))
	}
	return nil
}

// refusal tells of an answer by its status alone, as its body may repeat the credentials.
func refusal(from *url.URL, status int) error {
	const answered = "%s answered %d %s"
	switch text := http.StatusText(status); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return denied(answered, from.Host, status, text)
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return fault.Transient(unreachable, answered, from.Host, status, text)
	default:
		return fault.Invalid(badRemote, answered+": check the address, the name and the version", from.Host, status, text)
	}
}

func denied(format string, args ...any) error {
	return fault.Invalid(inaccessible, format+": check the name, and log in with `helm registry login` or `helm repo add`; a sync from git takes its credentials from channels.hosts", args...)
}

// query matches that of a URL. After a redirect it is often a signature.
var query = regexp.MustCompile(`\?[^\s"]+`)

// explain says what to do about an error of the transport, and keeps credentials out of it.
func explain(err error, login secret.Login) error {
	if ours, ok := errors.AsType[*fault.Error](err); ok {
		return ours
	}
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return refusal(answer.URL, answer.StatusCode)
	}
	said := fault.Printable(fault.Shorten(login.Mask(query.ReplaceAllString(err.Error(), "")), 300))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fault.Invalid(inaccessible, "%s: if the host has a private CA, add it with caSecret or --ca-file", said)
	}
	return fault.Transient(unreachable, "%s", said)
}
