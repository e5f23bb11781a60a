package client

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/suggest"
)

// The ways to authenticate.
const (
	// AuthAuto sends a token if there is one, else signs if the host is API Gateway's, and else sends nothing.
	AuthAuto  = "auto"
	AuthIAM   = "iam"
	AuthToken = "token"
)

// Auths lists the values of Options.Auth.
var Auths = []string{AuthAuto, AuthIAM, AuthToken}

const noCredentials = "NoCredentials"

var gatewayHost = regexp.MustCompile(`\.execute-api\.([a-z0-9-]+)\.(vpce\.)?amazonaws\.com(\.cn)?$`)

type authorizer struct {
	Options
	// region is set for a host of API Gateway.
	region string

	load      sync.Once
	config    aws.Config
	configErr error
}

func newAuthorizer(base *url.URL, options Options) (*authorizer, error) {
	a := &authorizer{Options: options}
	if match := gatewayHost.FindStringSubmatch(base.Hostname()); match != nil {
		a.region = match[1]
	}
	if a.Auth = cmp.Or(a.Auth, AuthAuto); !slices.Contains(Auths, a.Auth) {
		return nil, fault.Invalid("BadRegistry", "%q is no way to authenticate to the registry: %s", a.Auth, suggest.Hint(a.Auth, Auths))
	}
	if a.Auth != AuthAuto {
		return a, nil
	}
	switch _, token, err := a.token(); {
	case err != nil:
		return nil, err
	case token != "":
		a.Auth = AuthToken
	case a.region != "":
		a.Auth = AuthIAM
	}
	return a, nil
}

// token reads the files each time, because whatever mounts them also rotates them.
func (a *authorizer) token() (scheme, token string, err error) {
	if a.Token != "" || a.CredentialsDir == "" {
		return "Bearer", strings.TrimSpace(a.Token), nil
	}
	prefix := filepath.Join(a.CredentialsDir, a.TokenName)
	secret, err := os.ReadFile(prefix + "-token-secret")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", "", fault.Failed(noCredentials, "reading the registry's token: %w", err)
	}
	kind, _ := os.ReadFile(prefix + "-token-type") // Optional.
	return cmp.Or(strings.TrimSpace(string(kind)), "Bearer"), strings.TrimSpace(string(secret)), nil
}

func (a *authorizer) authorize(request *http.Request, body []byte) error {
	switch a.Auth {
	case AuthIAM:
		return a.sign(request.Context(), request, body)
	case AuthToken:
		scheme, token, err := a.token()
		if err != nil {
			return err
		}
		if token == "" || strings.ContainsAny(token, "\r\n") {
			return fault.Failed(noCredentials, "the registry needs a token of one line: give --token, or --credentials-dir with the file %s-token-secret", a.TokenName)
		}
		request.Header.Set("Authorization", scheme+" "+token)
	}
	return nil
}

func (a *authorizer) sign(ctx context.Context, request *http.Request, body []byte) error {
	if a.AWS != nil {
		a.load.Do(func() { a.config, a.configErr = a.AWS(ctx) })
	}
	if a.configErr != nil {
		return a.configErr
	}
	region := cmp.Or(a.region, a.config.Region)
	if a.config.Credentials == nil || region == "" {
		return fault.Failed(noCredentials, "signing for the registry needs AWS credentials and a region: set AWS_PROFILE and AWS_REGION")
	}
	credentials, err := a.config.Credentials.Retrieve(ctx)
	if err != nil {
		return fault.Failed(noCredentials, "signing for the registry needs AWS credentials: %w", err)
	}
	return v4.NewSigner().SignHTTP(ctx, credentials, request, blob.Digest(body), "execute-api", region, time.Now())
}

// mask hides the token in a server's message.
func (a *authorizer) mask(message string) string {
	if _, token, _ := a.token(); len(token) >= 8 {
		return strings.ReplaceAll(message, token, "***")
	}
	return message
}

func (a *authorizer) remedy() string {
	switch {
	case a.Auth == AuthIAM:
		return "your AWS credentials need execute-api:Invoke on this route, from the policy of a role that may call it (see docs/security.md); if it takes JWTs, give --token"
	case a.Auth == AuthToken && a.region != "":
		return "check that the token is valid; if this API uses IAM, add --registry-auth iam"
	case a.Auth == AuthToken:
		return "check that the token is valid and has not expired"
	}
	return "give --token or --credentials-dir, or --registry-auth iam to sign with AWS credentials"
}
