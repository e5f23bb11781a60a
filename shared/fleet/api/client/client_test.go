package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
)

func serve(t *testing.T, options Options, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(server.URL+"/prefix/", options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAPlainCLMRegistryIsRead(t *testing.T) {
	var attempts atomic.Int64
	c := serve(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		switch address := r.URL.String(); {
		case attempts.Add(1) == 1:
			w.WriteHeader(http.StatusBadGateway)
		case address == "/prefix/kubernetes-clusters":
			fmt.Fprint(w, `{"items": [
				{"id": "a", "infrastructure_account": "aws:1", "other": 1, "config_items": null, "created_at": null,
				 "node_pools": [{"name": "p", "instance_type": "m5.large"}]},
				{"criticality_level": "hunter2", "id": "b"}]}`)
		case address == "/prefix/infrastructure-accounts?lifecycle_status=ready":
			fmt.Fprint(w, `{"items": [{"id": "aws:1", "name": "lab", "owner": "team", "lifecycle_status": "ready"}]}`)
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	})
	clusters, unreadable, err := c.Clusters(t.Context())
	if err != nil || len(clusters) != 1 || len(unreadable) != 1 {
		t.Fatal(clusters, unreadable, err)
	}
	if got := clusters[0]; got.Owner != "team" || got.AccountName != "lab" || got.NodePools[0].InstanceTypes[0] != "m5.large" {
		t.Errorf("got %+v", got)
	}
	if got := unreadable[0]; got.ID != "b" || !strings.Contains(got.Message, "criticality_level") || strings.Contains(got.Message, "hunter2") {
		t.Errorf("got %+v", got)
	}
	if _, err := c.Put(t.Context(), clustertest.New("one"), registry.Options{}); err == nil || !strings.Contains(err.Error(), "of a Slipway deployment") {
		t.Errorf("got %v", err)
	}
}

func TestTheTokenGoesNowhereElse(t *testing.T) {
	const token = "made-up-token"
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	for want, handler := range map[string]http.HandlerFunc{
		"final address": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, http.StatusFound) },
		"has not expired": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, fmt.Sprintf(`{"message": "bad header %s"}`, r.Header.Get("Authorization")), http.StatusForbidden)
		},
	} {
		_, _, err := serve(t, Options{Token: token}, handler).Records(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// recorder answers in place of the network.
type recorder struct{ authorization string }

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.authorization = request.Header.Get("Authorization")
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"items": []}`))}, nil
}

func TestHowTheClientSignsIn(t *testing.T) {
	const gateway, other = "https://abc.execute-api.us-west-2.amazonaws.com", "https://registry.example.org"
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "rw-token-secret"), []byte("mounted\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "rw-token-type"), []byte("Token\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		address string
		options Options
		want    string
	}{
		{other, Options{CredentialsDir: dir, TokenName: "absent"}, ""},
		{other, Options{Token: "given", CredentialsDir: dir, TokenName: "rw"}, "Bearer given"},
		{other, Options{CredentialsDir: dir, TokenName: "rw"}, "Token mounted"},
		{other, Options{Auth: AuthIAM, Token: "given"}, "/eu-central-1/execute-api/aws4_request"},
		{gateway, Options{}, "/us-west-2/execute-api/aws4_request"},
		{gateway, Options{Token: "given"}, "Bearer given"},
		{gateway + ".example.org", Options{}, ""},
	} {
		test.options.AWS = func(context.Context) (aws.Config, error) {
			return aws.Config{Region: "eu-central-1", Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", "")}, nil
		}
		c, err := New(test.address, test.options)
		if err != nil {
			t.Fatal(err)
		}
		var sent recorder
		c.http.Transport = &sent
		if _, _, err := c.Records(t.Context()); err != nil || !strings.Contains(sent.authorization, test.want) || test.want == "" && sent.authorization != "" {
			t.Errorf("%s: sent %q, want %q (%v)", test.address, sent.authorization, test.want, err)
		}
	}
}
