package gitsource

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/secret"
)

const connectTimeout = time.Minute

// Remote is a repository, and how to get into it.
type Remote struct {
	// URL is https, ssh or user@host:path. A local path needs the git program.
	URL string
	// Credentials are, for HTTPS, a token, user:password, or JSON with "username" and "password".
	// For SSH they are a private key without a passphrase; without one the SSH agent is asked.
	Credentials string
	// KnownHosts holds lines of a known_hosts file. Without it, the user's and the system's files are read.
	KnownHosts string
	// Roots are the certificates that HTTPS trusts. Nil means the system's.
	Roots *x509.CertPool
	// Transport, if set, carries HTTPS, and Roots is not used.
	Transport http.RoundTripper
	// Workdir is an existing folder for downloads while they are read. Empty means the temporary folder.
	Workdir string
}

// IsSSH reports whether a repository's URL is reached over SSH.
func IsSSH(url string) bool {
	endpoint, err := transport.NewEndpoint(url)
	return err == nil && endpoint.Protocol == "ssh"
}

type server struct {
	endpoint  *transport.Endpoint
	transport transport.Transport
	auth      transport.AuthMethod
	login     secret.Login
	close     func()
}

func newServer(remote Remote, scratch string) (*server, error) {
	endpoint, err := transport.NewEndpoint(remote.URL)
	if err != nil {
		return nil, fault.Invalid(badSource, "the URL is not valid: write https://host/path, ssh://user@host/path or user@host:path")
	}
	s := &server{endpoint: endpoint, close: func() {}}
	switch endpoint.Protocol {
	case "https", "http":
		return s, s.useHTTP(remote)
	case "ssh":
		return s, s.useSSH(remote, scratch)
	}
	if s.transport, err = client.NewClient(endpoint); err != nil {
		return nil, fault.Invalid(badSource, "%w: use https or ssh", err)
	}
	return s, nil
}

func (s *server) useHTTP(remote Remote) error {
	connections := &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: &tls.Config{RootCAs: remote.Roots, MinVersion: tls.VersionTLS12},
	}
	s.transport, s.close = githttp.NewClient(&http.Client{Transport: cmp.Or[http.RoundTripper](remote.Transport, connections)}), connections.CloseIdleConnections

	// Credentials are taken out of the URL, which errors repeat.
	inURL := secret.Login{Username: s.endpoint.User, Password: s.endpoint.Password}
	s.endpoint.User, s.endpoint.Password = "", ""
	login, err := secret.ParseLogin(remote.Credentials)
	if err != nil {
		return fault.Invalid(badSource, "%w", err)
	}
	s.login = secret.Login{Username: cmp.Or(login.Username, inURL.Username), Password: cmp.Or(login.Password, inURL.Password)}
	if s.login != (secret.Login{}) {
		s.auth = &githttp.BasicAuth{Username: s.login.User(), Password: s.login.Password}
	}
	return nil
}

// keyAuth leaves the host key callback nil without KnownHosts. go-git then checks against the known_hosts files.
type keyAuth struct{ config ssh.ClientConfig }

func (keyAuth) Name() string   { return gitssh.PublicKeysName }
func (keyAuth) String() string { return gitssh.PublicKeysName }

func (a keyAuth) ClientConfig() (*ssh.ClientConfig, error) { return &a.config, nil }

func (s *server) useSSH(remote Remote, scratch string) error {
	s.transport, s.endpoint.Password = gitssh.DefaultClient, ""
	config := ssh.ClientConfig{User: cmp.Or(s.endpoint.User, "git"), Timeout: connectTimeout}
	if remote.Credentials == "" {
		agent, err := gitssh.NewSSHAgentAuth(config.User)
		if err != nil {
			return fault.Invalid(badSource, "SSH needs a key: give --ssh-private-key-path, or start an SSH agent")
		}
		config.Auth = []ssh.AuthMethod{ssh.PublicKeysCallback(agent.Callback)}
	} else {
		key, err := ssh.ParsePrivateKey([]byte(strings.TrimSpace(remote.Credentials)))
		if err != nil {
			return fault.Invalid(badSource, "reading the SSH private key: %w; it must be the whole key file, with its line breaks and no passphrase", err)
		}
		config.Auth = []ssh.AuthMethod{ssh.PublicKeys(key)}
	}
	if remote.KnownHosts != "" {
		path := filepath.Join(scratch, "known_hosts")
		if err := os.WriteFile(path, []byte(remote.KnownHosts), 0o600); err != nil {
			return err
		}
		known, err := gitssh.NewKnownHostsDb(path)
		if err != nil {
			return fault.Invalid(badSource, "reading knownHosts: %s", strings.ReplaceAll(err.Error(), path+":", "line "))
		}
		// Without the algorithms, a server with several keys may show one that is not listed.
		address := net.JoinHostPort(s.endpoint.Host, strconv.Itoa(cmp.Or(s.endpoint.Port, gitssh.DefaultPort)))
		config.HostKeyCallback, config.HostKeyAlgorithms = known.HostKeyCallback(), known.HostKeyAlgorithms(address)
	}
	s.auth = keyAuth{config}
	return nil
}

// connect opens a session and reads the refs.
func (s *server) connect(ctx context.Context) (transport.UploadPackSession, *packp.AdvRefs, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	type opening struct {
		session transport.UploadPackSession
		err     error
	}
	// go-git's SSH handshake takes no context.
	opened := make(chan opening)
	go func() {
		session, err := s.transport.NewUploadPackSession(s.endpoint, s.auth)
		select {
		case opened <- opening{session, err}:
		case <-ctx.Done():
			if err == nil {
				_ = session.Close() // Nobody waits for it any more.
			}
		}
	}()
	var result opening
	select {
	case result = <-opened:
	case <-ctx.Done():
		result.err = ctx.Err()
	}
	if result.err != nil {
		return nil, nil, s.explain(result.err)
	}
	refs, err := result.session.AdvertisedReferencesContext(ctx)
	if err != nil {
		_ = result.session.Close() // The first error says more.
		return nil, nil, s.explain(err)
	}
	return result.session, refs, nil
}

// explain says what to do about an error of the transport, and keeps the password out of it.
func (s *server) explain(err error) error {
	said := s.login.Mask(err.Error())
	said = fault.Printable(fault.Shorten(strings.Join(strings.Fields(said), " "), 300))
	mismatch, hostKey := errors.AsType[*knownhosts.KeyError](err)
	_, revoked := errors.AsType[*knownhosts.RevokedError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	var remedy string
	switch {
	case revoked || hostKey && len(mismatch.Want) > 0:
		remedy = "the server's key is not the one on record; find out why before you replace it"
	case hostKey || strings.Contains(said, "known_hosts"):
		remedy = "add the server's public key to the source's knownHosts, or in direct mode to ~/.ssh/known_hosts"
	case untrusted:
		remedy = "if the server has a private CA, add it with caSecret or --ca-file"
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		remedy = "push a commit to it"
	case errors.Is(err, transport.ErrRepositoryNotFound), errors.Is(err, transport.ErrAuthenticationRequired),
		errors.Is(err, transport.ErrAuthorizationFailed), strings.Contains(said, "unable to authenticate"):
		remedy = "check the URL, and that the credentials may read this repository"
	default:
		return fault.Transient("GitUnreachable", "reading %s: %s", s.endpoint, said)
	}
	return fault.Invalid(Inaccessible, "reading %s: %s: %s", s.endpoint, strings.TrimSuffix(said, ":"), remedy)
}
