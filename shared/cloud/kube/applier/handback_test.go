package applier_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

func TestAfterAHandBackKubectlRemovesDroppedFieldsAndNoOthers(t *testing.T) {
	f := newFixture(t)
	f.options.InventoryNamespace = f.name
	secret := func(name, keys string) string {
		return "apiVersion: v1\nkind: Secret\nmetadata: {name: " + name + ", namespace: NS}\nstringData: {" + keys + "}"
	}
	const container = "image: web:1, ports: [{containerPort: 80}], env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}"
	kept := []string{configMap("filled", ""), secret("shared", "a: one"), service(80)}
	before := append([]string{configMap("x", "a: one, b: two"), secret("own", "a: one, b: two"), deployment("", container+", {name: GOES, value: x}]")}, kept...)
	f.sync(append(before, configMap("large", "a: "+strings.Repeat("x", 300<<10)), numbered(1, 9))...)
	f.patch("operator", configMaps, "x", `{"data":{"c":"theirs"},"metadata":{"annotations":{"theirs":"too"}}}`)
	f.patch("operator", configMaps, "filled", `{"data":{"c":"theirs"}}`)
	f.patch("operator", secrets, "shared", `{"data":{"c":"eA=="}}`)
	spec := f.field(deployments, "web", "spec")

	f.expectPresent(secrets, map[string]bool{"slipway-inventory-" + f.name: true})
	var tooLarge []applier.ID
	calls := 0
	for left := 1; left > 0; calls++ {
		done, err := applier.HandBack(t.Context(), f.config, f.name, applier.Options{Budget: time.Nanosecond, InventoryNamespace: f.options.InventoryNamespace})
		f.must(err)
		left, tooLarge = done.Left, append(tooLarge, done.TooLarge...)
	}
	f.equal(calls, 2)
	f.equal(tooLarge, []applier.ID{{Kind: "ConfigMap", Namespace: f.name, Name: "large"}})
	f.equal(f.field(deployments, "web", "spec"), spec)
	f.expectPresent(secrets, map[string]bool{"slipway-inventory-" + f.name: false})
	f.equal(applier.SetOf(applier.ID{Kind: "ConfigMap", Namespace: f.name, Name: "x"}, f.get(configMaps, "x").GetAnnotations()), "")

	after := append([]string{configMap("x", "a: one"), secret("own", "a: one"), deployment("", container+"]")}, kept...)
	f.kubectl("---\n"+strings.Join(after, "\n---\n"), "apply", "--validate=false", "-f", "-")
	f.equal(f.field(configMaps, "x", "data"), map[string]any{"a": "one", "c": "theirs"})
	f.equal(f.get(configMaps, "x").GetAnnotations()["theirs"], "too")
	f.equal(f.field(configMaps, "filled", "data"), map[string]any{"c": "theirs"})
	f.equal(f.field(secrets, "own", "data"), map[string]any{"a": "b25l"})
	f.equal(f.field(secrets, "shared", "data"), map[string]any{"a": "b25l", "c": "eA=="})
	web := spec.(map[string]any)["template"].(map[string]any)["spec"].(map[string]any)["containers"].([]any)[0].(map[string]any)
	web["env"] = web["env"].([]any)[:1]
	f.equal(f.field(deployments, "web", "spec"), spec)

	f.expect(f.sync(after...), "web", applier.Updated, "taken over from kubectl apply")
	f.equal(f.field(deployments, "web", "spec"), spec)
}

func TestAnObjectThatCameFromKubectlGoesBackToIt(t *testing.T) {
	f := newFixture(t)
	apply := func(data string) { f.kubectl("---\n"+configMap("x", data), "apply", "--validate=false", "-f", "-") }
	apply("by: kubectl")
	f.sync(configMap("x", "by: kubectl"))
	f.sync(configMap("x", "by: slipway, added: here"))
	_, err := applier.HandBack(t.Context(), f.config, f.name, applier.Options{})
	f.must(err)
	apply("by: kubectl")
	f.equal(f.field(configMaps, "x", "data"), map[string]any{"by": "kubectl"})
}
