package channelsync_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/sandbox/apigateway"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/deployment/deploymenttest"
	"github.com/slipway-dev/slipway/shared/config/gitsource/gittest"
	"github.com/slipway-dev/slipway/shared/fleet/channelsync"
)

func TestNoCredentialIsLoggedStoredOrAnswered(t *testing.T) {
	f := newFixture(t)
	said, ssh := deploymenttest.Record(f.env), f.git.ServeSSH()
	f.git.Commit("stable", version("1"))
	f.cluster("one", "stable")
	f.invoke(schedule)

	const wrong = "wrong-marker"
	for name, attempt := range map[string]struct{ url, credentials, refusal string }{
		"alone":         {f.git.URL, wrong, "bad password"},
		"with-a-user":   {f.git.URL, "x-access-token:" + wrong, "bad password"},
		"in-json":       {f.git.URL, `{"password": "` + wrong + `"}`, "bad password"},
		"broken-json":   {f.git.URL, `{"password": ` + wrong, "credentials in JSON"},
		"key-for-https": {f.git.URL, ssh.PrivateKey, "needs an SSH URL"},
		"token-for-ssh": {ssh.URL, wrong, "private key"},
		"cut-key":       {ssh.URL, ssh.PrivateKey[:200], "private key"},
	} {
		f.secret(name, attempt.credentials)
		f.env.Channels.Sources = []deployment.GitSource{{Name: "main", URL: attempt.url, Secret: name, KnownHosts: ssh.KnownHosts}}
		_, err := channelsync.Handler(f.env)(t.Context(), []byte(schedule))
		if fmt.Fprintln(said, err); err == nil || !strings.Contains(err.Error(), attempt.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, attempt.refusal)
		}
	}
	for _, token := range []string{webhookSecret, wrong} {
		request, reply := httptest.NewRequest(http.MethodPost, "/webhooks/channel", nil), httptest.NewRecorder()
		request.Header.Set("X-Gitlab-Token", token)
		apigateway.Serve(channelsync.Handler(f.env)).ServeHTTP(reply, request)
		fmt.Fprintln(said, reply.Header(), reply.Body)
	}

	if !strings.Contains(said.String(), "wrong signature") {
		t.Errorf("the log is missing from: %s", said)
	}
	header := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + wrong))
	for _, marker := range []string{gittest.Token, wrong, header, webhookSecret, signingKey, strings.Split(ssh.PrivateKey, "\n")[2]} {
		if strings.Contains(said.String(), marker) {
			t.Errorf("%s is in: %s", marker, said)
		}
	}
}
