package build

import (
	"context"
	"errors"

	"github.com/slipway-dev/slipway/shared/config/addon/chart"
	"github.com/slipway-dev/slipway/shared/config/render"
)

// Offline builds an add-on without its cluster. A chart that insists on an API is told that the cluster has it.
func (b *Builder) Offline(ctx context.Context, a render.Addon, kubernetes string) (*chart.Output, error) {
	input := chart.Input{KubeVersion: kubernetes, StandIns: true, MadeUp: render.IsMadeUp}
	out, failure := b.Build(ctx, a, input)
	if failure == nil || a.Chart == nil || isOutside(failure) {
		return out, failure
	}
	loaded, err := b.Chart(ctx, a)
	if err != nil {
		return nil, err
	}
	if input.APIVersions = loaded.OtherAPIs(); input.APIVersions == nil {
		return nil, failure
	}
	return b.Build(ctx, a, input)
}

// NeedsCluster reports whether an error of Offline may be due only to what it could not know: an object that the chart looks up, or a value that was made up.
func NeedsCluster(err error) bool {
	return !isOutside(err) && errors.As(err, new(chart.Doubtful))
}
