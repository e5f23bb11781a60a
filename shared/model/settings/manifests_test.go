package settings

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestManifestSettings(t *testing.T) {
	got, err := ForCluster(&cluster.Cluster{ConfigItems: map[string]string{
		"slipway_prune": "true", "slipway_allowed_namespaces": "a, b,\n", "slipway_component_order": "base/cni,*",
	}})
	if m := got.Manifests; err != nil || m.Prune != "on" || !slices.Equal(slices.Concat(m.AllowedNamespaces, m.ComponentOrder), []string{"a", "b", "base/cni", "*"}) {
		t.Errorf("got %+v, %v", m, err)
	}
	for name, value := range map[string]string{
		"slipway_prune": "maybe", "slipway_allowed_namespaces": ",", "slipway_component_order": "[a, b]", "slipway_health_timeout": "3h",
	} {
		if _, err := ForCluster(&cluster.Cluster{ConfigItems: map[string]string{name: value}}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %s gave %v", name, value, err)
		}
	}
}
