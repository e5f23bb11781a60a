package applier_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func TestApply(t *testing.T) {
	t.Parallel()
	t.Run("an unchanged set costs no write and no request for each object", func(t *testing.T) {
		f := newFixture(t)
		set := []string{numbered(0, 40), deployment("replicas: 0", "image: web:1"), service(80)}
		f.expectSummary(f.sync(set...), "42 created")
		f.expectSummary(f.sync(set...), "42 unchanged")
		f.expectNoWrite()
		if reads := slices.DeleteFunc(f.requests, func(line string) bool { return line == "read /api" || line == "read /apis" }); len(reads) > 4 {
			t.Errorf("besides discovery, the inventory and three kinds should do, got %q", reads)
		}
	})
	t.Run("a changed file updates its object alone, and dropped fields vanish", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 3), configMap("x", "a: b, c: d"))
		change := f.expect(f.sync(numbered(0, 3), "\n\n"+configMap("x", "a: e")), "x", applier.Updated)
		f.equal(change.Source(), "file1.yaml:3")
		f.equal(f.field(configMaps, "x", "data"), map[string]any{"a": "e"})
		f.equal(len(slices.DeleteFunc(f.writes(), func(line string) bool { return strings.Contains(line, "inventory") })), 1)
	})
	t.Run("one call applies a definition, its resource and a namespace, with webhooks last", func(t *testing.T) {
		f := newFixture(t)
		f.options.RetryFor = 0
		webhook := "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}}"
		set := []string{webhook, inNamespace("NS-new", widget), widgetDefinition, namespace("NS-new")}
		f.expect(f.plan(set...), "gear", applier.Created, "checked against its definition")
		f.expectSummary(f.sync(set...), "4 created")
		writes := f.writes()
		f.expectText(writes[len(writes)-2], "validatingwebhookconfigurations")
		f.settled(set...)
	})
	t.Run("a kind that an operator defines later is retried", func(t *testing.T) {
		f := newFixture(t)
		var operator sync.Once
		f.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			if isWrite(request) && strings.HasSuffix(request.URL.Path, "/deployments/web") {
				defer operator.Do(func() { f.create(definitions, widgetDefinition) })
			}
			return next.RoundTrip(request)
		}
		f.expectSummary(f.sync(widget, deployment("replicas: 0", "image: operator:1")), "2 created")
	})
	t.Run("a kind that never comes fails at the deadline, and a misspelt built-in one at once", func(t *testing.T) {
		f := newFixture(t)
		f.options.RetryFor = 200 * time.Millisecond
		report := f.try(widget, strings.Replace(configMap("typo", ""), "ConfigMap", "ConfigMop", 1),
			"{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: old}}")
		f.equal(f.expect(report, "gear", applier.Failed, "does not serve Widget").Retryable, true)
		f.equal(f.expect(report, "typo", applier.Failed, "did you mean ConfigMap?").Retryable, false)
		f.expect(report, "old", applier.Failed, "it serves policy/v1")
	})
	t.Run("one bad object does not stop the others", func(t *testing.T) {
		f := newFixture(t)
		report := f.try(service(70000), deployment("replicas: 0", "image: web:1, imagePulPolicy: Never"), numbered(0, 2), job("once:1"))
		f.expectSummary(report, "3 created, 2 failed")
		f.expect(report, "web", applier.Failed, "imagePulPolicy")
		f.expectText(report.Err().Error(), "Service NS/front (file0.yaml:1)", "spec.ports[0].port")
	})
	t.Run("a list item that is given twice fails at once, with its key", func(t *testing.T) {
		f := newFixture(t)
		report := f.try(deployment("replicas: 0", "image: web:1, env: [{name: MODE, value: a}, {name: MODE, value: b}]"))
		f.equal(f.expect(report, "web", applier.Failed, "duplicate", "MODE").Retryable, false)
	})
	t.Run("an overloaded server and an unreachable webhook are retried", func(t *testing.T) {
		f := newFixture(t)
		refusals := []*apierrors.StatusError{
			apierrors.NewInternalError(errors.New(`failed calling webhook "policy.example.com": connection refused`)),
			apierrors.NewServiceUnavailable("restarting"),
		}
		f.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			if request.Method != http.MethodPatch || len(refusals) == 0 {
				return next.RoundTrip(request)
			}
			status := refusals[0].ErrStatus
			status.Kind, status.APIVersion, refusals = "Status", "v1", refusals[1:]
			answer := httptest.NewRecorder()
			answer.Header().Set("Content-Type", "application/json")
			answer.WriteHeader(int(status.Code))
			err := json.NewEncoder(answer).Encode(status)
			return answer.Result(), err
		}
		f.expectSummary(f.sync(numbered(0, 1)), "1 created")
	})
	t.Run("two different definitions of one object name both files and write nothing", func(t *testing.T) {
		f := newFixture(t)
		role := "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}}"
		for _, set := range [][]string{{configMap("x", "a: b"), configMap("x", "a: c")}, {role, with("namespace: stray", role)}} {
			_, err := applier.Sync(t.Context(), f.config, f.set(set...), f.options)
			if err == nil {
				t.Fatalf("%q was accepted", set)
			}
			f.expectText(err.Error(), "file0.yaml:1", "file1.yaml:1")
			f.expectNoWrite()
		}
		f.expectSummary(f.sync(configMap("x", "a: b"), configMap("x", "a: b")), "1 created")
	})
}

func TestLimitsOnApplying(t *testing.T) {
	t.Parallel()
	t.Run("ignore, in the file or on the live object, means neither apply nor prune", func(t *testing.T) {
		f := newFixture(t)
		f.sync(configMap("file", "a: old"), configMap("live", "a: old"), numbered(0, 1))
		f.patch("kubectl-annotate", configMaps, "live", `{"metadata":{"annotations":{"slipway.dev/ignore":"true"}}}`)
		report := f.sync(annotated("ignore", "true", configMap("file", "a: new")), configMap("live", "a: new"), numbered(0, 1))
		f.expectSummary(report, "1 unchanged, 2 skipped")
		f.expect(f.sync(numbered(0, 1)), "live", applier.Skipped, "slipway.dev/ignore")
		f.equal(f.field(configMaps, "file", "data.a"), "old")
		f.equal(f.field(configMaps, "live", "data.a"), "old")
	})
	t.Run("allowed namespaces limit applying and pruning", func(t *testing.T) {
		f := newFixture(t)
		f.create(namespaces, namespace("NS-in"))
		f.sync(configMap("old", ""))
		f.options.Namespaces = []string{f.name + "-in"}
		report := f.sync(inNamespace("NS-in", configMap("inside", "")), configMap("new", ""), namespace("NS-out"))
		f.expectSummary(report, "1 created, 3 skipped")
		f.expectPresent(configMaps, map[string]bool{"old": true, "new": false})
	})
	t.Run("an identity confined to one namespace and to single objects can sync", func(t *testing.T) {
		f := newFixture(t)
		f.kubectl(`{"apiVersion": "v1", "kind": "List", "items": [
			{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "r", "namespace": "NS"},
			 "rules": [{"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["get", "create", "patch", "update", "delete"]}]},
			{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "r", "namespace": "NS"},
			 "roleRef": {"kind": "Role", "name": "r"}, "subjects": [{"kind": "User", "name": "NS"}]}]}`, "create", "--validate=false", "-f", "-")
		f.options.InventoryNamespace = f.name
		f.sync(numbered(0, 3), service(80))
		f.config.Impersonate.UserName = f.name
		report := f.sync(numbered(1, 4))
		f.expectSummary(report, "1 created, 2 unchanged, 1 skipped, 1 pruned")
		f.expect(report, "front", applier.Skipped, "forbidden")
	})
	t.Run("a broken API group that the set does not use is no failure", func(t *testing.T) {
		f := newFixture(t)
		apiServices := schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
		f.create(apiServices, `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.NS.example.com}, spec:
  {group: NS.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: NS, name: absent}}}`)
		defer func() {
			f.must(f.admin.Resource(apiServices).Delete(t.Context(), f.expand("v1.NS.example.com"), metav1.DeleteOptions{}))
		}()
		f.options.RetryFor = 0
		f.eventually("the group is known to be broken", func() bool { return strings.Contains(f.plan(widget).Changes[0].Detail, "does not answer") })
		f.expectSummary(f.sync(numbered(0, 2)), "2 created")
	})
	t.Run("a spent budget ends the call, and later calls finish without repeating a write", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(100, 120))
		f.options.Budget, f.options.AllowPruneAll = time.Nanosecond, true
		total := map[applier.Outcome]int{}
		calls := 0
		for done := false; !done && calls < 20; calls++ {
			report := f.try(numbered(0, 30))
			for outcome, n := range report.Counts() {
				total[outcome] += n
			}
			done = report.Err() == nil
		}
		f.equal([]int{calls, total[applier.Created], total[applier.Updated], total[applier.Pruned]}, []int{7, 30, 0, 20})
		f.settled(numbered(0, 30))
	})
	t.Run("no report or annotation gives a secret value away", func(t *testing.T) {
		f := newFixture(t)
		f.options.Mask = strings.NewReplacer("decrypted item", "***").Replace
		secret := func(name, body string) string {
			return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + ", namespace: NS}, " + body + "}"
		}
		report := f.try(secret("number", "stringData: {pin: 48151623}"), secret("list", "data: {pin: [hunter2]}"), secret("plain", "data: {pin: hunter2!}"),
			secret("json", "type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: hunter2}"),
			configMap("map", "pin: 48151623"), with("labels: {a: decrypted item}", configMap("label", "")))
		f.expectSummary(report, "6 failed")
		text, err := json.Marshal(report)
		f.must(err)
		for _, value := range []string{"48151623", "hunter2", "decrypted item"} {
			if strings.Contains(string(text), value) {
				t.Errorf("the report holds %q: %s", value, text)
			}
		}

		checksums := map[string]bool{}
		for _, f.options.InventoryNamespace = range []string{"kube-system", f.name} {
			f.sync(secret("sound", "stringData: {pin: '1234'}"))
			checksums[f.get(secrets, "sound").GetAnnotations()["slipway.dev/checksum"]] = true
		}
		if len(checksums) != 2 {
			t.Error("the checksum follows from the content alone, so a guess can be tested against it")
		}
	})
}

func TestImmutableFields(t *testing.T) {
	t.Parallel()
	recreate := func(text string) string { return annotated("recreate", "true", text) }
	t.Run("a change fails with the field's name, unless the object opts in", func(t *testing.T) {
		f := newFixture(t)
		f.sync(recreate(scripted("start-after", "1h", job("once:1"))))
		uid := f.get(jobs, "once").GetUID()
		change := f.expect(f.try(job("once:2")), "once", applier.Failed, "spec.template cannot be changed", "slipway.dev/recreate")
		f.equal(change.Retryable, false)
		f.expect(f.plan(recreate(job("once:2"))), "once", applier.Updated, "recreated")
		f.equal(f.get(jobs, "once").GetUID(), uid)

		f.expect(f.sync(recreate(job("once:2"))), "once", applier.Updated, "recreated")
		f.equal(f.get(jobs, "once").GetUID() == uid, false)
		f.settled(recreate(job("once:2")))
	})
	t.Run("an object that is simply invalid is not deleted", func(t *testing.T) {
		f := newFixture(t)
		f.sync(recreate(service(80)), recreate(job("once:1")))
		before := []any{f.get(services, "front").GetUID(), f.get(jobs, "once").GetUID()}
		f.expectSummary(f.try(recreate(service(70000)), recreate(job(""))), "2 failed")
		f.equal([]any{f.get(services, "front").GetUID(), f.get(jobs, "once").GetUID()}, before)
	})
	t.Run("a finished Job is replaced without being asked to", func(t *testing.T) {
		f := newFixture(t)
		join(t)
		f.options.HealthTimeout = patience
		f.sync(job("once:1"))
		uid := f.get(jobs, "once").GetUID()
		f.expect(f.plan(job("once:2")), "once", applier.Updated, "recreated")
		f.expect(f.sync(job("once:2")), "once", applier.Updated, "recreated")
		f.equal(f.get(jobs, "once").GetUID() == uid, false)
	})
	t.Run("what only the old object holds does not keep the new one from being made", func(t *testing.T) {
		f := newFixture(t)
		front := func(address string) string {
			return recreate("{apiVersion: v1, kind: Service, metadata: {name: front, namespace: NS}, spec: {type: NodePort, clusterIP: " + address + ", ports: [{port: 80, nodePort: 30077}]}}")
		}
		f.sync(front("''"), "{apiVersion: v1, kind: ResourceQuota, metadata: {name: one, namespace: NS}, spec: {hard: {services: 1}}}")
		f.options.Prune = applier.PruneOff
		address := netip.MustParseAddr(f.field(services, "front", "spec.clusterIP").(string)).As4()
		address[2], address[3] = 0, 7
		f.sync(front(netip.AddrFrom4(address).String()))
		f.equal(f.field(services, "front", "spec.clusterIP"), netip.AddrFrom4(address).String())
	})
	t.Run("a rule in its own words is understood, and the size is kept", func(t *testing.T) {
		f := newFixture(t)
		definition := strings.Replace(widgetDefinition, "{type: integer}", `{type: integer, x-kubernetes-validations: [{rule: self == oldSelf, message: "set once"}]}`, 1)
		f.sync(definition, widget, deployment("", "image: web:1"))
		f.patch("kube-controller-manager", deployments, "web", `{"spec":{"replicas":3}}`, "scale")
		f.expectSummary(f.sync(definition, recreate(strings.Replace(widget, "size: 3", "size: 4", 1)),
			recreate(strings.ReplaceAll(deployment("", "image: web:1"), "app: web", "name: web"))), "2 updated, 1 unchanged")
		f.equal([]any{f.field(f.widgets(), "gear", "size"), f.field(deployments, "web", "spec.replicas")}, []any{int64(4), int64(3)})
	})
	t.Run("a volume claim needs consent as well", func(t *testing.T) {
		f := newFixture(t)
		f.sync(claim("slow"))
		f.expect(f.try(recreate(claim("fast"))), "data", applier.Failed, "spec.storageClassName cannot be changed", "--allow-prune-all")
		f.options.AllowPruneAll = true
		f.expect(f.try(claim("fast")), "data", applier.Failed)
		f.equal(f.field(claims, "data", "spec.storageClassName"), "slow")
		f.sync(recreate(claim("fast")))
		f.equal(f.field(claims, "data", "spec.storageClassName"), "fast")
	})
}

func TestHealthAndOrder(t *testing.T) {
	t.Parallel()
	join(t)
	t.Run("an unhealthy component is named, and holds back later ones and the sweep", func(t *testing.T) {
		f := newFixture(t)
		f.sync(configMap("old", ""))
		f.options.Order, f.options.HealthTimeout = []string{"first"}, 300*time.Millisecond
		later := "# later\n" + configMap("later", "")
		report := f.try(later, "# first\n"+deployment("", "image: web:1, resources: {requests: {cpu: '9000'}}"))
		f.expectText(report.Err().Error(), "1 object not healthy: Deployment NS/web")
		f.expect(report, "later", applier.Skipped, "Deployment NS/web comes first")
		f.expectPresent(configMaps, map[string]bool{"old": true, "later": false})

		f.options.HealthTimeout = patience
		f.expectSummary(f.sync(later, "# first\n"+deployment("", "image: web:1")), "1 created, 1 updated, 1 pruned")
		f.equal(f.field(deployments, "web", "status.availableReplicas"), int64(1))
	})
	t.Run("a failed component holds back only those after it", func(t *testing.T) {
		f := newFixture(t)
		f.options.Order = []string{"*", "broken", "last"}
		report := f.try("# last\n"+configMap("last", ""), "# base/broken\n"+service(70000), inNamespace("NS-new", configMap("early", "")), "# last\n"+namespace("NS-new"))
		f.expectSummary(report, "2 created, 1 skipped, 1 failed")
		f.expect(report, "last", applier.Skipped, "Service NS/front comes first, and failed")
	})
}
