package applier_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

func TestHandEdits(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]struct{ manager, patch string }{
		"a changed value is repaired":              {"kubectl-edit", `{"data":{"a":"edited"}}`},
		"a change by any other client is repaired": {"script", `{"data":{"a":"edited"}}`},
		"a removed key is put back":                {"kubectl-patch", `{"data":{"c":null}}`},
		"an added key is removed":                  {"kubectl-edit", `{"data":{"extra":"x"}}`},
		"a removed mark is put back":               {"kubectl-annotate", `{"metadata":{"annotations":{"slipway.dev/mark":null}}}`},
		"cleared managed fields hide no edit":      {"script", `{"data":{"a":"edited"},"metadata":{"managedFields":[{}]}}`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			set := []string{configMap("x", "a: b, c: d"), numbered(0, 2)}
			f.sync(set...)
			f.patch(edit.manager, configMaps, "x", edit.patch)
			f.expect(f.plan(set...), "x", applier.Updated, "edited")
			report := f.sync(set...)
			f.expectSummary(report, "1 updated, 2 unchanged")
			f.expect(report, "x", applier.Updated, "edited")
			f.equal(f.field(configMaps, "x", "data"), map[string]any{"a": "b", "c": "d"})
			f.settled(set...)
		})
	}
	t.Run("a deleted object is created again", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 3))
		f.must(f.in(configMaps).Delete(t.Context(), "c1", metav1.DeleteOptions{}))
		f.expect(f.sync(numbered(0, 3)), "c1", applier.Created, "had been deleted")
		f.expectPresent(configMaps, map[string]bool{"c1": true})
	})
	t.Run("a namespace that is still being deleted comes back with its content", func(t *testing.T) {
		f := newFixture(t)
		set := []string{namespace("NS"), numbered(0, 3)}
		f.sync(set...)
		f.must(f.in(namespaces).Delete(t.Context(), f.name, metav1.DeleteOptions{}))
		f.expectSummary(f.sync(set...), "4 created")
		f.expectPresent(configMaps, map[string]bool{"c0": true})
	})
	t.Run("an edited key of a list item leaves no second item", func(t *testing.T) {
		f := newFixture(t)
		f.sync(service(80))
		want := f.field(services, "front", "spec.ports")
		f.patch("kubectl-edit", services, "front", `{"spec":{"ports":[{"name":"http","port":81}]}}`)
		f.expect(f.plan(service(80)), "front", applier.Updated)
		f.sync(service(80))
		f.equal(f.field(services, "front", "spec.ports"), want)
	})
	t.Run("stringData is watched and swept like data", func(t *testing.T) {
		f := newFixture(t)
		secret := func(data string) string {
			return "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, stringData: {" + data + "}}"
		}
		f.sync(secret("a: hi, b: hi"))
		f.patch("script", secrets, "s", `{"data":{"a":"eA=="}}`)
		f.expect(f.sync(secret("a: hi, b: hi")), "s", applier.Updated)
		f.sync(secret("a: hi"))
		f.equal(f.field(secrets, "s", "data"), map[string]any{"a": "aGk="})
	})
	t.Run("what controllers add, labels and a restart are no edits", func(t *testing.T) {
		f := newFixture(t)
		set := []string{configMap("x", "a: b"), deployment("", "image: web:1"),
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}, rules: [],
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}}`}
		f.sync(set...)
		f.patch("operator", configMaps, "x", `{"data":{"injected":"x"}}`)
		f.patch("kubectl-edit", configMaps, "x", `{"metadata":{"labels":{"team":"a"}}}`)
		f.patch("kubectl-edit", deployments, "web", `{"spec":{"replicas":2}}`)
		f.patch("kubectl-rollout", deployments, "web", `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"now"}}}}}`)
		f.eventually("the role is aggregated", func() bool {
			role, err := f.admin.Resource(clusterRoles).Get(t.Context(), f.name, metav1.GetOptions{})
			return err == nil && role.Object["rules"] != nil
		})
		f.settled(set...)
	})
}

func TestReplicas(t *testing.T) {
	t.Parallel()
	scale := func(f *fixture, manager, replicas string) {
		f.patch(manager, deployments, "web", `{"spec":{"replicas":`+replicas+`}}`, "scale")
	}
	t.Run("an autoscaler keeps them until the file names a new number", func(t *testing.T) {
		f := newFixture(t)
		f.sync(deployment("replicas: 1", "image: web:1"))
		scale(f, "kube-controller-manager", "3")
		f.settled(deployment("replicas: 1", "image: web:1"))
		f.sync(deployment("replicas: 1", "image: web:2"))
		f.equal(f.field(deployments, "web", "spec.replicas"), int64(3))
		f.sync(deployment("replicas: 2", "image: web:2"))
		f.equal(f.field(deployments, "web", "spec.replicas"), int64(2))
	})
	const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: NS},
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	t.Run("an autoscaler of the set keeps them against any number but zero", func(t *testing.T) {
		f := newFixture(t)
		f.sync(deployment("replicas: 1", "image: web:1"), autoscaler)
		scale(f, "kube-controller-manager", "5")
		f.sync(deployment("replicas: 2", "image: web:1"), autoscaler)
		f.equal(f.field(deployments, "web", "spec.replicas"), int64(5))
		f.settled(deployment("replicas: 2", "image: web:1"), autoscaler)
		f.sync(deployment("replicas: 0", "image: web:1"), autoscaler)
		f.equal(f.field(deployments, "web", "spec.replicas"), int64(0))
		f.sync(deployment("replicas: 2", "image: web:1"), autoscaler)
		f.equal(f.field(deployments, "web", "spec.replicas"), int64(2))
	})
	t.Run("scaling by hand is an edit", func(t *testing.T) {
		f := newFixture(t)
		f.sync(deployment("replicas: 1", "image: web:1"))
		scale(f, "kubectl", "0")
		f.expect(f.sync(deployment("replicas: 1", "image: web:1")), "web", applier.Updated, "edited")
		f.equal(f.field(deployments, "web", "spec.replicas"), int64(1))
	})
	t.Run("an autoscaler outside the set keeps them too, as does one that patches the object itself", func(t *testing.T) {
		f := newFixture(t)
		f.sync(deployment("replicas: 1", "image: web:1"))
		f.patch("kube-downscaler", deployments, "web", `{"spec":{"replicas":0}}`)
		f.settled(deployment("replicas: 1", "image: web:1"))
		f.kubectl(document(autoscaler), "create", "-f", "-")
		scale(f, "kube-controller-manager", "5")
		f.sync(deployment("replicas: 2", "image: web:1"))
		f.equal(f.field(deployments, "web", "spec.replicas"), int64(5))
	})
	for _, manager := range []string{applier.FieldManager, "helm"} {
		t.Run("taking them out of a file that "+manager+" applied keeps the size", func(t *testing.T) {
			f := newFixture(t)
			if manager == "helm" {
				f.kubectl(deployment("replicas: 4", "image: web:1"), "create", "--field-manager=helm", "-f", "-")
			} else {
				f.sync(deployment("replicas: 4", "image: web:1"))
			}
			f.equal(f.planned(deployment("", "image: web:1"))["spec"].(map[string]any)["replicas"], int64(4))
			f.sync(deployment("", "image: web:1"))
			f.equal(f.field(deployments, "web", "spec.replicas"), int64(4))
			f.settled(deployment("", "image: web:1"))
		})
	}
}

func TestTakeover(t *testing.T) {
	t.Parallel()
	apply := func(f *fixture, mode string, manifests ...string) {
		f.kubectl("---\n"+strings.Join(manifests, "\n---\n"), "apply", mode, "--validate=false", "-f", "-")
	}
	const clientSide, lastApplied = "--server-side=false", "kubectl.kubernetes.io/last-applied-configuration"
	for _, mode := range []string{clientSide, "--server-side"} {
		t.Run("after kubectl apply "+mode+", dropped fields vanish and other controllers' stay", func(t *testing.T) {
			f := newFixture(t)
			apply(f, mode, configMap("x", "a: one, b: two"), service(80))
			f.patch("operator", configMaps, "x", `{"data":{"c":"theirs"}}`)
			set := []string{configMap("x", "a: one"), service(81)}
			f.expect(f.sync(set...), "x", applier.Updated, "taken over from kubectl apply")
			f.equal(f.field(configMaps, "x", "data"), map[string]any{"a": "one", "c": "theirs"})
			f.equal(f.get(configMaps, "x").GetAnnotations()[lastApplied], "")
			f.settled(set...)
		})
	}
	t.Run("an object from before managed fields loses its dropped fields too", func(t *testing.T) {
		f := newFixture(t)
		apply(f, clientSide, configMap("x", "a: one, b: two"))
		f.patch("script", configMaps, "x", `{"data":{"c":"theirs"},"metadata":{"managedFields":[{}]}}`)
		f.sync(configMap("x", "a: one"))
		f.equal(f.field(configMaps, "x", "data"), map[string]any{"a": "one", "c": "theirs"})
		f.settled(configMap("x", "a: one"))
	})
	t.Run("no pod template changes, on the way in or on the way back", func(t *testing.T) {
		f := newFixture(t)
		const rest = ", ports: [{containerPort: 80}], readinessProbe: {httpGet: {port: 80}}"
		// The first image leaves a pull policy that the second would not get by default.
		apply(f, clientSide, deployment("", "image: web:latest"+rest))
		web := deployment("", "image: web:1"+rest)
		apply(f, clientSide, web)
		f.patch("kube-controller-manager", deployments, "web", `{"spec":{"replicas":2}}`, "scale")
		want := f.field(deployments, "web", "spec")
		for range 2 {
			f.expect(f.sync(web), "web", applier.Updated, "taken over")
			f.equal(f.field(deployments, "web", "spec"), want)
			f.settled(web)
			apply(f, clientSide, web)
			f.equal(f.field(deployments, "web", "spec"), want)
		}
	})
	t.Run("a key without a value is absent, as under kubectl", func(t *testing.T) {
		f := newFixture(t)
		set := []string{configMap("x", "a: b, empty: "), deployment("", "image: web:1, resources: {limits: {cpu: , memory: 1Gi}}")}
		apply(f, clientSide, set...)
		look := func() []any { return []any{f.field(configMaps, "x", "data"), f.field(deployments, "web", "spec")} }
		want := look()
		f.sync(set...)
		f.equal(look(), want)
	})
	t.Run("a default that stands in the way of a new strategy is dropped", func(t *testing.T) {
		f := newFixture(t)
		f.sync(deployment("", "image: web:1"))
		changed := deployment("strategy: {type: Recreate}", "image: web:1")
		f.expect(f.plan(changed), "web", applier.Updated)
		f.sync(changed)
		f.equal(f.field(deployments, "web", "spec.strategy"), map[string]any{"type": "Recreate"})
	})
}
