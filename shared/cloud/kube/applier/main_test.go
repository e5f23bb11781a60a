package applier_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/sandbox/controlplane/controlplanetest"
	"github.com/slipway-dev/slipway/sandbox/kubelet"
	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/source"
)

var plane = controlplanetest.Shared{Controllers: true, Webhooks: true}

func TestMain(m *testing.M) { plane.Main(m) }

const patience = 2 * time.Minute

var (
	namespaces   = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	configMaps   = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	secrets      = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	services     = schema.GroupVersionResource{Version: "v1", Resource: "services"}
	claims       = schema.GroupVersionResource{Version: "v1", Resource: "persistentvolumeclaims"}
	deployments  = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	jobs         = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
	clusterRoles = schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "clusterroles"}
	fixturesMade atomic.Int64
)

// fixture is one set with a namespace of the same name. In manifests, NS stands for that name.
type fixture struct {
	t       *testing.T
	name    string
	admin   *dynamic.DynamicClient
	config  *rest.Config
	options applier.Options
	// deletions is the text of deletions.yaml.
	deletions string

	mu       sync.Mutex
	requests []string
	// intercept, if set, answers in place of the server or passes the request on.
	intercept func(request *http.Request, next http.RoundTripper) (*http.Response, error)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func isWrite(request *http.Request) bool {
	return request.Method != http.MethodGet && !request.URL.Query().Has("dryRun")
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	config := plane.Config(t)
	config.QPS = -1
	f := &fixture{t: t, name: fmt.Sprintf("t%d", fixturesMade.Add(1)), admin: dynamic.NewForConfigOrDie(config), config: rest.CopyConfig(config)}
	f.options = applier.Options{Prune: applier.PruneOn, RetryFor: patience}
	f.record()
	f.create(namespaces, namespace("NS"))
	return f
}

// record notes the requests of each call.
func (f *fixture) record() {
	f.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			line := "read "
			if isWrite(request) {
				line = request.Method + " "
			}
			f.mu.Lock()
			f.requests = append(f.requests, line+request.URL.Path)
			f.mu.Unlock()
			if f.intercept != nil {
				return f.intercept(request, next)
			}
			return next.RoundTrip(request)
		})
	})
}

var ownName = regexp.MustCompile(`\bNS\b`)

func (f *fixture) expand(text string) string { return ownName.ReplaceAllString(text, f.name) }

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// set puts each manifest in a file of its own. A first line of "# component" names its component.
func (f *fixture) set(manifests ...string) applier.Set {
	f.t.Helper()
	set := applier.Set{Name: f.name}
	for i, text := range manifests {
		component := ""
		if comment, ok := strings.CutPrefix(text, "# "); ok {
			component, _, _ = strings.Cut(comment, "\n")
		}
		objects, err := source.Parse(component, fmt.Sprintf("file%d.yaml", i), []byte(f.expand(text)))
		f.must(err)
		set.Objects = append(set.Objects, objects...)
	}
	var err error
	set.Deletions, err = source.ParseDeletions("deletions.yaml", []byte(f.expand(f.deletions)))
	f.must(err)
	return set
}

// try syncs, and lets objects fail.
func (f *fixture) try(manifests ...string) *applier.Report {
	f.t.Helper()
	f.requests = nil
	report, err := applier.Sync(f.t.Context(), f.config, f.set(manifests...), f.options)
	f.must(err)
	return report
}

func (f *fixture) sync(manifests ...string) *applier.Report {
	f.t.Helper()
	report := f.try(manifests...)
	f.must(report.Err())
	return report
}

func (f *fixture) plan(manifests ...string) *applier.Report {
	f.t.Helper()
	f.requests = nil
	report, err := applier.Plan(f.t.Context(), f.config, f.set(manifests...), f.options)
	f.must(err)
	f.expectNoWrite()
	return report
}

// settled checks that one more run has nothing to do.
func (f *fixture) settled(manifests ...string) {
	f.t.Helper()
	f.sync(manifests...)
	f.expectNoWrite()
}

func (f *fixture) writes() (writes []string) {
	for _, line := range f.requests {
		if !strings.HasPrefix(line, "read ") {
			writes = append(writes, line)
		}
	}
	return writes
}

func (f *fixture) expectNoWrite() {
	f.t.Helper()
	if writes := f.writes(); len(writes) > 0 {
		f.t.Fatalf("expected no write, got %q", writes)
	}
}

func (f *fixture) expectSummary(report *applier.Report, want string) {
	f.t.Helper()
	if got := report.Summary(); got != want {
		f.t.Fatalf("summary is %q, want %q: %+v", got, want, report.Changes)
	}
}

func (f *fixture) expect(report *applier.Report, name string, outcome applier.Outcome, phrases ...string) applier.Change {
	f.t.Helper()
	found := report.Where(func(c applier.Change) bool { return c.Name == f.expand(name) && c.Outcome == outcome })
	if len(found) != 1 {
		f.t.Fatalf("%s is not %s once: %+v", name, outcome, report.Changes)
	}
	f.expectText(found[0].Detail, phrases...)
	return found[0]
}

func (f *fixture) expectText(text string, phrases ...string) {
	f.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, f.expand(phrase)) {
			f.t.Fatalf("%q does not say %q", text, f.expand(phrase))
		}
	}
}

func (f *fixture) equal(got, want any) {
	f.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Fatalf("-want +got:\n%s", diff)
	}
}

func (f *fixture) in(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	if resource == namespaces || resource == definitions || strings.HasPrefix(resource.Group, "admissionregistration") {
		return f.admin.Resource(resource)
	}
	return f.admin.Resource(resource).Namespace(f.name)
}

func (f *fixture) create(resource schema.GroupVersionResource, text string) {
	f.t.Helper()
	object := &unstructured.Unstructured{}
	f.must(object.UnmarshalJSON(f.set(text).Objects[0].JSON))
	_, err := f.admin.Resource(resource).Namespace(object.GetNamespace()).Create(f.t.Context(), object, metav1.CreateOptions{FieldManager: "stranger"})
	f.must(err)
}

// get returns nil for an object that is gone or on its way.
func (f *fixture) get(resource schema.GroupVersionResource, name string) *unstructured.Unstructured {
	f.t.Helper()
	object, err := f.in(resource).Get(f.t.Context(), f.expand(name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && object.GetDeletionTimestamp() != nil) {
		return nil
	}
	f.must(err)
	return object
}

func (f *fixture) expectPresent(resource schema.GroupVersionResource, want map[string]bool) {
	f.t.Helper()
	got := map[string]bool{}
	for name := range want {
		got[name] = f.get(resource, name) != nil
	}
	f.equal(got, want)
}

func (f *fixture) field(resource schema.GroupVersionResource, name, path string) any {
	f.t.Helper()
	object := f.get(resource, name)
	if object == nil {
		f.t.Fatalf("%s %s does not exist", resource.Resource, name)
	}
	value, _, err := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	f.must(err)
	return value
}

func (f *fixture) patch(manager string, resource schema.GroupVersionResource, name, patch string, subresources ...string) {
	f.t.Helper()
	_, err := f.in(resource).Patch(f.t.Context(), f.expand(name), types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager}, subresources...)
	f.must(err)
}

func (f *fixture) kubectl(input string, args ...string) {
	f.t.Helper()
	path, err := tools.Find(f.t.Context(), tools.Kubectl, nil)
	f.must(err)
	args = append([]string{"--kubeconfig", plane.Kubeconfig(f.t), "--cache-dir", f.t.TempDir()}, args...)
	command := exec.CommandContext(f.t.Context(), path, args...)
	command.Stdin = strings.NewReader(f.expand(input))
	if output, err := command.CombinedOutput(); err != nil {
		f.t.Fatalf("kubectl %q: %v\n%s", args, err, output)
	}
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// document keeps kubectl from reading a manifest that starts with a brace as JSON.
func document(manifests ...string) string { return "---\n" + strings.Join(manifests, "\n---\n") }

// planned is the one object that a plan updates, as it would be.
func (f *fixture) planned(manifests ...string) (after map[string]any) {
	f.t.Helper()
	f.options.Compare = func(found applier.Comparison) { after = found.After }
	f.must(f.plan(manifests...).Err())
	f.options.Compare = nil
	return after
}

// join gives the plane a node, on which pods become Ready.
func join(t *testing.T) {
	t.Helper()
	kubelets := plane.Kubelets(t)
	joining.Do(func() {
		if err := kubelets.Join(t.Context(), kubelet.Machine{Name: "node", InstanceID: "i-0123456789abcdef0", Zone: "eu-central-1a"}); err != nil {
			t.Error(err)
		}
	})
}

var joining sync.Once

func (f *fixture) refusesUpdates(resource string) bool {
	name := map[string]string{"configmaps": "x", "secrets": "slipway-inventory-" + f.name}[resource]
	_, err := f.in(schema.GroupVersionResource{Version: "v1", Resource: resource}).Patch(f.t.Context(), name, types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	return err != nil
}

// fresh is what the server makes of a manifest where there is no object yet.
func (f *fixture) fresh(resource schema.GroupVersionResource, manifest string) map[string]any {
	f.t.Helper()
	object := &unstructured.Unstructured{}
	f.must(object.UnmarshalJSON(f.set(manifest).Objects[0].JSON))
	object.SetName("fresh")
	created, err := f.in(resource).Create(f.t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	f.must(err)
	return created.Object
}
