package applier_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// createAs makes the object as a client does that applies nothing on the server's side.
func (f *fixture) createAs(manager, manifest string) (resource schema.GroupVersionResource, created *unstructured.Unstructured) {
	f.t.Helper()
	object := &unstructured.Unstructured{}
	f.must(object.UnmarshalJSON(f.set(manifest).Objects[0].JSON))
	resource, _ = meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	created, err := f.in(resource).Create(f.t.Context(), object, metav1.CreateOptions{FieldManager: manager})
	f.must(err)
	return resource, created
}

func specOf(apiVersion, kind, spec string) string {
	return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: x, namespace: NS}, spec: {" + spec + "}}"
}

func TestEachKindIsTakenOverAsItIsAndThenFollowsItsFile(t *testing.T) {
	t.Parallel()
	const (
		pods     = "selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {nodeSelector: {such: none}, containers: [{name: a, image: 'a:1'}]}}"
		stateful = pods + ", replicas: 0, volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
		task     = "template: {spec: {restartPolicy: Never, serviceAccountName: a, containers: [{name: a, image: 'a:1'}]}}"
		scaler   = "maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}"
		ports    = "ports: [{port: 80}]"
	)
	for name, c := range map[string]struct{ apiVersion, kind, before, after string }{
		"a StatefulSet turns OnDelete":   {"apps/v1", "StatefulSet", stateful, stateful + ", updateStrategy: {type: OnDelete}"},
		"a DaemonSet turns to surge":     {"apps/v1", "DaemonSet", pods, pods + ", updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"},
		"a CronJob loses its account":    {"batch/v1", "CronJob", "schedule: '0 0 30 2 *', jobTemplate: {spec: {" + task + "}}", "schedule: '0 0 30 2 *', jobTemplate: {spec: {" + strings.Replace(task, "serviceAccountName: a, ", "", 1) + "}}"},
		"a Job stays as it is":           {"batch/v1", "Job", "suspend: true, " + task, ""},
		"a budget counts the other way":  {"policy/v1", "PodDisruptionBudget", "minAvailable: 1", "maxUnavailable: 1"},
		"an autoscaler changes its pace": {"autoscaling/v2", "HorizontalPodAutoscaler", scaler + ", behavior: {scaleDown: {stabilizationWindowSeconds: 5}}", scaler + ", behavior: {scaleDown: {selectPolicy: Min}}"},
		"an Ingress names its port":      {"networking.k8s.io/v1", "Ingress", "defaultBackend: {service: {name: a, port: {number: 80}}}", "defaultBackend: {service: {name: a, port: {name: http}}}"},
		"a balancer turns internal":      {"v1", "Service", "type: LoadBalancer, externalTrafficPolicy: Local, " + ports, "ports: [{port: 81}]"},
		"a Service turns into a name":    {"v1", "Service", "type: NodePort, " + ports, "type: ExternalName, externalName: a.example.com"},
		"a name turns into a Service":    {"v1", "Service", "type: ExternalName, externalName: a.example.com", ports},
		"a headless Service stays so":    {"v1", "Service", "clusterIP: None, " + ports, "clusterIP: None, ports: [{port: 81}]"},
	} {
		for _, manager := range []string{"helm", "script"} {
			t.Run(name+", after "+manager, func(t *testing.T) {
				f, before, after := newFixture(t), specOf(c.apiVersion, c.kind, c.before), specOf(c.apiVersion, c.kind, c.after)
				resource, created := f.createAs(manager, before)
				f.must(f.plan(before).Err())
				f.sync(before)
				f.equal(f.field(resource, "x", "spec"), created.Object["spec"])
				if f.settled(before); c.after == "" {
					return
				}
				f.must(f.plan(after).Err())
				f.sync(after)
				f.equal(withoutUntracked(f.field(resource, "x", "spec")), withoutUntracked(f.fresh(resource, after)["spec"]))
				f.settled(after)
			})
		}
	}
	for _, manager := range []string{"helm", "kubectl-edit"} {
		t.Run("a variable that "+manager+" has set twice is set once", func(t *testing.T) {
			f, web := newFixture(t), deployment("replicas: 0", "image: web:1, env: [{name: A, value: b}]")
			f.createAs(manager, strings.Replace(web, "env: [", "env: [{name: A, value: a}, {name: B}, {name: B}, ", 1))
			f.must(f.plan(web).Err())
			f.sync(web)
			f.equal(f.field(deployments, "web", "spec"), f.fresh(deployments, web)["spec"])
			f.settled(web)
		})
	}
	t.Run("the items of a List that has a name are applied", func(t *testing.T) {
		f := newFixture(t)
		f.sync("{apiVersion: v1, kind: List, metadata: {name: bundle}, items: [" + configMap("x", "a: b") + "]}")
		f.expectPresent(configMaps, map[string]bool{"x": true})
	})
}
