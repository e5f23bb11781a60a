package applier_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

func (f *fixture) widgets() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: f.expand("NS.example.com"), Version: "v1", Resource: "widgets"}
}

func TestPrune(t *testing.T) {
	t.Parallel()
	t.Run("only mode on deletes, and the other modes forget nothing", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 2), configMap("old", ""))
		f.expect(f.plan(numbered(0, 2)), "old", applier.Pruned)
		f.options.Prune = applier.PruneOff
		f.expectSummary(f.sync(numbered(0, 2)), "2 unchanged")
		f.options.Prune = applier.PruneDryRun
		f.equal(f.expect(f.sync(numbered(0, 2)), "old", applier.Skipped, "would delete").Prunable, true)
		f.expectNoWrite()
		f.options.Prune = applier.PruneOn
		f.equal(f.expect(f.sync(numbered(0, 2)), "old", applier.Pruned).File, "file1.yaml")
		f.expectPresent(configMaps, map[string]bool{"c0": true, "old": false})
		f.settled(numbered(0, 2))
	})
	t.Run("nothing is pruned after an error", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 2))
		f.options.AllowPruneAll = true
		f.expect(f.try(numbered(0, 1), service(70000)), "c1", applier.Skipped, "until all is applied")
		f.expectPresent(configMaps, map[string]bool{"c1": true})
		f.expect(f.sync(numbered(0, 1)), "c1", applier.Pruned)
	})
	t.Run("an empty or truncated set deletes nothing without consent", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 50))
		for set, why := range map[string]string{"# nothing": "the set is empty", numbered(0, 34): "16 of 50 objects"} {
			f.expectText(f.sync(set).Consent, why)
			f.expectNoWrite()
		}
		f.expectSummary(f.sync(numbered(0, 35)), "35 unchanged, 15 pruned")
		f.options.AllowPruneAll = true
		f.expectSummary(f.sync(), "35 pruned")
		f.expectPresent(configMaps, map[string]bool{"c0": false, "c34": false})
	})
	t.Run("objects added meanwhile do not make a large sweep small", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 20))
		for range 2 {
			f.expectText(f.sync(numbered(11, 60)).Consent, "11 of 20 objects")
		}
	})
	t.Run("a namespace, a definition and a claim wait for consent while the rest goes", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 2), namespace("NS-old"), widgetDefinition, claim("slow"))
		report := f.sync(numbered(0, 1))
		f.expectSummary(report, "1 unchanged, 3 skipped, 1 pruned")
		f.expectText(report.Consent, "Namespace NS-old", "PersistentVolumeClaim NS/data", "widgets.NS.example.com")
		f.options.AllowPruneAll = true
		f.expectSummary(f.sync(numbered(0, 1)), "1 unchanged, 3 pruned")
		f.expectPresent(namespaces, map[string]bool{"NS-old": false})
	})
	t.Run("not even consent takes the namespace or definition of an object that stays", func(t *testing.T) {
		f := newFixture(t)
		kept := annotated("prune", "false", inNamespace("NS-b", configMap("kept", "")))
		f.sync(namespace("NS"), namespace("NS-b"), widgetDefinition, widget, kept)
		f.options.AllowPruneAll = true
		report := f.sync(widget)
		f.expectSummary(report, "1 unchanged, 4 skipped")
		f.expect(report, "NS-b", applier.Skipped, "ConfigMap NS-b/kept stays")
		f.expectNoWrite()
	})
	t.Run("copied marks get nothing pruned", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 3))
		marks, err := json.Marshal(f.get(configMaps, "c0").GetAnnotations())
		f.must(err)
		f.must(f.in(configMaps).Delete(t.Context(), "c1", metav1.DeleteOptions{}))
		for _, name := range []string{"copy", "c1"} {
			f.create(configMaps, with("annotations: "+string(marks), configMap(name, "")))
		}
		f.expect(f.sync(numbered(2, 3)), "c1", applier.Skipped, "does not bear this set's mark")
		f.expectPresent(configMaps, map[string]bool{"c0": false, "c1": true, "copy": true})
	})
	t.Run("an object that moved to another set stays", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 2))
		other := f.set(numbered(1, 2))
		other.Name += "-other"
		report, err := applier.Sync(t.Context(), f.config, other, f.options)
		f.must(err)
		f.expect(report, "c1", applier.Updated, "from set NS")
		f.sync(numbered(0, 1))
		f.expectPresent(configMaps, map[string]bool{"c1": true})
	})
	t.Run("an object that is replaced or protected at the last moment stays", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 4))
		var meddle sync.Once
		f.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			if request.Method == http.MethodDelete {
				meddle.Do(func() {
					f.must(f.in(configMaps).Delete(t.Context(), "c1", metav1.DeleteOptions{}))
					f.create(configMaps, configMap("c1", ""))
					f.patch("kubectl-annotate", configMaps, "c2", `{"metadata":{"annotations":{"slipway.dev/prune":"false"}}}`)
					f.patch("operator", configMaps, "c3", `{"data":{"touched":"x"}}`)
				})
			}
			return next.RoundTrip(request)
		}
		f.expectSummary(f.sync(numbered(0, 1)), "1 unchanged, 2 skipped, 1 pruned")
		f.expectPresent(configMaps, map[string]bool{"c1": true, "c2": true, "c3": false})
	})
	t.Run("a leftover that cannot be read for the moment fails the sync, and the next prunes it", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 2))
		f.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			if strings.HasSuffix(request.URL.Path, "/configmaps/c1") {
				return nil, errors.New("the connection broke")
			}
			return next.RoundTrip(request)
		}
		f.equal(f.expect(f.try(numbered(0, 1)), "c1", applier.Failed, "the connection broke").Retryable, true)
		f.intercept = nil
		f.expectSummary(f.sync(numbered(0, 1)), "1 unchanged, 1 pruned")
	})
	t.Run("an operator outlives the resources that it must finalize", func(t *testing.T) {
		f := newFixture(t)
		f.sync(widgetDefinition, with("finalizers: [example.com/cleanup]", widget), deployment("replicas: 0", "image: operator:1"), numbered(0, 1))
		f.options.RetryFor = 100 * time.Millisecond
		for range 2 {
			report := f.try(widgetDefinition)
			f.expectSummary(report, "1 unchanged, 2 skipped, 1 failed")
			f.equal(f.expect(report, "gear", applier.Failed, "example.com/cleanup").Retryable, true)
			f.expectPresent(deployments, map[string]bool{"web": true})
		}
		f.patch("operator", f.widgets(), "gear", `{"metadata":{"finalizers":null}}`)
		f.expectSummary(f.sync(widgetDefinition), "1 unchanged, 2 pruned")
		f.expectText(strings.Join(f.writes(), " "), "/deployments/web DELETE /api/v1/namespaces/NS/configmaps/c0")
	})
	t.Run("a kind is forgotten with its definition, not when discovery omits it", func(t *testing.T) {
		f := newFixture(t)
		f.create(definitions, widgetDefinition)
		f.sync(widget, numbered(0, 1))
		name := f.expand("widgets.NS.example.com")
		f.kubectl("", "patch", "crd", name, "--type=json", "-p", `[{"op":"replace","path":"/spec/versions/0/served","value":false}]`)
		f.eventually("the kind is not served", func() bool { return len(f.plan(numbered(0, 1)).With(applier.Pruned)) == 0 })
		f.expect(f.sync(numbered(0, 1)), "gear", applier.Skipped, "does not serve its kind")
		f.kubectl("", "delete", "crd", name)
		f.expectSummary(f.sync(numbered(0, 1)), "1 unchanged")
	})
	t.Run("a damaged inventory stops the run, and a lost one prunes nothing", func(t *testing.T) {
		f := newFixture(t)
		f.options.InventoryNamespace = f.name
		f.sync(numbered(0, 2))
		f.patch("script", secrets, "slipway-inventory-NS", `{"data":{"inventory.json.gz":"eA=="}}`)
		f.requests = nil
		if _, err := applier.Sync(t.Context(), f.config, f.set(numbered(0, 1)), f.options); err == nil || !strings.Contains(err.Error(), "is damaged") {
			t.Fatalf("got %v", err)
		}
		f.expectNoWrite()
		f.must(f.in(secrets).Delete(t.Context(), f.expand("slipway-inventory-NS"), metav1.DeleteOptions{}))
		f.sync(numbered(0, 1))
		f.expectPresent(configMaps, map[string]bool{"c1": true})
	})
	t.Run("two writers at once lose nothing from the inventory", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 1))
		var rival sync.Once
		f.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			if isWrite(request) {
				rival.Do(func() {
					_, err := applier.Sync(t.Context(), plane.Config(t), f.set(numbered(0, 1), configMap("theirs", "")), f.options)
					f.must(err)
				})
			}
			return next.RoundTrip(request)
		}
		f.options.Prune = applier.PruneDryRun
		f.sync(numbered(0, 1), configMap("ours", ""))
		f.options.Prune = applier.PruneOn
		f.expectSummary(f.sync(numbered(0, 1)), "1 unchanged, 2 pruned")
	})
}
