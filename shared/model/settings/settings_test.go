package settings

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestAPoolsValueBeatsTheClustersWhichBeatsTheDefault(t *testing.T) {
	c := &cluster.Cluster{ConfigItems: map[string]string{"slipway_drain_timeout": "2h", "slipway_deletion_protection": "yes"}}
	for want, items := range map[time.Duration]map[string]string{2 * time.Hour: nil, time.Hour: {"slipway_drain_timeout": "1h"}} {
		got, err := ForPool(c, cluster.NodePool{ConfigItems: items})
		if err != nil || got.Roll.DrainTimeout != want || got.Roll.JoinTimeout != 15*time.Minute || !got.DeletionProtection {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestEveryMistakeIsNamedWithItsRemedyAndNotItsValue(t *testing.T) {
	c := &cluster.Cluster{ConfigItems: map[string]string{"slipway_deletion_protectoin": "true", "slipway_drain_timeout": "hunter2"}}
	_, err := ForPool(c, cluster.NodePool{Name: "gpu", ConfigItems: map[string]string{"slipway_prune": "on"}})
	for _, want := range []string{`did you mean "slipway_deletion_protection"`, "such as 90s", "slipway_prune holds for the whole cluster"} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range Names() {
		if !strings.Contains(string(doc), "| `"+name+"`") {
			t.Errorf("docs/settings.md has no row for %s", name)
		}
	}
}
