package kube

import (
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

func TestAReplyThatBreaksOffIsTransient(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"items":[`))
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	config, hangUp, err := Connect(Server{URL: server.URL, Roots: roots})
	if err != nil {
		t.Fatal(err)
	}
	defer hangUp()
	_, err = corev1client.NewForConfigOrDie(config).Nodes().List(t.Context(), metav1.ListOptions{})
	if got := Classify(err); got.Kind != fault.KindTransient {
		t.Errorf("%v is %v", err, got.Kind)
	}
}
