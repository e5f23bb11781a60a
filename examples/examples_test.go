package examples_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// withOptions turns on the branches that an example's record leaves off.
func withOptions(c *cluster.Cluster) {
	c.ConfigItems["admin_arns"] = "arn:aws:iam::123456789012:role/one,arn:aws:iam::123456789012:user/two"
	c.ConfigItems["labels"], c.ConfigItems["taints"] = "team=shop", "dedicated=shop:NoSchedule"
	c.ConfigItems[examples.ImageItem] = "ami-0fedcba9876543210"
	c.NodePools[len(c.NodePools)-1].DiscountStrategy = "spot"
	if c.IsEKS() {
		managed := c.NodePools[0]
		managed.Name, managed.Profile = "managed", "worker-managed"
		c.NodePools = append(c.NodePools, managed)
	}
}

func TestExamplesRenderCleanlyAndTheirStacksPassCfnLint(t *testing.T) {
	dir := t.TempDir()
	var stacks []string
	for name, example := range map[string]fs.FS{"self-managed": examples.SelfManaged(), "eks": examples.EKS()} {
		plain, snapshot, err := examples.Load(example)
		varied := must(plain, err).Clone()
		withOptions(varied)
		for i, c := range []*cluster.Cluster{plain, varied} {
			report := must(render.Check(t.Context(), render.Input{Cluster: c, Channel: snapshot, Discovered: &render.Discovered{}, ManageEtcd: true, Offline: true}))
			if report.Err() != nil || len(report.Warnings) > 0 {
				t.Fatalf("%s: %v, warnings: %v", name, report.Err(), report.Warnings)
			}
			for _, file := range report.Files {
				if base := filepath.Base(file.Path); base == "stack.yaml" || base == "cluster.yaml" || base == "network.yaml" {
					path := filepath.Join(dir, fmt.Sprintf("%s-%d-%s", name, i, strings.ReplaceAll(file.Path, "/", "-")))
					must(0, os.WriteFile(path, []byte(file.Text), 0o600))
					stacks = append(stacks, path)
				}
			}
		}
	}
	if want := 2*(5+3) + 1; len(stacks) != want {
		t.Fatalf("rendered %v, want %d stacks", stacks, want)
	}
	lint := must(tools.CfnLint(t.Context(), os.Stderr, append([]string{"--regions", "eu-central-1", "--template"}, stacks...)...))
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("cfn-lint: %v\n%s", err, output)
	}
}
