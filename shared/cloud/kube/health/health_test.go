package health

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

var changed = time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC)

var versions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1", "Pod": "v1", "PersistentVolumeClaim": "v1",
	"APIService": "apiregistration.k8s.io/v1", "Widget": "example.com/v1",
}

// objectOf is at its second generation.
func objectOf(t *testing.T, kind, spec, status string) *unstructured.Unstructured {
	t.Helper()
	text, err := yaml.YAMLToJSON([]byte("{apiVersion: " + versions[kind] + ", kind: " + kind + ", metadata: {name: web, uid: web, generation: 2}, spec: {" + spec + "}, status: {" + status + "}}"))
	object := &unstructured.Unstructured{}
	if err == nil {
		err = object.UnmarshalJSON(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAnObjectIsJudgedByItsStatus(t *testing.T) {
	const (
		two      = "observedGeneration: 2, replicas: 2, readyReplicas: 2, availableReplicas: 2, "
		onDelete = "updateStrategy: {type: OnDelete}"
		daemons  = "observedGeneration: 2, desiredNumberScheduled: 2, "
	)
	overdue := func(at string) string {
		return "observedGeneration: 2, conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded, lastUpdateTime: '2020-01-01T" + at + ":00Z'}]"
	}
	for name, c := range map[string]struct {
		kind, spec, status string
		want               Verdict
	}{
		"rolled out":      {"Deployment", "replicas: 2", two + "updatedReplicas: 2, conditions: [{type: Available, status: 'True'}]", Verdict{Updated: 2}},
		"old pods only":   {"Deployment", "replicas: 2", two, Verdict{Trouble: "Updated: 0/2"}},
		"not seen yet":    {"Deployment", "replicas: 2", "observedGeneration: 1, readyReplicas: 2", Verdict{Trouble: unobserved}},
		"paused":          {"Deployment", "replicas: 2, paused: true", "", Verdict{}},
		"at zero":         {"Deployment", "replicas: 0", "", Verdict{}},
		"overdue":         {"Deployment", "replicas: 2", overdue("12:10"), Verdict{Trouble: "0 of 2 pods are ready", Stuck: true}},
		"overdue before":  {"Deployment", "replicas: 2", overdue("11:50"), Verdict{Trouble: "0 of 2 pods are ready"}},
		"pods refused":    {"Deployment", "replicas: 2", "observedGeneration: 2, conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate, message: quota}]", Verdict{Trouble: "FailedCreate: quota"}},
		"left to people":  {"StatefulSet", "replicas: 2, " + onDelete, two, Verdict{}},
		"partitioned":     {"StatefulSet", "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}", two + "updatedReplicas: 1", Verdict{Updated: 1}},
		"on no node":      {"DaemonSet", "", "observedGeneration: 2", Verdict{}},
		"half way":        {"DaemonSet", "", daemons + "numberAvailable: 2, updatedNumberScheduled: 1", Verdict{Trouble: "1 of 2 pods are updated", Updated: 1}},
		"OnDelete":        {"DaemonSet", onDelete, daemons + "numberAvailable: 2", Verdict{}},
		"running":         {"Job", "", "active: 1", Verdict{Trouble: "it has not finished"}},
		"suspended":       {"Job", "suspend: true", "", Verdict{}},
		"complete":        {"Job", "", "conditions: [{type: Complete, status: 'True'}]", Verdict{}},
		"out of tries":    {"Job", "", "conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded}]", Verdict{Trouble: "it has failed: BackoffLimitExceeded", Hopeless: true}},
		"succeeded":       {"Pod", "", "phase: Succeeded", Verdict{}},
		"failed":          {"Pod", "", "phase: Failed", Verdict{Trouble: "it has failed", Hopeless: true}},
		"bound":           {"PersistentVolumeClaim", "", "phase: Bound", Verdict{}},
		"not checked yet": {"APIService", "", "", Verdict{Trouble: unobserved}},
		"available":       {"APIService", "", "conditions: [{type: Available, status: 'True'}]", Verdict{}},
		"without pods":    {"APIService", "", "conditions: [{type: Available, status: 'False', reason: MissingEndpoints}]", Verdict{Trouble: "it is not Available: MissingEndpoints", Secondary: true}},
		"unreachable":     {"APIService", "", "conditions: [{type: Available, status: 'False', reason: FailedDiscoveryCheck}]", Verdict{Trouble: "it is not Available: FailedDiscoveryCheck"}},
		"silent":          {"Widget", "", "", Verdict{}},
		"oddly shaped":    {"Widget", "", "observedGeneration: abc, conditions: [ready, {type: 1}]", Verdict{}},
		"behind":          {"Widget", "", "observedGeneration: 1, conditions: [{type: Stalled, status: 'True'}]", Verdict{Trouble: unobserved}},
		"undecided":       {"Widget", "", "conditions: [{type: Ready, status: Unknown}, {type: Available, status: 'True'}]", Verdict{Trouble: "it is not Ready"}},
		"busy":            {"Widget", "", "conditions: [{type: Reconciling, status: 'True'}]", Verdict{Trouble: "it is Reconciling"}},
		"stalled":         {"Widget", "", "conditions: [{type: Stalled, status: 'True', reason: BadSpec}]", Verdict{Trouble: "it is Stalled: BadSpec", Hopeless: true}},
	} {
		t.Run(c.kind+" "+name, func(t *testing.T) { expect(t, Of(objectOf(t, c.kind, c.spec, c.status), changed), c.want) })
	}
}

func TestOnlyConditionsWithoutAGenerationAreUndated(t *testing.T) {
	for status, want := range map[string]bool{
		"": false, "conditions: [{type: Ready}]": true, "conditions: [{type: Ready, observedGeneration: 1}]": false, "observedGeneration: 1, conditions: [{type: Available}]": false,
	} {
		if got := Undated(objectOf(t, "Widget", "", status)); got != want {
			t.Errorf("%q: got %v", status, got)
		}
	}
}
