package applier_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

func oneOf(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// randomWeb is a Deployment with a choice for each kind of field: maps, keyed lists, atomic lists and members that exclude each other.
func randomWeb(random *rand.Rand) string {
	pick := func(choices ...string) string { return oneOf(random, append(choices, "")...) }
	container := "image: web:" + oneOf(random, "1", "2") + pick(", args: [a]", ", args: [a, b]") + pick(", ports: [{containerPort: 80}]", ", ports: [{containerPort: 81, name: http}]") +
		pick(", env: [{name: A, value: a}]", ", env: [{name: A, value: b}, {name: B, value: b}]", ", env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]") +
		pick(", livenessProbe: {httpGet: {port: 80}}", ", livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 3}") + pick(", resources: {limits: {memory: 1Gi}}", ", resources: {requests: {cpu: 1}}")
	web := deployment("replicas: 0\n  "+pick("strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxSurge: 2}}", "minReadySeconds: 5"), container)
	return strings.Replace(web, "spec: {containers", "spec: {"+pick("nodeSelector: {disk: ssd}, ")+
		pick("volumes: [{name: v, emptyDir: {}}], ", "volumes: [{name: v, configMap: {name: c}}], ")+"containers", 1)
}

// meddle changes the Deployment as people and tools do. A change that the server refuses is as good as none.
func (f *fixture) meddle(random *rand.Rand) string {
	ctx, client := f.t.Context(), f.in(deployments)
	object := &unstructured.Unstructured{}
	f.must(object.UnmarshalJSON(f.set(randomWeb(random)).Objects[0].JSON))
	text, err := object.MarshalJSON()
	f.must(err)
	manager := oneOf(random, "helm", "kubectl-create", "argocd-controller", "kustomize-controller", "kubectl", "kubectl-edit", "kubectl-patch", "kubectl-set", "kubectl-replace")
	switch manager {
	case "helm", "kubectl-create":
		_ = client.Delete(ctx, "web", metav1.DeleteOptions{})
		_, err = client.Create(ctx, object, metav1.CreateOptions{FieldManager: manager})
	case "argocd-controller", "kustomize-controller", "kubectl":
		_, err = client.Apply(ctx, "web", object, metav1.ApplyOptions{FieldManager: manager, Force: true})
	case "kubectl-replace":
		_, err = client.Update(ctx, object, metav1.UpdateOptions{FieldManager: manager})
	default:
		_, err = client.Patch(ctx, "web", types.PatchType(oneOf(random, string(types.MergePatchType), string(types.StrategicMergePatchType))), text, metav1.PatchOptions{FieldManager: manager})
	}
	return fmt.Sprintf("%s (%v): %s", manager, err, text)
}

func TestOneSyncLeavesWhatAFreshApplyGives(t *testing.T) {
	t.Parallel()
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
			file := randomWeb(random)
			for range 8 {
				for range random.IntN(4) {
					t.Log(f.meddle(random))
				}
				if random.IntN(3) > 0 {
					file = randomWeb(random)
				}
				t.Log(file)
				injected := f.get(deployments, "web") != nil
				if injected {
					f.patch("injector", deployments, "web", `{"spec":{"template":{"spec":{"hostname":"injected"}}}}`)
				}
				f.must(f.plan(file).Err())
				f.sync(file)
				want := f.fresh(deployments, file)
				if injected {
					f.must(unstructured.SetNestedField(want, "injected", "spec", "template", "spec", "hostname"))
				}
				f.equal(f.field(deployments, "web", "spec"), want["spec"])
				f.settled(file)
			}
		})
	}
}
