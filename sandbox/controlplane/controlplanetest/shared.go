// Package controlplanetest shares one control plane among the tests of a package:
//
//	var plane = controlplanetest.Shared{Controllers: true}
//
//	func TestMain(m *testing.M) { plane.Main(m) }
package controlplanetest

import (
	"context"
	"os"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/sandbox/controlplane"
	"github.com/slipway-dev/slipway/sandbox/kubelet"
)

// Shared starts its plane when a test first asks for it.
type Shared struct {
	// Controllers and Webhooks are as in controlplane.Options.
	Controllers, Webhooks bool

	once     sync.Once
	plane    *controlplane.Plane
	kubelets *kubelet.Fleet
	err      error
}

// Main runs the tests, then stops the plane.
func (s *Shared) Main(m *testing.M) {
	defer s.Stop()
	m.Run()
}

// Stop is for a TestMain that does not use Main.
func (s *Shared) Stop() {
	if s.kubelets != nil {
		s.kubelets.Stop()
	}
	if s.plane != nil {
		s.plane.Stop()
	}
}

// Config returns the test's own copy of an administrator's configuration.
func (s *Shared) Config(t testing.TB) *rest.Config {
	t.Helper()
	s.start(t)
	return rest.CopyConfig(s.plane.Config)
}

// Kubeconfig returns the path of an administrator's kubeconfig.
func (s *Shared) Kubeconfig(t testing.TB) string {
	t.Helper()
	s.start(t)
	return s.plane.Kubeconfig()
}

// Kubelets returns the plane's kubelets. There is no Node until a machine joins.
func (s *Shared) Kubelets(t testing.TB) *kubelet.Fleet {
	t.Helper()
	s.start(t)
	return s.kubelets
}

func (s *Shared) start(t testing.TB) {
	t.Helper()
	s.once.Do(func() {
		ctx := context.Background()
		s.plane, s.err = controlplane.Start(ctx, controlplane.Options{Controllers: s.Controllers, Webhooks: s.Webhooks, Progress: os.Stderr})
		if s.err == nil {
			s.kubelets, s.err = kubelet.Start(ctx, s.plane.Config)
		}
	})
	if s.err != nil {
		t.Fatal(s.err)
	}
}
