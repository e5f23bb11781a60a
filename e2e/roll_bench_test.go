//go:build bench

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/examples"
)

// TestBenchSixNodesInDirectMode times the whole command, stack update and manifests included.
func TestBenchSixNodesInDirectMode(t *testing.T) {
	const nodes, target = 6, 20 * time.Second
	s, dir := newSite(t, "six").small(), t.TempDir()
	provision := []string{"provision", "-f", "clusters.yaml", "--directory", "channel"}
	workers := &s.record.NodePools[1]
	workers.MinSize, workers.MaxSize = nodes, nodes
	s.record.ConfigItems["hello_replicas"] = fmt.Sprint(nodes)
	s.save(dir)
	s.slipway(dir, 0, provision...)
	checkWorkload := s.guardWorkload()

	workers.ConfigItems = map[string]string{examples.ImageItem: nextImage}
	s.save(dir)
	mark, began := s.Calls.Mark(), time.Now()
	_, log := s.slipway(dir, 0, provision...)
	took := time.Since(began)

	checkWorkload()
	s.contains(log, "6 nodes replaced")
	s.expectCleanedUp(workers.Name, fixedSize(nodes))
	fmt.Printf("%d nodes, and as many pods under a budget of one, direct mode: %s, %d calls\n", nodes, took.Round(100*time.Millisecond), len(s.Calls.Since(mark)))
	if took > target {
		t.Errorf("the target is %s:\n%s", target, log)
	}
}
