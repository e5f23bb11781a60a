//go:build bench

package chart_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/shared/config/addon/chart"
)

func TestRenderingForAFleetTakesAThirdOfHelmsTime(t *testing.T) {
	const clusters, sampled = 100, 5
	root := realCharts(t)
	names := []string{"aws-load-balancer-controller", "ingress-nginx", "karpenter", "metrics-server"}
	timed := func(count int, work func(name, values string)) time.Duration {
		var group errgroup.Group
		group.SetLimit(2)
		start := time.Now()
		for i := range count {
			for _, name := range names {
				group.Go(func() error {
					work(name, fmt.Sprintf("%snameOverride: cluster-%d", neededValues[name], i))
					return nil
				})
			}
		}
		_ = group.Wait()
		return time.Since(start)
	}
	start := time.Now()
	charts := map[string]*chart.Chart{}
	for _, name := range names {
		charts[name] = must(chart.Load(os.DirFS(root), name))(t)
	}
	ours := time.Since(start) + timed(clusters, func(name, values string) {
		in := input(t, values)
		in.StandIns = true
		must(charts[name].Render(t.Context(), in))(t)
	})
	helms := clusters / sampled * timed(sampled, func(name, values string) { helmTemplate(t, filepath.Join(root, name), values, "--include-crds") })
	if t.Logf("%s, and Helm about %s", ours, helms); 3*ours > helms {
		t.Error("that is more than a third")
	}
}
