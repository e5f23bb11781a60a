package config_test

import (
	"testing"

	"github.com/slipway-dev/slipway/infra/config"
	"github.com/slipway-dev/slipway/shared/engine/target"
)

func TestEachExistingTableStartsFrozen(t *testing.T) {
	const stream = "tableStream: arn:aws:dynamodb:eu-central-1:123456789012:table/restored/stream/2026-01-0"
	var fleet target.Fleet
	for _, text := range []string{"", stream + "1T00:00:00.000", stream + "2T00:00:00.000"} {
		parsed, err := config.Parse("deploy.yaml", []byte(text))
		if err != nil || fleet.Frozen(parsed.Filter) != (text != "") {
			t.Errorf("%q gave the filter %+v and %v, on a table that was resumed as %q", text, parsed.Filter, err, fleet.Thawed)
		}
		fleet.Thawed = parsed.Filter.Freeze
	}
}
