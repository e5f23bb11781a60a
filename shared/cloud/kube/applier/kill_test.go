package applier_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

// killWrites is how many writes the interrupted run makes when it is left alone.
const killWrites = 12

// The run takes over, creates, updates, recreates, prunes and deletes. It dies once the server has accepted
// its nth write, without hearing the answer. Dying just before a write leaves what dying after the previous one does.
func TestKillAtEachWrite(t *testing.T) {
	t.Parallel()
	frozen := func(data string) string {
		return annotated("recreate", "true", "{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen, namespace: NS}, immutable: true, data: {"+data+"}}")
	}
	before := []string{configMap("same", "a: b"), configMap("changed", "a: old"), configMap("gone", "a: b"), frozen("a: old")}
	after := []string{configMap("same", "a: b"), configMap("changed", "a: new"), configMap("new", "a: b"), frozen("a: new"), configMap("taken", "a: b")}
	start := func(t *testing.T) *fixture {
		f := newFixture(t)
		f.sync(before...)
		f.create(configMaps, configMap("stranger", "a: b"))
		f.create(configMaps, configMap("pre", "a: b"))
		f.create(configMaps, configMap("post", "a: b"))
		f.create(configMaps, configMap("taken", "a: b"))
		f.patch("kubectl-client-side-apply", configMaps, "taken", `{"data":{"dropped":"x"}}`)
		f.deletions = "{pre_apply: [{kind: ConfigMap, namespace: NS, name: pre}], post_apply: [{kind: ConfigMap, namespace: NS, name: post}]}"
		return f
	}
	t.Run("every write is a kill point", func(t *testing.T) {
		f := start(t)
		f.sync(after...)
		f.equal(len(f.writes()), killWrites)
	})
	for n := 1; n <= killWrites; n++ {
		t.Run(fmt.Sprintf("after write %d the next run finishes the work", n), func(t *testing.T) {
			f := start(t)
			f.killAfter(n, after)
			f.sync(after...)
			f.equal(f.contents(), map[string]string{
				"same": "map[a:b]", "changed": "map[a:new]", "new": "map[a:b]", "frozen": "map[a:new]", "taken": "map[a:b]", "stranger": "map[a:b]",
			})
			f.settled(after...)
		})
		t.Run(fmt.Sprintf("after write %d the inventory lists all that bears the mark", n), func(t *testing.T) {
			f := start(t)
			f.killAfter(n, after)
			f.options.AllowPruneAll = true
			want := map[string]string{"stranger": "map[a:b]"}
			if f.get(configMaps, "taken").GetAnnotations()["slipway.dev/mark"] == "" {
				want["taken"] = "map[a:b dropped:x]"
			}
			f.sync()
			f.equal(f.contents(), want)
		})
	}
}

// A custom resource can enter the inventory only once its definition is served.
func TestKillAroundANewKind(t *testing.T) {
	t.Parallel()
	writes := []string{"inventory", "definition", "inventory", "resource", "inventory"}
	for i, existing := range []int{0, 1, 1, 2, 2} {
		t.Run(fmt.Sprintf("after write %d, to the %s, nothing is lost track of", i+1, writes[i]), func(t *testing.T) {
			f := newFixture(t)
			f.killAfter(i+1, []string{widgetDefinition, widget})
			f.options.AllowPruneAll = true
			f.equal(len(f.plan().With(applier.Pruned)), existing)
			f.sync(widgetDefinition, widget)
			f.equal(f.field(f.widgets(), "gear", "size"), int64(3))
			f.settled(widgetDefinition, widget)
		})
	}
}

func (f *fixture) killAfter(n int, manifests []string) {
	f.t.Helper()
	ctx, kill := context.WithCancel(f.t.Context())
	defer kill()
	var mu sync.Mutex
	f.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		mu.Lock()
		defer mu.Unlock()
		if n == 0 {
			return nil, context.Canceled
		}
		response, err := next.RoundTrip(request)
		if err != nil || !isWrite(request) {
			return response, err
		}
		if n--; n > 0 {
			return response, nil
		}
		kill()
		_ = response.Body.Close()
		return nil, context.Canceled
	}
	if _, err := applier.Sync(ctx, f.config, f.set(manifests...), f.options); err == nil {
		f.t.Fatal("the run was not killed")
	}
	f.intercept = nil
}

// contents leaves out the ConfigMap that Kubernetes adds to each namespace.
func (f *fixture) contents() map[string]string {
	f.t.Helper()
	list, err := f.in(configMaps).List(f.t.Context(), metav1.ListOptions{FieldSelector: "metadata.name!=kube-root-ca.crt"})
	f.must(err)
	contents := map[string]string{}
	for _, item := range list.Items {
		contents[item.GetName()] = fmt.Sprint(item.Object["data"])
	}
	return contents
}
