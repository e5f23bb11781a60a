package applier_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

func TestPruningStrandsNoFinalizer(t *testing.T) {
	t.Parallel()
	operator, finalized := deployment("replicas: 0", "image: operator:1"), with("finalizers: [example.com/cleanup]", widget)
	const release = `{"metadata":{"finalizers":null}}`
	t.Run("an operator outlives its definition, whoever made the resources", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 1), widgetDefinition, operator, widget)
		f.create(f.widgets(), strings.Replace(finalized, "gear", "theirs", 1))
		f.expect(f.sync(numbered(0, 1)), "web", applier.Skipped, "Widget NS/theirs")
		f.options.AllowPruneAll, f.options.RetryFor = true, 100*time.Millisecond
		for range 2 {
			f.expect(f.try(numbered(0, 1)), "web", applier.Skipped, "must go first")
		}
		f.patch("operator", f.widgets(), "theirs", release)
		f.options.RetryFor = patience
		f.expect(f.sync(numbered(0, 1)), "web", applier.Pruned)
	})
	t.Run("a controller outlives the Service that it must finalize", func(t *testing.T) {
		f := newFixture(t)
		f.sync(numbered(0, 1), operator, service(80))
		f.patch("controller", services, "front", `{"metadata":{"finalizers":["service.k8s.aws/resources"]}}`)
		f.options.RetryFor = 100 * time.Millisecond
		f.expect(f.try(numbered(0, 1)), "web", applier.Skipped, "Service NS/front must go first")
		f.patch("controller", services, "front", release)
		f.expect(f.sync(numbered(0, 1)), "web", applier.Pruned)
	})
}

func TestADeadWebhookThatLeavesIsPrunedFirst(t *testing.T) {
	t.Parallel()
	for _, resource := range []string{"configmaps", "secrets"} {
		t.Run("in the way of "+resource, func(t *testing.T) {
			f := newFixture(t)
			f.options.InventoryNamespace = f.name
			gate := func(resource string) string {
				return webhook("Validating", "clientConfig: {service: {name: gate, namespace: NS}}, rules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: ["+resource+"]}]")
			}
			f.sync(configMap("x", "a: b"), gate("pods"))
			f.kubectl(document(gate(resource)), "apply", "--server-side", "--force-conflicts", "--field-manager=operator", "-f", "-")
			f.eventually("the webhook is called", func() bool { return f.refusesUpdates(resource) })
			changed := []string{configMap("x", "a: c"), configMap("z", "")}
			f.expectSummary(f.plan(changed...), "1 created, 1 updated, 1 pruned")
			f.expectSummary(f.sync(changed...), "1 created, 1 updated, 1 pruned")
			f.equal(f.field(configMaps, "x", "data.a"), "c")
			f.settled(changed...)
		})
	}
}

func TestADryRunPassesWhereTheRunDoes(t *testing.T) {
	t.Parallel()
	pod := func(spec string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: task, namespace: NS}, spec: {" + spec + ", containers: [{name: main, image: 'app:1'}]}}"
	}
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner, namespace: NS}}"
	const class = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NS}, value: 7}"
	for name, c := range map[string]struct {
		set    []string
		passes bool
	}{
		"an account and a class of the set": {[]string{account, class, pod("serviceAccountName: runner, priorityClassName: NS")}, true},
		"an account that is nowhere":        {[]string{class, pod("serviceAccountName: runner, priorityClassName: NS")}, false},
		"a class that is nowhere":           {[]string{account, pod("serviceAccountName: runner, priorityClassName: NS")}, false},
		"a new namespace":                   {[]string{namespace("NS-new"), inNamespace("NS-new", service(80))}, true},
		"a role and its binding in a new namespace": {[]string{
			namespace("NS-new"), "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader, namespace: NS-new}}",
			"{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader, namespace: NS-new}, roleRef: {kind: Role, name: reader}}",
		}, true},
		"a bad object in a new namespace": {[]string{namespace("NS-new"), inNamespace("NS-new", service(70000))}, false},
		"a kind that nothing defines":     {[]string{widget}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if f.options.Alone = true; !c.passes {
				f.options.RetryFor = 0
			}
			f.equal([]bool{f.plan(c.set...).Err() == nil, f.try(c.set...).Err() == nil}, []bool{c.passes, c.passes})
		})
	}
	t.Run("an immutable field that another tool has set, and that the file lacks", func(t *testing.T) {
		f := newFixture(t)
		f.kubectl(asKind("StatefulSet", "podManagementPolicy: Parallel"), "create", "--field-manager=helm", "-f", "-")
		f.expect(f.plan(asKind("StatefulSet", "")), "web", applier.Failed, "cannot be changed")
		f.expect(f.try(asKind("StatefulSet", "")), "web", applier.Failed, "cannot be changed")
	})
}
