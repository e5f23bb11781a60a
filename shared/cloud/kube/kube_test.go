package kube

import (
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

func TestTheTokenGoesToTheVerifiedServerAlone(t *testing.T) {
	var elsewhereCalls, calls atomic.Int32
	elsewhere := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { elsewhereCalls.Add(1) }))
	defer elsewhere.Close()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer token" {
			calls.Add(1)
		}
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	probe := func(roots *x509.CertPool) error {
		config, hangUp, err := Connect(Server{URL: server.URL, Roots: roots, Token: "token"})
		if err != nil {
			t.Fatal(err)
		}
		defer hangUp()
		return Probe(t.Context(), corev1client.NewForConfigOrDie(config))
	}

	roots := x509.NewCertPool()
	if err := probe(roots); err == nil || calls.Load() != 0 {
		t.Errorf("an untrusted server got %d calls: %v", calls.Load(), err)
	}
	roots.AddCert(server.Certificate())
	if err := probe(roots); fault.ReasonOf(err) != "Redirected" || calls.Load() != 1 || elsewhereCalls.Load() != 0 {
		t.Errorf("the server got %d calls and the other %d: %v", calls.Load(), elsewhereCalls.Load(), err)
	}
	if _, _, err := Connect(Server{URL: "http://127.0.0.1"}); err == nil {
		t.Error("plain HTTP was accepted")
	}
}
