package settings_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/settings"
)

func rollSettings(items map[string]string) (settings.Roll, error) {
	parsed, err := settings.ForCluster(&cluster.Cluster{ConfigItems: items})
	return parsed.Roll, err
}

func TestSurgeIsResolvedAgainstThePoolsSize(t *testing.T) {
	for _, c := range []struct {
		text        string
		nodes, want int
	}{{"", 0, 0}, {"", 2, 2}, {"", 8, 3}, {"", 101, 26}, {"10%", 5, 1}, {"10 %", 1000, 100}, {"7", 100, 7}, {"7", 4, 4}} {
		roll, err := rollSettings(map[string]string{"slipway_max_surge": c.text})
		if got := roll.MaxSurge.RoundedUp(c.nodes); err != nil || got != c.want {
			t.Errorf("%q of %d: got %d, error %v", c.text, c.nodes, got, err)
		}
	}
}

func TestForcingNeedsAnItemAndTakesCLMsDefaultsForTheRest(t *testing.T) {
	if roll, _ := rollSettings(map[string]string{"drain_poll_interval": "5s"}); roll.Forcing != nil || roll.EvictTimeout != 0 {
		t.Errorf("forcing is on: %+v", roll)
	}
	roll, err := rollSettings(map[string]string{"drain_grace_period": "2h"})
	if err != nil || roll.Forcing.GracePeriod != 2*time.Hour || roll.Forcing.MinPodLifetime != 72*time.Hour {
		t.Errorf("got %+v, error %v", roll.Forcing, err)
	}
}

func TestRollSettingsThatCannotWorkAreRefused(t *testing.T) {
	for name, text := range map[string]string{
		"slipway_max_surge": "0", "slipway_max_unavailable": "101%", "slipway_max_parallel_drains": "0%", "slipway_join_timeout": "0s",
		"slipway_maintenance_window": "weekdays", "update_strategy": "roling", "drain_grace_period": "6",
	} {
		if _, err := rollSettings(map[string]string{name: text}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%s: got %v", name, text, err)
		}
	}
}
