package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/helmpath"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/secret"
)

// Logins gives the credentials for a host. For one that it does not know, they are empty.
type Logins interface {
	Registry(ctx context.Context, host string) (auth.Credential, error)
	// Web is for a chart repository or a file.
	Web(ctx context.Context, address *url.URL) (secret.Login, error)
	// Git returns the fields of a gitsource.Remote.
	Git(ctx context.Context, address *url.URL) (credentials, knownHosts string, err error)
}

func (f *Fetcher) logins() Logins { return cmp.Or[Logins](f.Logins, Secrets{}) }

// Secrets are a deployment's logins, which are in Secrets Manager.
type Secrets struct {
	AWS   aws.Config
	Hosts []deployment.Host
}

func (s Secrets) find(host string, overSSH bool) (found deployment.Host) {
	if i := slices.IndexFunc(s.Hosts, func(h deployment.Host) bool {
		return strings.EqualFold(h.Host, host) && overSSH == (h.KnownHosts != "")
	}); i >= 0 {
		found = s.Hosts[i]
	}
	return found
}

// Registry implements Logins.
func (s Secrets) Registry(ctx context.Context, host string) (auth.Credential, error) {
	login, err := s.Web(ctx, &url.URL{Host: host})
	if login == (secret.Login{}) {
		return auth.EmptyCredential, err
	}
	return auth.Credential{Username: login.User(), Password: login.Password}, nil
}

// Web implements Logins.
func (s Secrets) Web(ctx context.Context, address *url.URL) (secret.Login, error) {
	name := s.find(address.Host, false).Secret
	text, err := secret.Read(ctx, s.AWS, name)
	if err != nil {
		return secret.Login{}, err
	}
	login, err := secret.ParseLogin(text)
	if err != nil {
		return login, fault.Invalid(inaccessible, "secret %s: %w", name, err)
	}
	return login, nil
}

// Git implements Logins.
func (s Secrets) Git(ctx context.Context, address *url.URL) (string, string, error) {
	host := s.find(address.Host, address.Scheme == "ssh")
	if host.Secret == "" {
		return "", "", fault.Invalid(inaccessible, "add %s to the deployment's channels.hosts, with a secret, and for SSH with knownHosts", address.Host)
	}
	text, err := secret.Read(ctx, s.AWS, host.Secret)
	return text, host.KnownHosts, err
}

// User has the logins of whoever runs a command: those of Helm, Docker and git.
type User struct {
	// SSHPrivateKey is a file. Without it, the SSH agent is asked.
	SSHPrivateKey string
}

// Registry implements Logins.
func (User) Registry(ctx context.Context, host string) (auth.Credential, error) {
	// A library's error may quote the file, so none is repeated.
	unreadable := fault.Invalid(inaccessible, "the login of Helm or Docker for %s cannot be read: log in again, and check that the credential helper is installed", host)
	helm, err := credentials.NewStore(cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json")), credentials.StoreOptions{DetectDefaultNativeStore: true})
	if err != nil {
		return auth.EmptyCredential, unreadable
	}
	stores := []credentials.Store{helm}
	if docker, err := credentials.NewStoreFromDocker(credentials.StoreOptions{}); err == nil {
		stores = append(stores, docker)
	}
	var failure error
	for _, store := range stores {
		// ORAS knows Docker Hub's login by the host that serves it.
		if found, err := credentials.Credential(store)(ctx, registry.Reference{Registry: host}.Host()); err != nil {
			failure = unreadable
		} else if found != auth.EmptyCredential {
			return found, nil
		}
	}
	return auth.EmptyCredential, failure
}

// Web implements Logins, with the repositories of `helm repo add`.
func (User) Web(_ context.Context, address *url.URL) (secret.Login, error) {
	name := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	text, _ := os.ReadFile(name) // Most users have none.
	var file struct {
		Repositories []struct{ URL, Username, Password string }
	}
	if yaml.Unmarshal(text, &file) != nil {
		return secret.Login{}, fault.Invalid(inaccessible, "%s is not a list of Helm's repositories: repair or delete it", name)
	}
	for _, listed := range file.Repositories {
		if known, err := url.Parse(listed.URL); err == nil && sameOrigin(known, address) && strings.TrimRight(known.Path, "/") == address.Path && listed.Password != "" {
			return secret.Login{Username: listed.Username, Password: listed.Password}, nil
		}
	}
	return secret.Login{}, nil
}

// Git implements Logins. For HTTPS it asks git's credential helpers, and never the user.
func (u User) Git(ctx context.Context, address *url.URL) (string, string, error) {
	if address.Scheme == "ssh" {
		if u.SSHPrivateKey == "" {
			return "", "", nil
		}
		key, err := os.ReadFile(u.SSHPrivateKey)
		if err != nil {
			return "", "", fmt.Errorf("reading --ssh-private-key-path: %w", err)
		}
		return string(key), "", nil
	}
	command := exec.CommandContext(ctx, "git", "credential", "fill")
	command.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GCM_INTERACTIVE=never")
	command.Stdin, command.WaitDelay = strings.NewReader("url="+address.String()+"\n\n"), time.Second
	answer, err := command.Output()
	if err != nil {
		return "", "", fault.Invalid(inaccessible, "git has no credentials for %s: store them with its credential helper, or name the base over SSH", address.Host)
	}
	fields := map[string]string{}
	for line := range strings.Lines(string(answer)) {
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		fields[key] = value
	}
	login, err := json.Marshal(secret.Login{Username: fields["username"], Password: fields["password"]})
	return string(login), "", err
}
