package applier_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

type dice struct{ *rand.Rand }

func (d dice) oneOf(choices ...string) string { return choices[d.IntN(len(choices))] }
func (d dice) maybe(choices ...string) string { return d.oneOf(append(choices, "")...) }

// subject is a kind of object. Its manifests have a choice for each kind of field: maps, keyed lists, atomic lists and members that exclude each other.
type subject struct {
	resource func(*fixture) schema.GroupVersionResource
	name     string
	draw     func(dice) string
	// content is the part that is compared, and injected a controller's field in it.
	content  string
	injected []string
}

func always(resource schema.GroupVersionResource) func(*fixture) schema.GroupVersionResource {
	return func(*fixture) schema.GroupVersionResource { return resource }
}

var subjects = map[string]subject{
	"Deployment": {always(deployments), "web", randomWeb, "spec", []string{"template", "spec", "hostname"}},
	"Service":    {always(services), "front", randomService, "spec", nil},
	"ConfigMap":  {always(configMaps), "x", randomMap, "data", []string{"injected"}},
	"Widget":     {(*fixture).widgets, "gear", randomWidget, "spec", []string{"injected"}},
}

func randomWeb(d dice) string {
	container := "image: web:" + d.oneOf("1", "2") + d.maybe(", args: [a]", ", args: [a, b]") + d.maybe(", ports: [{containerPort: 80}]", ", ports: [{containerPort: 81, name: http}]") +
		d.maybe(", env: [{name: B, value: a}, {name: A, value: a}]", ", env: [{name: A, value: b}, {name: B, value: b}]", ", env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]") +
		d.maybe(", livenessProbe: {httpGet: {port: 80}}", ", livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 3}") + d.maybe(", resources: {limits: {memory: 1Gi}}", ", resources: {requests: {cpu: 1}}")
	web := deployment("replicas: 0\n  "+d.maybe("strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxSurge: 2}}", "minReadySeconds: 5"), container)
	return strings.Replace(web, "spec: {containers", "spec: {"+d.maybe("nodeSelector: {disk: ssd}, ")+d.maybe("serviceAccountName: a, ", "serviceAccount: b, ")+
		d.maybe("volumes: [{name: v, emptyDir: {}}], ", "volumes: [{name: v, configMap: {name: c}}], ")+"containers", 1)
}

func randomService(d dice) string {
	return "{apiVersion: v1, kind: Service, metadata: {name: front, namespace: NS}, spec: {" +
		d.maybe("type: NodePort, ", "type: LoadBalancer, ", "type: LoadBalancer, externalTrafficPolicy: Local, ") + d.maybe("selector: {app: a}, ", "selector: {app: b, tier: c}, ") +
		d.maybe("sessionAffinity: ClientIP, ", "publishNotReadyAddresses: true, ") +
		d.oneOf("ports: [{port: 80}]", "ports: [{name: http, port: 80, targetPort: 8080}]", "ports: [{name: http, port: 81}, {name: dns, port: 53}]",
			"ports: [{name: dns, port: 53}, {name: udp, port: 53, protocol: UDP}]") + "}}"
}

func randomMap(d dice) string {
	return configMap("x", d.maybe("a: one, ", "a: two, ", "a: '', ")+d.maybe("b: one, ", "b: two, ")+"c: "+d.oneOf("one", "two"))
}

func randomWidget(d dice) string {
	return strings.Replace(widget, "size: 3", "spec: {"+d.maybe("limits: {cpu: 1}, ", "limits: {cpu: null, memory: 1Gi}, ", "limits: {}, ")+d.maybe("args: [a], ", "args: [b, a], ")+
		d.maybe("steps: [], ", "steps: [{name: a}, {name: b, run: x}], ", "steps: [{name: b}, {name: c}, {name: a, run: z}], ")+d.maybe("tags: [a, b], ", "tags: [b, c, a], ")+"mode: "+d.oneOf("fast", "slow")+"}", 1)
}

// listDefinition gives a Widget a keyed list and a set beside its free-form fields.
var listDefinition = strings.Replace(freeDefinition, "spec: {type: object,", `spec: {type: object, properties: {
        tags: {type: array, items: {type: string}, x-kubernetes-list-type: set},
        steps: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name], items: {type: object, required: [name], properties: {name: {type: string}, run: {type: string}}}}},`, 1)

func reverseLists(value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			reverseLists(child)
		}
	case []any:
		slices.Reverse(value)
		for _, item := range value {
			reverseLists(item)
		}
	}
}

// meddle changes the object as people and tools do. A change that the server refuses is as good as none.
func (f *fixture) meddle(s subject, d dice) string {
	ctx, client := f.t.Context(), f.in(s.resource(f))
	object := &unstructured.Unstructured{}
	f.must(object.UnmarshalJSON(f.set(s.draw(d)).Objects[0].JSON))
	text, err := object.MarshalJSON()
	f.must(err)
	manager := d.oneOf("helm", "kubectl-create", "argocd-controller", "kustomize-controller", "kubectl", "kubectl-edit", "kubectl-patch", "kubectl-set", "kubectl-replace", "sorter", "sorter")
	switch manager {
	case "helm", "kubectl-create":
		_ = client.Delete(ctx, s.name, metav1.DeleteOptions{})
		_, err = client.Create(ctx, object, metav1.CreateOptions{FieldManager: manager})
	case "argocd-controller", "kustomize-controller", "kubectl":
		_, err = client.Apply(ctx, s.name, object, metav1.ApplyOptions{FieldManager: manager, Force: true})
	case "kubectl-replace":
		if live := f.get(s.resource(f), s.name); live != nil {
			object.SetResourceVersion(live.GetResourceVersion())
		}
		_, err = client.Update(ctx, object, metav1.UpdateOptions{FieldManager: manager})
	case "sorter":
		if object, text = f.get(s.resource(f), s.name), nil; object != nil {
			reverseLists(object.Object[s.content])
			_, err = client.Update(ctx, object, metav1.UpdateOptions{FieldManager: "kubectl-edit"})
		}
	default:
		_, err = client.Patch(ctx, s.name, types.PatchType(d.oneOf(string(types.MergePatchType), string(types.StrategicMergePatchType))), text, metav1.PatchOptions{FieldManager: manager})
	}
	return fmt.Sprintf("%s (%v): %s", manager, err, text)
}

// withoutUntracked drops what managed fields do not record: a keyed list without items, and what the server hands out to each Service.
func withoutUntracked(content any) any {
	spec, _ := content.(map[string]any)
	if steps, isList := spec["steps"].([]any); isList && len(steps) == 0 {
		delete(spec, "steps")
	}
	for _, key := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		delete(spec, key)
	}
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		delete(port.(map[string]any), "nodePort")
	}
	return content
}

func (f *fixture) liveThrough(s subject, d dice) {
	resource, file := s.resource(f), s.draw(d)
	for range 8 {
		for range d.IntN(4) {
			f.t.Log(f.meddle(s, d))
		}
		if d.IntN(2) > 0 {
			file = s.draw(d)
		}
		f.t.Log(file)
		want := f.fresh(resource, file)
		if path := append([]string{s.content}, s.injected...); s.injected != nil && f.get(resource, s.name) != nil {
			f.patch("injector", resource, s.name, `{"`+strings.Join(path, `":{"`)+`":"injected"`+strings.Repeat("}", len(path)))
			f.must(unstructured.SetNestedField(want, "injected", path...))
		}
		f.must(f.plan(file).Err())
		f.sync(file)
		f.equal(withoutUntracked(f.field(resource, s.name, s.content)), withoutUntracked(want[s.content]))
		f.settled(file)
	}
}

var seeds = flag.Uint64("seeds", 5, "how many histories each kind of object lives through")

func TestOneSyncLeavesWhatAFreshApplyGives(t *testing.T) {
	t.Parallel()
	for kind, s := range subjects {
		for seed := range *seeds {
			t.Run(fmt.Sprint(kind, " with seed ", seed), func(t *testing.T) {
				f := newFixture(t)
				if kind == "Widget" {
					f.options.Prune = applier.PruneOff
					f.sync(listDefinition, widget)
				}
				f.liveThrough(s, dice{rand.New(rand.NewPCG(seed, 0))})
			})
		}
	}
}
