package build

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/shared/config/addon/chart"
	"github.com/slipway-dev/slipway/shared/config/render"
)

// Offline builds an add-on without its cluster. A chart that insists on an API is told that the cluster has it.
func (b *Builder) Offline(ctx context.Context, a render.Addon, kubernetes string) (*chart.Output, error) {
	input := chart.Input{KubeVersion: kubernetes, StandIns: true}
	out, err := b.Build(ctx, a, input)
	if err == nil || a.Chart == nil || isOutside(err) {
		return out, err
	}
	loaded, err := b.Chart(ctx, a)
	if err != nil {
		return nil, err
	}
	input.APIVersions = loaded.EveryAPI()
	return b.Build(ctx, a, input)
}

// NeedsCluster reports whether an error of Offline may be due only to what it could not know: an object that the chart looks up, or a value that was made up.
func (b *Builder) NeedsCluster(ctx context.Context, a render.Addon, err error) bool {
	if a.Chart == nil || isOutside(err) {
		return false
	}
	loaded, loadErr := b.Chart(ctx, a)
	if loadErr != nil {
		return false
	}
	return !slices.ContainsFunc(problemsOf(a, "", err), func(problem render.Problem) bool {
		looksUp := slices.ContainsFunc(loaded.LooksUp(), func(file string) bool { return path.Join(folderOf(a), file) == problem.File })
		return !looksUp && !isAboutMadeUp(problem.Message, "values", a.Values)
	})
}

// isAboutMadeUp reports whether a message of the values' schema names a value that a run will not have.
func isAboutMadeUp(message, at string, value any) bool {
	switch value := value.(type) {
	case string:
		return strings.HasPrefix(message, at+":") && render.IsMadeUp(value)
	case []any:
		for i, item := range value {
			if isAboutMadeUp(message, at+"."+strconv.Itoa(i), item) {
				return true
			}
		}
	case map[string]any:
		for key, item := range value {
			if isAboutMadeUp(message, at+"."+key, item) {
				return true
			}
		}
	}
	return false
}
