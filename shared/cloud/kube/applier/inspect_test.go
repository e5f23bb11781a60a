package applier_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

// rewrite changes what applies send, as a mutating webhook would.
func (f *fixture) rewrite(old, replacement string) {
	f.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method == http.MethodPatch {
			body, err := io.ReadAll(request.Body)
			if err != nil {
				return nil, err
			}
			body = bytes.ReplaceAll(body, []byte(old), []byte(replacement))
			request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		return next.RoundTrip(request)
	}
}

func TestUnchangedMeansThatItMatchesItsFile(t *testing.T) {
	t.Parallel()
	const pod = "/spec/template/spec/"
	web := strings.Replace(deployment("replicas: 0", "image: web:1, env: [{name: A}, {name: B}], ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]"),
		"spec: {containers", "spec: {initContainers: [{name: a, image: a}, {name: b, image: b}], containers", 1)
	for _, list := range []string{"initContainers", "containers/0/env", "containers/0/ports"} {
		t.Run(list+" are put back in order", func(t *testing.T) {
			f := newFixture(t)
			f.sync(web)
			want := f.field(deployments, "web", "spec")
			f.kubectl("", "--namespace", f.name, "patch", "deployment/web", "--type=json", "-p", fmt.Sprintf(`[{"op":"move","from":"%s/1","path":"%[1]s/0"}]`, pod+list))
			f.expect(f.plan(web), "web", applier.Updated, "another order")
			f.expect(f.sync(web), "web", applier.Updated, strings.Replace(list, "/0/", ".", 1))
			f.equal(f.field(deployments, "web", "spec"), want)
			f.settled(web)
		})
	}
	t.Run("a controller's item may stand between ours", func(t *testing.T) {
		f := newFixture(t)
		f.sync(web)
		f.kubectl("", "--namespace", f.name, "patch", "deployment/web", "--field-manager=injector", "--type=json", "-p", `[{"op":"add","path":"`+pod+`containers/0/env/1","value":{"name":"C"}}]`)
		f.settled(web)
	})
	t.Run("an order that admission insists on is no edit", func(t *testing.T) {
		f := newFixture(t)
		f.rewrite(`{"name":"A"},{"name":"B"}`, `{"name":"B"},{"name":"A"}`)
		f.sync(web)
		f.equal(f.container()["env"].([]any)[0], map[string]any{"name": "B"})
		f.settled(web)
	})
	t.Run("a null that an earlier release dropped is stored, and nothing else is written", func(t *testing.T) {
		f := newFixture(t)
		set := []string{freeDefinition, strings.Replace(widget, "size: 3", "spec: {cpu: null, memory: 1Gi}", 1),
			strings.NewReplacer("size: 3", "size: null", "gear", "plain").Replace(widget), configMap("x", "a: null")}
		f.rewrite(`"cpu":null,`, "")
		f.sync(set...)
		f.intercept = nil
		report := f.sync(set...)
		f.expectSummary(report, "1 updated, 3 unchanged")
		f.expect(report, "gear", applier.Updated, "null of spec.cpu")
		f.equal(f.field(f.widgets(), "gear", "spec"), map[string]any{"cpu": nil, "memory": "1Gi"})
		f.settled(set...)
	})
	t.Run("a label that the file sets to null does not come back by hand", func(t *testing.T) {
		f, file := newFixture(t), with("labels: {debug: null}", configMap("x", "a: b"))
		f.sync(file)
		f.patch("kubectl-label", configMaps, "x", `{"metadata":{"labels":{"debug":"on","team":"a"}}}`)
		f.expect(f.sync(file), "x", applier.Updated, "edited")
		f.equal(f.get(configMaps, "x").GetLabels(), map[string]string{"team": "a"})
		f.settled(file)
	})
	t.Run("a map or a list of a custom resource that loses its last entry is empty, and not null", func(t *testing.T) {
		f := newFixture(t)
		definition := strings.Replace(listDefinition, "tags: {", "limits: {type: object, additionalProperties: {type: string}}, tags: {", 1)
		gear := func(spec string) string { return strings.Replace(widget, "size: 3", "spec: {"+spec+"}", 1) }
		full, empty := gear("limits: {cpu: a}, steps: [{name: a}], free: {a: b}"), gear("limits: {}, steps: [], free: {}")
		f.sync(definition, full)
		f.expect(f.try(definition, gear("limits: {}, tags: 3")), "gear", applier.Failed)
		f.equal(f.field(f.widgets(), "gear", "spec.limits.cpu"), "a")
		want := f.fresh(f.widgets(), empty)["spec"]
		f.equal(f.planned(definition, empty)["spec"], want)
		f.sync(definition, empty)
		f.equal(f.field(f.widgets(), "gear", "spec"), want)
		f.settled(definition, empty)
	})
	t.Run("a service account that leaves the file leaves the pods", func(t *testing.T) {
		f := newFixture(t)
		for _, account := range []string{"serviceAccountName: a, ", "", "serviceAccount: b, ", "serviceAccount: c, ", "serviceAccountName: '', "} {
			file := strings.Replace(web, "spec: {init", "spec: {"+account+"init", 1)
			f.sync(file)
			f.equal(f.field(deployments, "web", "spec"), f.fresh(deployments, file)["spec"])
		}
	})
}

func TestWhatControllersOwnStaysTheirs(t *testing.T) {
	t.Parallel()
	t.Run("a certificate in a blank value of a Secret", func(t *testing.T) {
		f := newFixture(t)
		file := "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: NS}, data: {tls.crt: '', tls.key: '', note: ''}}"
		f.sync(file)
		pem := base64.StdEncoding.EncodeToString(f.config.CAData)
		f.patch("rotator", secrets, "s", `{"data":{"tls.crt":"`+pem+`","tls.key":"`+pem+`"}}`)
		f.expectSummary(f.sync(file), "1 unchanged")
		f.settled(file)
		f.patch("script", secrets, "s", `{"data":{"note":"aGk="}}`)
		f.sync(with("labels: {a: b}", file))
		f.equal(f.field(secrets, "s", "data"), map[string]any{"tls.crt": pem, "tls.key": pem, "note": ""})
	})
	t.Run("the size of a custom resource, wherever it has it", func(t *testing.T) {
		f := newFixture(t)
		definition := strings.Replace(freeDefinition, "subresources: {", "subresources: {scale: {specReplicasPath: .spec.shards, statusReplicasPath: .status.shards}, ", 1)
		set := func(spec string) []string {
			return []string{definition, strings.Replace(widget, "size: 3", "spec: {"+spec+"}", 1)}
		}
		scale := func(manager string) { f.patch(manager, f.widgets(), "gear", `{"spec":{"replicas":7}}`, "scale") }
		expect := func(spec string, shards int64) {
			t.Helper()
			f.sync(set(spec)...)
			f.equal(f.field(f.widgets(), "gear", "spec.shards"), shards)
			f.settled(set(spec)...)
		}
		expect("shards: 2", 2)
		scale("kubectl")
		expect("shards: 2", 2)
		scale("kube-controller-manager")
		f.settled(set("shards: 2")...)
		expect("shards: 2, mode: a", 7)
		expect("shards: 3, mode: a", 3)
		expect("mode: a", 3)
	})
}
