//go:build bench

package apischema

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/config/source"
)

func TestBenchAFleetWithFourCharts(t *testing.T) {
	const clusters, target = 100, 2 * time.Second
	text := strings.Join(realCharts(t, false), "\n---\n") + `
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: a}, spec: {template: {spec: {requirements: [], nodeClassRef: {group: a, kind: b, name: c}}}}}
---
{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: a},
  spec: {role: a, amiSelectorTerms: [{alias: al2023@latest}], subnetSelectorTerms: [{id: subnet-a}], securityGroupSelectorTerms: [{id: sg-a}]}}`
	shared := must(source.Parse("", "charts.yaml", []byte(text)))
	var checker Checker
	start := time.Now()
	for i := range clusters {
		var objects []source.Object
		for _, object := range shared {
			// Only the definitions are the same for all.
			if object.Definition == nil {
				object.JSON = fmt.Appendf(nil, "%s%*s", object.JSON, i, "")
			}
			objects = append(objects, object)
		}
		for _, found := range must(checker.Check(t.Context(), objects, Cluster{Minor: 34})) {
			if len(found) > 0 {
				t.Fatal(found)
			}
		}
	}
	took := time.Since(start)
	t.Logf("%d clusters with %d objects each: %v", clusters, len(shared), took.Round(time.Millisecond))
	if took > target {
		t.Errorf("the target is %v", target)
	}
}
