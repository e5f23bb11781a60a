//go:build bench

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start).Round(10 * time.Millisecond)
}

func medianOfThree(work func()) time.Duration {
	return slices.Sorted(slices.Values([]time.Duration{timed(work), timed(work), timed(work)}))[1]
}

// valuesFile writes a chart's values as they come out for one cluster.
func (s *site) valuesFile(dir, chart, alias string) string {
	file := filepath.Join(dir, chart+"-"+alias+".yaml")
	s.must(os.WriteFile(file, []byte(strings.ReplaceAll(s.files["addons/"+chart+"/values.yaml"], "{{ .Cluster.Alias }}", alias)), 0o600))
	return file
}

func TestBenchValidateAFleetBesideHelm(t *testing.T) {
	const clusters = 100
	charts, dir := publicAddons(t), t.TempDir()
	s := newEKSSite(t, "validated")
	for name := range publicCharts {
		s.withPublicChart(charts, name)
		s.files["addons/"+name+"/values.yaml"] += "\nnameOverride: {{ .Cluster.Alias }}"
	}
	s.save(dir)
	var records []*cluster.Cluster
	for i := range clusters {
		record := s.record.Clone()
		record.Alias, record.LocalID, record.ID = fmt.Sprint("fleet-", i), fmt.Sprint("fleet-", i), strings.Replace(record.ID, "validated", fmt.Sprint("fleet-", i), 1)
		records = append(records, record)
	}
	text, err := registry.EncodeFile(records)
	s.must(err)
	s.must(os.WriteFile(filepath.Join(dir, "clusters.yaml"), text, 0o600))
	helm, err := tools.Find(t.Context(), tools.Helm, os.Stderr)
	s.must(err)
	s.slipway(dir, 0, "version")

	ours := medianOfThree(func() {
		said, _ := s.slipway(dir, 0, "validate", "-f", "clusters.yaml", "--directory", "channel")
		s.contains(said, "fleet-99: valid")
	})
	helms := timed(func() {
		var group errgroup.Group
		group.SetLimit(2)
		for _, record := range records {
			for name := range publicCharts {
				values := s.valuesFile(dir, name, record.Alias)
				group.Go(exec.CommandContext(t.Context(), helm, "template", name, filepath.Join(charts, name), "--include-crds", "--kube-version", "1.34.3", "-f", values).Run)
			}
		}
		s.must(group.Wait())
	})
	fmt.Printf("validate of %d clusters with four charts: %s; %d calls of helm template, two at a time: %s\n", clusters, ours, 4*clusters, helms)
	if 3*ours > helms {
		t.Error("the target is a third of Helm's time")
	}
}

func TestBenchARunWithNoChangeBesideHelm(t *testing.T) {
	charts, dir := publicAddons(t), t.TempDir()
	s := newEKSSite(t, "four-charts")
	provision := func() { s.slipway(dir, 0, "provision", "-f", "clusters.yaml", "--directory", "channel") }
	s.save(dir)
	provision()
	for name := range publicCharts {
		s.withPublicChart(charts, name)
	}
	upgradeEach := func() {
		for name := range publicCharts {
			s.helm("upgrade", "--install", name, filepath.Join(charts, name), "--namespace", name, "--create-namespace", "-f", s.valuesFile(dir, name, s.record.Alias))
		}
	}
	upgradeEach()
	helms := medianOfThree(upgradeEach)
	s.save(dir)
	provision()

	mark := s.Calls.Mark()
	ours := medianOfThree(provision)
	fmt.Printf("a whole run with four charts and no change: %s; one helm upgrade of each: %s\n", ours, helms)
	if writes := s.writesSince(mark); len(writes) > 0 || ours >= helms {
		t.Errorf("the target is less than Helm's time, and no write: %v", writes)
	}
}
