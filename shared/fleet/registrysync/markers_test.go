package registrysync_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/sandbox/apigateway"
	"github.com/slipway-dev/slipway/shared/config/deployment/deploymenttest"
	"github.com/slipway-dev/slipway/shared/fleet/registrysync"
)

func TestNoCredentialIsLoggedStoredOrAnswered(t *testing.T) {
	f := newFixture(t)
	said := deploymenttest.Record(f.env)
	f.one.Channel = "beta"
	f.sync()

	// Each registry repeats the header that it was sent.
	for refusal, answer := range map[string]func(w http.ResponseWriter, header string){
		"403": func(w http.ResponseWriter, header string) {
			http.Error(w, `{"message": "bad header `+header+`"}`, http.StatusForbidden)
		},
		"400": func(w http.ResponseWriter, header string) { http.Error(w, "<p>"+header, http.StatusBadRequest) },
		"302": func(w http.ResponseWriter, header string) {
			w.Header().Set("Location", "/login?expired="+strings.TrimPrefix(header, "Bearer "))
			w.WriteHeader(http.StatusFound)
		},
		"did not answer as a cluster registry": func(w http.ResponseWriter, header string) { fmt.Fprint(w, header) },
	} {
		f.instead = func(w http.ResponseWriter, r *http.Request) { answer(w, r.Header.Get("Authorization")) }
		err := f.trySync()
		f.want(err, refusal)
		fmt.Fprintln(said, err)
		for _, token := range []string{"made-up-hook", "made-up-hook-before"} {
			request, reply := httptest.NewRequest(http.MethodPost, "/webhooks/registry", nil), httptest.NewRecorder()
			request.Header.Set("X-Gitlab-Token", token)
			apigateway.Serve(registrysync.Handler(f.env)).ServeHTTP(reply, request)
			fmt.Fprintln(said, reply.Header(), reply.Body)
		}
	}

	f.want(said, "wrong signature")
	for _, marker := range []string{"made-up-token", "made-up-hook"} {
		if strings.Contains(said.String(), marker) {
			t.Errorf("%s is in: %s", marker, said)
		}
	}
}
