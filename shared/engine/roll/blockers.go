package roll

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

// Blockers names the budgets that would refuse an eviction from these nodes now, and the pods that would not come back. It only reads.
func Blockers(ctx context.Context, api drain.Cluster, nodes []drain.Node) (lines []string, _ error) {
	drainer, loads := drain.Drainer{Cluster: &recalling{Cluster: api}}, make([]drain.Load, len(nodes))
	err := parallel.Each(parallelNodes, nodes, func(i int, node drain.Node) (err error) {
		loads[i], err = drainer.Inspect(ctx, node)
		return err
	})
	held := map[string][]string{}
	for _, load := range loads {
		for _, blocker := range load.Blocked {
			if blocker.Denial != "" {
				lines = append(lines, blocker.String())
				continue
			}
			budgets := strings.Join(blocker.Budgets, " and ")
			held[budgets] = append(held[budgets], blocker.Pod)
		}
	}
	for _, budgets := range slices.Sorted(maps.Keys(held)) {
		lines = append(lines, fmt.Sprintf("budget %s holds %s", budgets, progress.Names(slices.Sorted(slices.Values(held[budgets])))))
	}
	return lines, err
}

// homeless names some pods of a pool that is to be emptied which suit no other node as the cluster is now.
func (p *pool) homeless(ctx context.Context, api drain.Cluster) (lines []string, err error) {
	if p.seen.Workloads, err = api.Workloads(ctx); err != nil {
		return nil, err
	}
	p.plan.Report.waits = nil
	p.allHaveHomes()
	for _, wait := range p.plan.Report.waits[:min(len(p.plan.Report.waits), mostDetails)] {
		lines = append(lines, wait.text)
	}
	return lines, nil
}
