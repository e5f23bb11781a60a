package controlplane

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/sandbox/pki"
)

// This file stands in for the pods behind APIServices. It takes the API server's calls to the cluster's network, and passes none on.

const tunnelTimeout = 10 * time.Second

var apiServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}

// listenForEgress returns the socket's path, which the API server quotes when a call is refused.
func (p *Plane) listenForEgress() (string, error) {
	// The plane's own folder may be too deep for a socket.
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		return "", fmt.Errorf("creating a folder for a socket: %w", err)
	}
	p.onStop(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "the-sandbox-has-no-network")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return "", fmt.Errorf("listening for the API server's calls: %w", err)
	}
	server := &http.Server{Handler: http.HandlerFunc(p.tunnel), ReadHeaderTimeout: tunnelTimeout}
	go func() { _ = server.Serve(listener) }()
	p.onStop(func() { _ = server.Close() })
	return socket, nil
}

func (p *Plane) tunnel(w http.ResponseWriter, connect *http.Request) {
	versions, err := p.versionsAt(connect.Context(), connect.URL.Hostname())
	if err != nil || len(versions) == 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	certificate, err := selfSigned(connect.URL.Hostname())
	if err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	secured := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{certificate}})
	defer secured.Close()
	// A failed write is the caller's to report.
	_ = conn.SetDeadline(time.Now().Add(tunnelTimeout))
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	if request, err := http.ReadRequest(bufio.NewReader(secured)); err == nil {
		response := answer(request, versions)
		defer response.Body.Close()
		_ = response.Write(secured)
	}
}

// versionsAt lists the API versions that are registered for a Service, if it has a ready pod.
func (p *Plane) versionsAt(ctx context.Context, address string) (versions []string, _ error) {
	client := kubernetes.NewForConfigOrDie(p.Config)
	services, err := client.CoreV1().Services("").List(ctx, metav1.ListOptions{FieldSelector: "spec.clusterIP=" + address})
	if err != nil || len(services.Items) == 0 {
		return nil, err
	}
	service := &services.Items[0]
	endpoints, err := client.DiscoveryV1().EndpointSlices(service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name})
	if err != nil || !slices.ContainsFunc(endpoints.Items, hasReadyPod) {
		return nil, err
	}
	registered, err := dynamic.NewForConfigOrDie(p.Config).Resource(apiServices).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, api := range registered.Items {
		spec := func(path ...string) string {
			text, _, _ := unstructured.NestedString(api.Object, append([]string{"spec"}, path...)...)
			return text
		}
		if spec("service", "namespace") == service.Namespace && spec("service", "name") == service.Name {
			versions = append(versions, spec("group")+"/"+spec("version"))
		}
	}
	return versions, nil
}

func hasReadyPod(slice discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Conditions.Ready == nil || *e.Conditions.Ready })
}

// selfSigned is enough for the check of availability, which verifies no certificate.
func selfSigned(host string) (tls.Certificate, error) {
	authority, err := pki.NewAuthority(host)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := authority.Issue(host)
	if err != nil {
		return tls.Certificate{}, err
	}
	return pair.TLS()
}

// answer says that each of the versions exists, and has no resources.
func answer(request *http.Request, versions []string) *http.Response {
	response := &http.Response{StatusCode: http.StatusNotFound, ProtoMajor: 1, ProtoMinor: 1, Close: true, Body: http.NoBody}
	if version := strings.TrimPrefix(request.URL.Path, "/apis/"); slices.Contains(versions, version) {
		body, _ := json.Marshal(metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: version, APIResources: []metav1.APIResource{},
		})
		response.StatusCode, response.Header = http.StatusOK, http.Header{"Content-Type": {"application/json"}}
		response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	return response
}
