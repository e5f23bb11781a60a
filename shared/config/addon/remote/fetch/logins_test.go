package fetch

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/slipway-dev/slipway/sandbox/cloud/cloudtest"
	"github.com/slipway-dev/slipway/shared/config/addon"
	"github.com/slipway-dev/slipway/shared/config/addon/remote/remotetest"
	"github.com/slipway-dev/slipway/shared/config/deployment"
)

func write(t *testing.T, name, text string) {
	t.Helper()
	must(0, os.MkdirAll(filepath.Dir(name), 0o700))
	must(0, os.WriteFile(name, []byte(text), 0o600))
}

// asUser uses the logins of Helm, Docker and git in the folder that it returns.
func (f *fixture) asUser() string {
	home := f.t.TempDir()
	for name, value := range (files{
		"HELM_CONFIG_HOME": home, "HELM_CACHE_HOME": home, "HELM_DATA_HOME": home, "HELM_REGISTRY_CONFIG": filepath.Join(home, "registry", "config.json"),
		"HELM_REPOSITORY_CONFIG": filepath.Join(home, "repositories.yaml"), "DOCKER_CONFIG": home, "GIT_CONFIG_GLOBAL": filepath.Join(home, "git"), "GIT_CONFIG_NOSYSTEM": "1",
	}) {
		f.t.Setenv(name, value)
	}
	f.adjust = func(fetcher *Fetcher) { fetcher.Logins = User{} }
	return home
}

// asDeployment gives a host a secret.
func (f *fixture) asDeployment(host deployment.Host, text string) {
	own := cloudtest.Shared(f.t).Config(cloudtest.NewAccount())
	host.Secret = "charts"
	must(secretsmanager.NewFromConfig(own).CreateSecret(f.t.Context(), &secretsmanager.CreateSecretInput{Name: &host.Secret, SecretString: &text}))
	f.adjust = func(fetcher *Fetcher) { fetcher.Logins = Secrets{AWS: own, Hosts: []deployment.Host{host}} }
}

const login = remotetest.User + ":" + remotetest.Password

func TestADeploymentOpensAPrivateHostWithItsSecret(t *testing.T) {
	for _, tokens := range []bool{false, true} {
		eachKind(t, remotetest.Options{Private: true, Tokens: tokens}, func(f *fixture, chart addon.Chart) {
			archive := f.publish("1.0.0", "")
			f.asDeployment(deployment.Host{Host: "other.example.org"}, login)
			f.refuses(naming(chart), "channels.hosts")
			f.asDeployment(deployment.Host{Host: f.Host}, login+"-expired")
			f.refuses(naming(chart), "401")
			f.asDeployment(deployment.Host{Host: f.Host}, login)
			f.gives(chart, archive)
		})
	}
}

func dockerConfig(host, login string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(login)))
}

func TestDockersLoginIsUsedAndABrokenOneDoesNotBlockAPublicChart(t *testing.T) {
	for private, config := range map[bool]func(host string) string{
		true:  func(host string) string { return dockerConfig(host, login) },
		false: func(string) string { return `{"credsStore": "not-installed"}` },
	} {
		f := newFixture(t, remotetest.Options{Private: private, Tokens: true})
		write(t, filepath.Join(f.asUser(), "config.json"), config(f.Host))
		f.gives(addon.Chart{Repository: f.OCI, Name: "web", Version: "1.0.0"}, f.publish("1.0.0", ""))
	}
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	eachKind(t, remotetest.Options{Private: true}, func(f *fixture, chart addon.Chart) {
		archive, storage := f.publish("1.0.0", ""), remotetest.New(f.t, remotetest.Options{})
		storage.Handle("/web.tgz", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				f.t.Error("another host got the credentials")
			}
			_, _ = w.Write(archive)
		}))
		storage.Handle("/broken", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		redirect := func(to string) {
			f.cache = newCopies()
			for _, path := range []string{"/charts/web-1.0.0.tgz", "/v2/charts/web/blobs/" + remotetest.Digest(archive)} {
				f.Handle(path, http.RedirectHandler(storage.URL+to+"?signature=made-up", http.StatusTemporaryRedirect))
			}
		}
		f.asDeployment(deployment.Host{Host: f.Host}, login)
		redirect("/broken")
		f.refuses(naming(chart), "/broken")
		redirect("/web.tgz")
		f.gives(chart, archive)

		f.cache = newCopies()
		f.Put("/charts/index.yaml", []byte("entries: {web: [{version: 1.0.0, urls: ['"+storage.URL+"/web.tgz']}]}"))
		f.gives(chart, archive)
	})
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// standIn sends the requests for every host to the test's server.
func (f *fixture) standIn(fetcher *Fetcher) {
	fetcher.connections = roundTrip(func(r *http.Request) (*http.Response, error) {
		sent := r.Clone(r.Context())
		sent.URL.Scheme, sent.URL.Host = "http", f.Host
		response, err := http.DefaultTransport.RoundTrip(sent)
		if err == nil {
			response.Request = r
		}
		return response, err
	})
}

func TestARedirectToPlainHTTPIsNotFollowed(t *testing.T) {
	f := newFixture(t, remotetest.Options{PlainHTTP: true})
	f.adjust = f.standIn
	f.Put("/web.tgz", f.publish("1.0.0", ""))
	for _, to := range []string{"http://charts.example.org/web.tgz", f.URL + "/web.tgz"} {
		f.Handle("/charts/web-1.0.0.tgz", http.RedirectHandler(to, http.StatusFound))
		f.refuses(naming(addon.Chart{Repository: "https://charts.example.org/charts", Name: "web", Version: "1.0.0"}), "only HTTPS")
	}
}

func TestECRGetsATokenFromTheCredentialsAtHandWhenASavedLoginHasExpired(t *testing.T) {
	const host = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"
	f := newFixture(t, remotetest.Options{PlainHTTP: true})
	archive := f.publish("1.0.0", "")
	// The sandbox has no ECR, so the test's server answers the one call.
	own := aws.Config{Region: "us-east-1", BaseEndpoint: &f.URL, Credentials: credentials.NewStaticCredentialsProvider("key", "secret", "")}
	f.Handle("/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		contains(t, r.Header.Get("X-Amz-Target")+r.Header.Get("Authorization"), "GetAuthorizationToken", "/eu-west-1/ecr/")
		fmt.Fprintf(w, `{"authorizationData": [{"authorizationToken": %q}]}`, base64.StdEncoding.EncodeToString([]byte("AWS:fresh")))
	}))
	write(t, filepath.Join(f.asUser(), "config.json"), dockerConfig(host, "AWS:expired"))
	f.adjust = func(fetcher *Fetcher) {
		f.standIn(fetcher)
		fetcher.Logins, fetcher.AWS = User{}, func(context.Context) (aws.Config, error) { return own, nil }
		server := fetcher.connections
		fetcher.connections = roundTrip(func(r *http.Request) (*http.Response, error) {
			if user, password, _ := r.BasicAuth(); user == "AWS" && password == "fresh" {
				return server.RoundTrip(r)
			}
			return &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{"Www-Authenticate": {`Basic realm="ecr"`}}, Body: http.NoBody, Request: r}, nil
		})
	}
	f.gives(addon.Chart{Repository: "oci://" + host + "/charts", Name: "web", Version: "1.0.0"}, archive)

	for host, want := range (files{
		host: "eu-west-1", "123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com": "us-gov-west-1", "123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn": "cn-north-1",
		"123456789012.dkr-ecr.us-east-1.on.aws": "us-east-1", host + ".example.org": "", "123456789012.dkr.ecr.s3.amazonaws.com": "", "public.ecr.aws": "",
	}) {
		if got, _ := ecrRegion(host); got != want {
			t.Errorf("%s: got %q", host, got)
		}
	}
}

func hostOf(address string) string { return must(url.Parse(address)).Host }
