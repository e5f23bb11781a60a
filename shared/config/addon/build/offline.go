package build

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway-dev/slipway/shared/config/addon/chart"
	"github.com/slipway-dev/slipway/shared/config/apischema"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// Offline builds an add-on without its cluster. A chart first sees the APIs that `helm template` shows it. If it insists
// on another, it is told that the cluster has it, and if it picks one that the cluster cannot have, it is shown those of the cluster's version.
func (b *Builder) Offline(ctx context.Context, a render.Addon, kubernetes string) (*chart.Output, error) {
	input := chart.Input{KubeVersion: kubernetes, StandIns: true, MadeUp: render.IsMadeUp}
	out, err := b.Build(ctx, a, input)
	if a.Chart == nil || err != nil && isOutside(err) {
		return out, err
	}
	if loaded, loadErr := b.Chart(ctx, a); err != nil && loadErr == nil {
		if input.APIVersions = loaded.OtherAPIs(); input.APIVersions != nil {
			out, err = b.Build(ctx, a, input)
		}
	}
	var minor uint
	if parsed, err := version.ParseGeneric(kubernetes); err == nil {
		minor = parsed.Minor()
	}
	if err != nil || !slices.ContainsFunc(All(out), func(object source.Object) bool { return !apischema.LifetimeOf(object).Covers(minor) }) {
		return out, err
	}
	input.APIVersions = apischema.Served(minor, input.APIVersions)
	return b.Build(ctx, a, input)
}

// NeedsCluster reports whether an error of Offline may be due only to what it could not know: an object that the chart looks up, or a value that was made up.
func NeedsCluster(err error) bool {
	return !isOutside(err) && errors.As(err, new(chart.Doubtful))
}
