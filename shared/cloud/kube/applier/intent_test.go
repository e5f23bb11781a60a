package applier_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

func TestTakingOverFromOtherTools(t *testing.T) {
	t.Parallel()
	const kept = "image: web:1, env: [{name: KEPT, value: '1'}"
	for tool, commands := range map[string][]string{
		"Helm":           {"create --field-manager=helm", "apply --server-side --field-manager=helm", "create --field-manager=terraform-provider-helm_v2.17.0_x5"},
		"kubectl create": {"create", "create --save-config"},
		"Argo CD":        {"apply --field-manager=argocd-controller", "apply --server-side --field-manager=argocd-controller"},
		"Flux":           {"apply --server-side --field-manager=kustomize-controller", "create --field-manager=helm-controller"},
	} {
		for _, command := range commands {
			t.Run(command, func(t *testing.T) {
				f, web := newFixture(t), deployment("", kept+"]")
				f.kubectl(deployment("", kept+", {name: OLD, value: '1'}]"), append(strings.Fields(command), "-f", "-")...)
				f.patch("injector", deployments, "web", `{"spec":{"template":{"metadata":{"annotations":{"injected":"x"}}}}}`)
				f.expect(f.plan(web), "web", applier.Updated, "taken over from "+tool)
				planned := f.planned(web)
				f.sync(web)
				f.equal(f.field(deployments, "web", "spec"), planned["spec"])
				f.equal(f.container()["env"], []any{map[string]any{"name": "KEPT", "value": "1"}})
				f.equal(f.field(deployments, "web", "spec.template.metadata.annotations.injected"), "x")
				f.settled(web)
			})
		}
	}
	t.Run("a program that is built on Helm is known by the mark of its release", func(t *testing.T) {
		f := newFixture(t)
		f.kubectl(document(with("annotations: {meta.helm.sh/release-name: shop}", configMap("x", "a: b, old: c"))), "create", "--field-manager=installer", "-f", "-")
		f.expect(f.sync(configMap("x", "a: b")), "x", applier.Updated, "taken over from Helm")
		f.equal(f.field(configMaps, "x", "data"), map[string]any{"a": "b"})
	})
	t.Run("a Secret whose file has no values keeps them", func(t *testing.T) {
		f, placeholder := newFixture(t), "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}}"
		f.kubectl("", "--namespace", f.name, "create", "secret", "generic", "s", "--from-literal=a=hi")
		f.patch("kubectl-patch", secrets, "s", `{"data":{"b":"aGk="}}`)
		f.sync(placeholder)
		f.equal(f.field(secrets, "s", "data"), map[string]any{"a": "aGk=", "b": "aGk="})
		f.settled(placeholder)
	})
	t.Run("what Argo CD tracks is refused until it is annotated", func(t *testing.T) {
		f := newFixture(t)
		f.kubectl(document(with("annotations: {argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:NS/x'}", configMap("x", "a: b"))), "apply", "--field-manager=argocd-controller", "-f", "-")
		f.expect(f.plan(configMap("x", "a: c")), "x", applier.Failed, "Argo CD's Application shop", "slipway.dev/takeover")
		f.equal(f.expect(f.try(configMap("x", "a: c")), "x", applier.Failed).Retryable, false)
		f.expectNoWrite()
		f.sync(annotated("takeover", "true", configMap("x", "a: c")))
		f.sync(configMap("x", "a: c"))
	})
	t.Run("what Flux reconciles is refused until that ends, and again when it returns", func(t *testing.T) {
		f := newFixture(t)
		const group = "kustomize.toolkit.fluxcd.io"
		f.create(definitions, strings.NewReplacer("NS.example.com", group, "Widget", "Kustomization", "widgets", "kustomizations").Replace(freeDefinition))
		f.kubectl("", "wait", "--for=jsonpath={.status.acceptedNames.kind}=Kustomization", "crd/kustomizations."+group)
		kustomizations := schema.GroupVersionResource{Group: group, Version: "v1", Resource: "kustomizations"}
		f.create(kustomizations, "{apiVersion: "+group+"/v1, kind: Kustomization, metadata: {name: apps, namespace: NS}}")
		for range 2 {
			f.patch("operator", kustomizations, "apps", `{"spec":{"suspend":false}}`)
			f.kubectl(document(with("labels: {"+group+"/name: apps, "+group+"/namespace: NS}", configMap("x", "a: b"))),
				"apply", "--server-side", "--force-conflicts", "--field-manager=kustomize-controller", "-f", "-")
			f.expect(f.try(configMap("x", "a: c")), "x", applier.Failed, "Flux's Kustomization NS/apps")
			f.patch("operator", kustomizations, "apps", `{"spec":{"suspend":true}}`)
			f.expect(f.sync(configMap("x", "a: c")), "x", applier.Updated, "from Flux")
			f.equal(len(f.get(configMaps, "x").GetLabels()), 0)
		}
	})
}

func (f *fixture) container() map[string]any {
	return f.field(deployments, "web", "spec.template.spec.containers").([]any)[0].(map[string]any)
}

func TestTheFilesIntentWins(t *testing.T) {
	t.Parallel()
	for _, manager := range []string{"kubectl-patch", "kubectl-label", "script"} {
		t.Run("what has left the file leaves the object, though "+manager+" has set it too", func(t *testing.T) {
			f := newFixture(t)
			f.kubectl(document(configMap("x", "kept: a")), "apply", "-f", "-")
			f.patch(manager, configMaps, "x", `{"data":{"extra":"a"},"metadata":{"labels":{"team":"a","theirs":"a"}}}`)
			f.sync(with("labels: {team: a}", configMap("x", "kept: a, extra: a")))
			f.sync(configMap("x", "kept: a"))
			f.equal([]any{f.field(configMaps, "x", "data"), f.get(configMaps, "x").GetLabels()}, []any{map[string]any{"kept": "a"}, map[string]string{"theirs": "a"}})
			f.sync(with("labels: {theirs: null}", configMap("x", "kept: a")))
			f.equal(len(f.get(configMaps, "x").GetLabels()), 0)
		})
	}
	t.Run("a null is stored where the schema has a place for it", func(t *testing.T) {
		f := newFixture(t)
		set := []string{freeDefinition, strings.Replace(widget, "size: 3", "size: null, spec: {limits: {cpu: null, memory: 1Gi}}", 1)}
		f.sync(set...)
		f.equal(f.field(f.widgets(), "gear", "spec.limits"), map[string]any{"cpu": nil, "memory": "1Gi"})
		f.settled(set...)
	})
	for name, c := range map[string][2]string{
		"strategy": {deployment("", "image: web:1"), deployment("strategy: {type: Recreate, rollingUpdate: null}", "image: web:1")},
		"variable": {deployment("", "image: web:1, env: [{name: A, value: a}]"), deployment("", "image: web:1, env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]")},
		"probe":    {deployment("", "image: web:1, livenessProbe: {httpGet: {port: 80}}"), deployment("", "image: web:1, livenessProbe: {tcpSocket: {port: 80}}")},
		"volume":   {withSpec("volumes: [{name: v, configMap: {name: c}}]", deployment("", "image: web:1")), withSpec("volumes: [{name: v, emptyDir: {}}]", deployment("", "image: web:1"))},
	} {
		for _, manager := range []string{"kubectl-create", "script"} {
			t.Run("another kind of "+name+" displaces that of "+manager, func(t *testing.T) {
				f := newFixture(t)
				f.kubectl(c[0], "create", "--field-manager="+manager, "-f", "-")
				f.sync(c[0])
				f.must(f.plan(c[1]).Err())
				f.sync(c[1])
				f.equal(f.field(deployments, "web", "spec"), f.fresh(deployments, c[1])["spec"])
				f.settled(c[1])
			})
		}
	}
	t.Run("managed fields of a version that the definition has dropped are no obstacle", func(t *testing.T) {
		f := newFixture(t)
		const version = "  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}"
		beta := strings.Replace(version, "v1", "v1beta1", 1)
		old := f.widgets()
		old.Version = "v1beta1"
		f.sync(strings.Replace(widgetDefinition, version, beta, 1), strings.Replace(widget, "/v1", "/v1beta1", 1))
		f.patch("operator", old, "gear", `{"metadata":{"finalizers":["example.com/cleanup"]}}`)
		f.sync(widgetDefinition+"\n"+strings.Replace(beta, "storage: true", "storage: false", 1), widget)
		f.patch("migrator", f.widgets(), "gear", `{"metadata":{"labels":{"migrated":"yes"}}}`)
		f.patch("migrator", definitions, "widgets.NS.example.com", `{"status":{"storedVersions":["v1"]}}`, "status")
		f.sync(widgetDefinition, widget)
		f.eventually("the version is gone", func() bool {
			return len(f.plan(strings.Replace(widget, "/v1", "/v1beta1", 1)).Where(func(c applier.Change) bool { return strings.Contains(c.Detail, "does not serve") })) > 0
		})
		uid, larger := f.get(f.widgets(), "gear").GetUID(), strings.Replace(widget, "size: 3", "size: 4", 1)
		f.must(f.plan(widgetDefinition, larger).Err())
		f.sync(widgetDefinition, larger)
		gear := f.get(f.widgets(), "gear")
		f.equal([]any{gear.GetUID(), gear.GetFinalizers(), gear.Object["size"]}, []any{uid, []string{"example.com/cleanup"}, int64(4)})
	})
}

func TestAnInjectedCAStays(t *testing.T) {
	f := newFixture(t)
	injected := base64.StdEncoding.EncodeToString(f.config.CAData)
	client := func(bundle string) string {
		return "clientConfig: {service: {name: hooks, namespace: NS}, caBundle: '" + bundle + "'}"
	}
	set := func(bundle, rest string) []string {
		return []string{
			webhook("Validating", client(bundle)+rest), webhook("Mutating", client("")+rest),
			widgetDefinition + "\n  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], " + client(bundle) + "}}",
		}
	}
	bundleOf := func(resource string) any {
		hooks := f.field(schema.GroupVersionResource{Group: "admissionregistration.k8s.io", Version: "v1", Resource: resource + "webhookconfigurations"}, "NS", "webhooks")
		found, _, _ := unstructured.NestedString(hooks.([]any)[0].(map[string]any), "clientConfig", "caBundle")
		return found
	}
	f.sync(set("Cg==", "")...)
	for _, kind := range []string{"validating", "mutating"} {
		f.kubectl("", "patch", kind+"webhookconfiguration", f.name, "-p", f.expand(`{"webhooks":[{"name":"NS.example.com","clientConfig":{"caBundle":"`+injected+`"}}]}`))
	}
	f.patch("cainjector", definitions, "widgets.NS.example.com", `{"spec":{"conversion":{"webhook":{"clientConfig":{"caBundle":"`+injected+`"}}}}}`)
	f.settled(set("Cg==", "")...)
	f.sync(set("", ", timeoutSeconds: 3")...)
	f.equal([]any{bundleOf("validating"), bundleOf("mutating"), f.field(definitions, "widgets.NS.example.com", "spec.conversion.webhook.clientConfig.caBundle")}, []any{injected, injected, injected})
	own := base64.StdEncoding.EncodeToString([]byte(string(f.config.CAData) + "\n"))
	f.sync(set(own, "")...)
	f.equal(bundleOf("validating"), own)
}
