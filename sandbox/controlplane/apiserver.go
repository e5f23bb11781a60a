package controlplane

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-dev/slipway/sandbox/pki"
	"github.com/slipway-dev/slipway/sandbox/tools"
)

const (
	loopback = "127.0.0.1"

	rootFile        = "ca.crt"
	certificateFile = "server.crt"
	keyFile         = "server.key"
	tokenFile       = "tokens.csv"
	egressFile      = "egress.yaml"
)

// egress sends whatever the API server would dial (webhooks, aggregated APIs, kubelets) to the plane's own socket, or to one that does not exist.
const egress = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
  - name: controlplane
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: /dev/null/the-sandbox-has-no-network}}}
`

func (p *Plane) startAPIServer(ctx context.Context, etcdURL string, options Options) error {
	socket, err := p.listenForEgress()
	if err != nil {
		return err
	}
	if err := p.writeCredentials(socket); err != nil {
		return err
	}
	var disabled []string
	if !options.Webhooks {
		// No webhook has a real pod behind it.
		disabled = append(disabled, "MutatingAdmissionWebhook", "ValidatingAdmissionWebhook")
	}
	if !options.Controllers {
		// These two start something that only a controller would finish.
		disabled = append(disabled, "ServiceAccount", "TaintNodesByCondition")
	}
	args := []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--endpoint-reconciler-type=none",
		"--egress-selector-config-file=" + p.path(egressFile),
		"--tls-cert-file=" + p.path(certificateFile),
		"--tls-private-key-file=" + p.path(keyFile),
		"--token-auth-file=" + p.path(tokenFile),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + p.path(keyFile),
		"--service-account-signing-key-file=" + p.path(keyFile),
		"--service-cluster-ip-range=10.5.0.0/16",
		"--allow-privileged=true",
		"--enable-priority-and-fairness=false",
		"--profiling=false",
		"--disable-admission-plugins=" + strings.Join(disabled, ","),
	}
	return tools.RetryIfPortTaken(func() error { return p.serve(ctx, args) })
}

func (p *Plane) serve(ctx context.Context, args []string) error {
	number, err := tools.FreePort()
	if err != nil {
		return err
	}
	port := strconv.Itoa(number)
	p.Config.Host = "https://" + net.JoinHostPort(loopback, port)
	if p.client, err = rest.HTTPClientFor(p.Config); err != nil {
		return fmt.Errorf("creating a client: %w", err)
	}
	if err := clientcmd.WriteToFile(p.kubeconfig(), p.Kubeconfig()); err != nil {
		return fmt.Errorf("writing a kubeconfig: %w", err)
	}
	server, err := p.run(ctx, tools.APIServer, "apiserver", append(args, "--secure-port="+port))
	if err != nil {
		return err
	}
	if err := p.await(ctx, server, "/readyz"); err != nil {
		return err
	}
	return p.await(ctx, server, "/api/v1/namespaces/default")
}

func (p *Plane) writeCredentials(socket string) error {
	authority, err := pki.NewAuthority("Slipway sandbox control plane")
	if err != nil {
		return err
	}
	pair, err := authority.Issue(loopback)
	if err != nil {
		return err
	}
	p.Config = &rest.Config{BearerToken: rand.Text(), TLSClientConfig: rest.TLSClientConfig{CAData: authority.PEM}, QPS: -1}
	for name, content := range map[string][]byte{
		rootFile:        authority.PEM,
		certificateFile: pair.Certificate,
		keyFile:         pair.Key,
		tokenFile:       []byte(p.Config.BearerToken + ",admin,admin,system:masters\n"),
		egressFile:      fmt.Appendf(nil, egress, socket),
	} {
		if err := os.WriteFile(p.path(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plane) kubeconfig() api.Config {
	const name = "sandbox"
	return api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: p.Config.Host, CertificateAuthorityData: p.Config.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: p.Config.BearerToken}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
}
