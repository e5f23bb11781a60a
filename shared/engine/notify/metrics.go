package notify

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/config/deployment"
)

// Where the metrics are found in CloudWatch. The dimension's value is the deployment's name.
const (
	Namespace = "Slipway"
	Dimension = "Deployment"
)

// Metric names a metric.
type Metric string

// Counted as runs end, and as rollouts stop for a failure.
const (
	RunsSucceeded  Metric = "RunsSucceeded"
	RunsFailed     Metric = "RunsFailed"
	RunSeconds     Metric = "RunSeconds"
	RolloutsHalted Metric = "RolloutsHalted"
)

// Measured by each sweep.
const (
	Sweeps          Metric = "Sweeps"
	Clusters        Metric = "Clusters"
	ClustersFailing Metric = "ClustersFailing"
	RunsActive      Metric = "RunsActive"
	RunsStalled     Metric = "RunsStalled"
)

// Measure writes one log line that CloudWatch turns into metrics.
func Measure(env *deployment.Env, values map[Metric]float64) {
	if env.Metrics == nil {
		return
	}
	line := map[string]any{Dimension: env.Name}
	var metrics []map[string]Metric
	for _, name := range slices.Sorted(maps.Keys(values)) {
		line[string(name)] = values[name]
		metrics = append(metrics, map[string]Metric{"Name": name})
	}
	line["_aws"] = map[string]any{
		"Timestamp":         time.Now().UnixMilli(),
		"CloudWatchMetrics": []any{map[string]any{"Namespace": Namespace, "Dimensions": [][]string{{Dimension}}, "Metrics": metrics}},
	}
	// There is nowhere to report a log that cannot be written.
	_ = json.NewEncoder(env.Metrics).Encode(line)
}
