package apischema

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/config/source"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// findings starts each warning with a question mark.
func findings(t *testing.T, checker *Checker, cluster Cluster, manifests ...string) string {
	objects := must(source.Parse("", "file.yaml", []byte("---\n"+strings.Join(manifests, "\n---\n"))))
	var lines []string
	for _, finding := range slices.Concat(must(checker.Check(t.Context(), objects, cluster))...) {
		lines = append(lines, map[bool]string{true: "? "}[finding.Warning]+finding.String())
	}
	return strings.Join(lines, "\n")
}

func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a}, %s}", apiVersion, kind, rest)
}

func pod(container string) string {
	return object("v1", "Pod", "spec: {containers: [{name: a, "+container+"}]}")
}

func TestBuiltInKinds(t *testing.T) {
	var checker Checker
	for _, c := range []struct {
		minor          uint
		manifest, want string
	}{
		{34, pod("ports: [{containerPort: 80}], resources: {limits: {cpu: 0.5, memory: 1Gi}}, livenessProbe: {tcpSocket: {port: http}}, args: null, stray: null"), ""},
		{34, object("apps/v1", "Deploymnet", ""), `kind: Kubernetes has no Deploymnet in apps/v1: did you mean "Deployment"?`},
		{34, object("v1", "Deployment", ""), "apiVersion: Kubernetes has no Deployment in v1: use apps/v1"},
		{34, object("app/v1", "Deployment", ""), "apiVersion: Kubernetes has no Deployment in app/v1: use apps/v1"},
		{34, object("networking.k8s.oi/v1", "Ingress", ""), "apiVersion: Kubernetes has no Ingress in networking.k8s.oi/v1: use networking.k8s.io/v1"},
		{34, object("serving.knative.dev/v1", "Service", "spec: {any: thing}"), ""},
		{34, object("apps/v1", "Deployment", "spec: {replicsa: 1, paused: 'yes'}"),
			"spec.paused: must be true or false, without quotes\n" + `spec.replicsa: unknown field: did you mean "replicas"?`},
		{34, object("apps/v1", "Deployment", "replicas: 1"), "replicas: unknown field here: check its indentation, as there is spec.replicas"},
		{34, pod("volumes: []"), "spec.containers[0].volumes: unknown field here: check its indentation, as there is spec.volumes"},
		{34, pod("env: [{name: a, value: 1}]"), "spec.containers[0].env[0].value: must be text: put a number, true or false in quotes"},
		{34, pod("env: {a: b}"), "spec.containers[0].env: must be a list (- item)"},
		{34, pod("ports: [{containerPort: 4294967296}]"), "spec.containers[0].ports[0].containerPort: must be a number that fits 32 bits"},
		{34, pod("resources: {limits: {memory: 1GB}}"), "spec.containers[0].resources.limits.memory: must be a quantity, such as 500m or 2Gi"},
		{34, object("v1", "Secret", "data: {a: hunter-2}"), "data.a: must be base64"},
		{34, object("apiregistration.k8s.io/v1", "APIService", "spec: {grup: a}"), `spec.grup: unknown field: did you mean "group"?`},
		{34, `{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {slipway.dev/ignore: "true"}}, spce: {}}`, ""},

		{24, object("batch/v1beta1", "CronJob", ""), ""},
		{25, object("batch/v1beta1", "CronJob", ""), "apiVersion: Kubernetes serves no CronJob in batch/v1beta1 since 1.25: use batch/v1"},
		{0, object("batch/v1beta1", "CronJob", ""), "? apiVersion: Kubernetes serves no CronJob in batch/v1beta1 since 1.25: use batch/v1"},
		{25, object("autoscaling/v2beta2", "HorizontalPodAutoscaler", ""), ""},
		{26, object("autoscaling/v2beta2", "HorizontalPodAutoscaler", ""), "apiVersion: Kubernetes serves no HorizontalPodAutoscaler in autoscaling/v2beta2 since 1.26: use autoscaling/v2"},
		{33, object("resource.k8s.io/v1", "DeviceClass", ""), "apiVersion: DeviceClass in resource.k8s.io/v1 comes with Kubernetes 1.34, and the cluster has 1.33: upgrade it first"},

		// What client-go does not know may be newer than it.
		{newestKnown, pod("teleportation: true"), "spec.containers[0].teleportation: unknown field: remove it, or check its indentation"},
		{newestKnown + 1, pod("images: []"), `? spec.containers[0].images: unknown field: did you mean "image"?`},
		{newestKnown + 1, object("apps/v1", "Teleporter", ""), "? kind: Kubernetes has no Teleporter in apps/v1: check its kind and apiVersion"},
		{0, pod("teleportation: true"), "? spec.containers[0].teleportation: unknown field: remove it, or check its indentation"},
		{0, pod("imgae: a"), `spec.containers[0].imgae: unknown field: did you mean "image"?`},
		{30, object("resource.k8s.io/v1alpha2", "PodSchedulingContext", ""), "? kind: Kubernetes has no PodSchedulingContext in resource.k8s.io/v1alpha2: check its kind and apiVersion"},
	} {
		if diff := cmp.Diff(c.want, findings(t, &checker, Cluster{Minor: c.minor}, c.manifest)); diff != "" {
			t.Errorf("1.%d %s\n%s", c.minor, c.manifest, diff)
		}
	}
}

func TestNewestKnownFollowsClientGo(t *testing.T) {
	if !strings.Contains(string(must(os.ReadFile("../../../go.mod"))), fmt.Sprintf("k8s.io/client-go v0.%d.", newestKnown)) {
		t.Error("set newestKnown to the minor version of client-go")
	}
}

const widgets = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            additionalProperties:
              type: object
              properties:
                at: {type: string, format: date}
                arn: {type: string, pattern: "^arn:"}
                code: {type: string, x-kubernetes-validations: [{rule: size(self) < 3, messageExpression: "'not ' + self"}]}`

// The applier's tests hold the verdicts on custom resources against a real server's.
func TestCustomResources(t *testing.T) {
	var checker Checker
	widget := func(rest string) string { return object("example.com/v1", "Widget", rest) }
	cluster := Cluster{MadeUp: func(text string) bool { return text == "later" }}
	for manifest, want := range map[string]string{
		widget("spec: {a: {arn: later}}"):       "",
		widget(""):                              "spec: is required: add it",
		widget("spec: {a.b: {arm: later}}"):     `spec.a.b.arm: unknown field: did you mean "arn"?`,
		widget("spec: {a.b: {arn: hunter2}}"):   "spec.a.b.arn: should match '^arn:'",
		widget("spec: {a: {at: hunter2}}"):      "spec.a.at: must be of type date",
		widget("spec: {a.b: {code: hunter2}}"):  "spec.a.b.code: failed rule: size(self) < 3",
		object("example.com/v2", "Widget", ""):  `apiVersion: widgets.example.com does not serve v2: did you mean "v1"?`,
		object("example.com/v1", "Widgte", ""):  "kind: the channel defines no Widgte in example.com: did you mean Widget in example.com?",
		object("example.com/v1", "Gadget", ""):  "",
		object("example.org/v1", "Widget", "a"): "",
		widget("") + "\n---\n" + object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "webhooks: [{rules: [{apiGroups: [example.com]}]}]"): "? spec: is required: add it",
	} {
		if diff := cmp.Diff(want, findings(t, &checker, cluster, manifest, widgets)); diff != "" {
			t.Errorf("%s\n%s", manifest, diff)
		}
	}
	large := strings.Replace(widget(""), "name: a", "name: a, annotations: {a: "+strings.Repeat("a", worthRemembering)+"}", 1)
	if findings(t, &checker, cluster, large, widgets) == "" || findings(t, &checker, cluster, large, strings.Replace(widgets, "required: [spec]", "", 1)) != "" {
		t.Error("the verdict does not follow the definition")
	}
}

// realCharts returns what Helm makes of each chart: first with its defaults and then, if asked for, with each value set.
func realCharts(t *testing.T, valueSets bool) (rendered []string) {
	if os.Getenv("SLIPWAY_REFERENCE") == "" {
		t.Skip("SLIPWAY_REFERENCE does not name the folder beside the real add-ons")
	}
	helm := must(tools.Find(t.Context(), tools.Helm, os.Stderr))
	for _, file := range must(filepath.Glob(filepath.Join(os.Getenv("SLIPWAY_REFERENCE"), "../addons/*/Chart.yaml"))) {
		chart, sets := filepath.Dir(file), []string{os.DevNull}
		if valueSets {
			sets = append(sets, must(filepath.Glob(filepath.Join(chart, "ci/*.yaml")))...)
		}
		for _, values := range sets {
			rendered = append(rendered, string(must(exec.CommandContext(t.Context(), helm, "template", "a", chart, "--include-crds", "--kube-version=1.34.3",
				"--set=clusterName=a,settings.clusterName=a", "--values", values).Output())))
		}
	}
	if len(rendered) < 4 {
		t.Fatalf("found %d charts", len(rendered))
	}
	return rendered
}

func TestRealChartsPass(t *testing.T) {
	var checker Checker
	for _, text := range realCharts(t, true) {
		if found := findings(t, &checker, Cluster{Minor: 34}, text); found != "" {
			t.Errorf("%.100s:\n%s", text, found)
		}
	}
}
