package rendercmd

import (
	"fmt"
	"testing"

	"github.com/slipway-dev/slipway/shared/config/addon/remote/remotetest"
)

func TestARemoteChartIsCachedAndOneThatIsLackingFailsOnlyItsCluster(t *testing.T) {
	host := remotetest.New(t, remotetest.Options{})
	host.Push("web", "1.0.0", remotetest.Archive(t, "web", "1.0.0", map[string]string{"templates/map.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}"}))
	workspace(t, map[string]string{
		"clusters.yaml":                         "clusters:" + record("shop", "config_items: {web: 1.0.0}") + record("typo", "config_items: {web: 1.0.9}"),
		"channel/cluster/addons/web/addon.yaml": fmt.Sprintf(`chart: {repository: %q, name: web, version: "{{ .Cluster.ConfigItems.web }}"}`, host.Repository),
	})
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	validate := []string{"validate", "-f", "clusters.yaml", "--directory", "channel", "--ca-file", host.CAFile}
	said, err := slipway(t, validate...)
	if contains(t, said, "shop: valid", "cluster/addons/web/addon.yaml:1", "web:1.0.9", "no such version"); err == nil {
		t.Error("a chart that does not exist passed")
	}
	host.Down.Store(true)
	succeed(t, append(validate, "--cluster", "shop")...)
}
