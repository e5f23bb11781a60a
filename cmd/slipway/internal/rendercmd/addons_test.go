package rendercmd

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/config/addon/remote/remotetest"
)

// addons are files by their paths under cluster/addons/.
type addons map[string]string

var (
	validateAll = []string{"validate", "-f", "clusters.yaml", "--directory", "channel"}
	renderAll   = []string{"render", "-f", "clusters.yaml", "--directory", "channel", "--out", "out"}
)

const fromFolder = "files: {path: m}\n"

func configMap(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: " + data + "\n"
}

// layOut makes a workspace with a chart add-on web and a files add-on plain, plus or instead the given files.
func layOut(t *testing.T, changed addons) {
	all := addons{
		"web/addon.yaml": "chart: {path: chart}", "web/chart/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
		"plain/addon.yaml": fromFolder, "plain/m/a.yaml": configMap("plain", "{}"),
	}
	maps.Copy(all, changed)
	files := map[string]string{}
	for name, text := range all {
		files[path.Join("channel/cluster/addons", name)] = text
	}
	workspace(t, files)
}

func TestEachMistakeInAnAddonIsOneProblemWithItsPlace(t *testing.T) {
	const (
		spec, values, template = "plain/addon.yaml", "web/values.yaml", "web/chart/templates/a.yaml"
		schemaFile, failing    = "web/chart/values.schema.json", "\n{{ fail \"no\" }}"
		schema                 = `{"required": ["image"], "properties": {"image": {"additionalProperties": false, "properties": {"tag": {"type": "string"}}},
			"a.b": {"items": {"type": "integer"}}}}`
		looksUp = `{{ $found := lookup "v1" "Secret" "a" "b" }}`
		issuer  = "{apiVersion: example.org/v1, kind: Issuer, metadata: {name: main}, spec: {a: %d}}"
		issuers = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: issuers.example.org},
spec: {group: example.org, scope: Cluster, names: {kind: Issuer, plural: issuers},
versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	)
	archive := string(remotetest.Archive(t, "web", "1.0.0", map[string]string{"templates/a.yaml": failing}))
	for want, files := range map[string]addons{
		spec + `:2: unknown key "namspace": did you mean "namespace"?`:           {spec: fromFolder + "namspace: a"},
		spec + ": write exactly one of":                                          {spec: fromFolder + "chart: {path: m}"},
		spec + ": write exactly one of chart":                                    {spec: "namespace: a"},
		spec + ": is empty":                                                      {spec: "{{ if false }}a: b{{ end }}"},
		spec + ":2: enabled is empty":                                            {spec: fromFolder + `enabled: {{ "" }}`},
		spec + ":2: namespace is empty":                                          {spec: fromFolder + "namespace:"},
		spec + ":2: namespace must be":                                           {spec: fromFolder + "namespace: A"},
		spec + ":2: release must be":                                             {spec: fromFolder + "release: a_b"},
		spec + ":1: chart needs either a path":                                   {spec: "chart: {name: a, version: 1.0.0}"},
		spec + ":1: kustomize needs a path":                                      {spec: "kustomize: {}"},
		spec + ":1: this is no EKS cluster":                                      {spec: "eks: {name: vpc-cni}"},
		spec + ":2: the path leads out":                                          {spec: "files:\n  path: ../../manifests"},
		spec + ":1: there is no cluster/addons/plain/n":                          {spec: "files: {path: n}"},
		spec + ":1: cluster/addons/plain/m holds no Kubernetes object":           {"plain/m/a.yaml": "# none"},
		spec + `:4: it needs the unknown add-on webb: did you mean "web"?`:       {spec: fromFolder + "needs:\n- web\n- webb"},
		spec + ":2: it needs web, which is not enabled":                          {spec: fromFolder + "needs: [web]", "web/addon.yaml": fromFolder + "enabled: false"},
		spec + ":2: it comes before the nodes":                                   {spec: fromFolder + "needs: [web]\nbefore_nodes: true"},
		spec + ":2: the add-ons need each other in a cycle, plain → web → plain": {spec: fromFolder + "needs: [web]", "web/addon.yaml": "chart: {path: chart}\nneeds: [plain]"},
		"Big/addon.yaml: the folder's name must be":                              {"Big/addon.yaml": fromFolder},
		"z/addon.yaml:1: cluster/addons/web/addon.yaml has the same":             {"z/addon.yaml": "chart: {path: ../web/chart}\nrelease: web"},

		"other: has no addon.yaml":                          {"other/a.yaml": "", "_shared/a.yaml": "", "README.md": ""},
		"other/addon.yml: is not read: name it addon.yaml":  {"other/addon.yml": fromFolder},
		"web/values.yml: is not read: name it values.yaml":  {"web/values.yml": "a: b"},
		"web/Values.yaml: is not read: name it values.yaml": {"web/Values.yaml": "a: b"},
		"other.yaml: is not read: an add-on is a folder":    {"other.yaml": fromFolder},
		"plain/values.yaml: only a chart or an EKS add-on":  {"plain/values.yaml": "a: b"},
		"plain/m/k.yaml:1: this file is for Kustomize":      {"plain/m/k.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1"},

		"plain/m/a.yaml:1: ConfigMap default/plain is also defined, differently, at cluster/manifests/a/a.yaml:1": {"../manifests/a/a.yaml": configMap("plain", "{a: b}")},
		template + ":1: ConfigMap default/plain is also defined, differently, at cluster/addons/plain/m/a.yaml:1": {template: configMap("plain", "{a: b}")},
		template + ":1: Issuer main is also defined": {
			spec: fromFolder + "namespace: a", "plain/m/a.yaml": fmt.Sprintf(issuer, 1), template: fmt.Sprintf(issuer, 2), "web/chart/crds/a.yaml": issuers,
		},

		template + ":2: no":                     {template: failing},
		template + ":2: function \"nope\"":      {template: looksUp + "\n{{ nope }}"},
		template + ":2: give a name":            {template: "\n{{ required \"give a name\" .Values.name }}\n" + looksUp},
		template + ":1: ConfigMap default/a: d": {template: configMap("a", "{}") + "dta: {}"},
		"web/web.tgz/templates/a.yaml:2: no":    {"web/addon.yaml": "chart: {path: web.tgz}", "web/web.tgz": archive},
		"_charts/a/templates/a.yaml:2: no": {
			"web/addon.yaml": "chart: {path: ../_charts/a}", "_charts/a/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}", "_charts/a/templates/a.yaml": failing,
		},
		"web/chart/Chart.yaml: validation": {"web/chart/Chart.yaml": "apiVersion: v2"},

		values + ":2: not valid YAML":                    {schemaFile: schema, values: "image:\n\ttag: a"},
		values + ": Helm cannot read these values":       {values: "~: a"},
		values + ":3: values.image.tag: got number":      {schemaFile: schema, values: "{{/*\n*/}}image:\n  tag: 1.10"},
		values + ":4: values.a.b.1: got string":          {schemaFile: schema, values: "image: {tag: '{{ .Cluster.ConfigItems.token }}'}\na.b:\n- 1\n- two"},
		schemaFile + ": values: missing property 'image": {schemaFile: schema, values: "{{ if false }}image: {}{{ end }}"},
		values + `:2: values.image.tagg: the chart takes no such value: did you mean "tag"?`: {
			schemaFile: schema, "web/chart/values.yaml": "image: {tag: a}", values: "image:\n  tagg: b",
		},
	} {
		t.Run(want, func(t *testing.T) {
			layOut(t, files)
			said, err := slipway(t, validateAll...)
			if contains(t, said, "shop: 1 problem\n", "  cluster/addons/"+want); err == nil {
				t.Error("it passed")
			}
		})
	}
}

func TestARemoteChartsErrorNamesItsArchive(t *testing.T) {
	host := remotetest.New(t, remotetest.Options{})
	host.Push("web", "1.0.0", remotetest.Archive(t, "web", "1.0.0", map[string]string{"templates/a.yaml": "\n{{ fail \"no\" }}"}))
	layOut(t, addons{"web/addon.yaml": fmt.Sprintf("chart: {repository: %q, name: web, version: 1.0.0}", host.Repository)})
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	said, _ := slipway(t, append(validateAll, "--ca-file", host.CAFile)...)
	contains(t, said, "cluster/addons/web/web-1.0.0.tgz/templates/a.yaml:2: no")
}

func TestWhatOnlyAClusterKnowsIsNoProblem(t *testing.T) {
	const template, token = "web/chart/templates/a.yaml", "count: '{{ .Cluster.ConfigItems.token }}'\nid: '{{ .Cluster.ConfigItems.token }}'"
	const schema = `{"properties": {"id": {"anyOf": [{"pattern": "^vpc-"}, {"type": "null"}]}, "count": {"type": "integer"}}}`
	for name, c := range map[string]struct {
		files   addons
		unbuilt bool
	}{
		"an API":                          {files: addons{template: `{{ if not (.Capabilities.APIVersions.Has "example.org/v1") }}{{ fail "no" }}{{ end }}` + configMap("a", "{}")}},
		"a value that the schema refuses": {files: addons{template: configMap("a", "{}"), "web/values.yaml": token, "web/chart/values.schema.json": schema}},
		"a value that the chart cannot use": {unbuilt: true, files: addons{
			template: `{{ gt .Values.count 1.0 }}`, "web/values.yaml": token, "web/chart/values.schema.json": schema,
		}},
		"a lookup in a helper": {unbuilt: true, files: addons{
			template: `{{ include "find" . }}`, "web/chart/templates/_a.tpl": `{{ define "find" }}{{ required "no secret" (lookup "v1" "Secret" "a" "b").type }}{{ end }}`,
		}},
		"a name that is looked up": {unbuilt: true, files: addons{template: configMap(`"{{ (lookup "v1" "Secret" "a" "b").type }}"`, "{}")}},
	} {
		t.Run(name, func(t *testing.T) {
			layOut(t, c.files)
			said := succeed(t, renderAll...)
			warned, built := strings.Contains(said, "can only be checked in a run"), strings.Contains(tree(t, "out")["addons/web/objects.yaml"], "name: a")
			if warned != c.unbuilt || built == c.unbuilt {
				t.Errorf("built: %t\n%s", built, said)
			}
		})
	}
}

func TestAChartThatAsksForAPIsPicksThoseOfTheClustersVersion(t *testing.T) {
	layOut(t, addons{
		"../config-defaults.yaml": `kubernetes_version: "1.34"`,
		"web/chart/templates/a.yaml": `{{ if not (.Capabilities.APIVersions.Has "example.org/v1") }}{{ fail "no" }}{{ end }}
apiVersion: policy/{{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" | ternary "v1" "v1beta1" }}
kind: PodDisruptionBudget
metadata: {name: a}
{{ if .Capabilities.APIVersions.Has "policy/v1beta1" }}
---
{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: a}}
{{ end }}`,
		"web/chart/templates/b.yaml": `{{ if not (.Capabilities.APIVersions.Has "policy/v1beta1") }}` + configMap("modern", "{}") + "{{ end }}",
	})
	said := succeed(t, renderAll...)
	if contains(t, tree(t, "out")["addons/web/objects.yaml"], "apiVersion: policy/v1\n", "name: modern"); strings.Contains(said, "v1beta1") {
		t.Error(said)
	}
	check(t, os.WriteFile("channel/cluster/addons/web/chart/templates/b.yaml", []byte("{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}"), 0o644))
	said, _ = slipway(t, validateAll...)
	contains(t, said, "1 problem", "templates/b.yaml:1: CronJob default/a: apiVersion: Kubernetes serves no CronJob in batch/v1beta1 since 1.25")
}

func TestRenderShowsWhatHelmTemplateShows(t *testing.T) {
	hook := func(name, event string) string {
		return "---\n" + configMap(name+", annotations: {helm.sh/hook: "+event+"}", "{}")
	}
	layOut(t, addons{
		"web/addon.yaml":        "chart: {path: chart}\nnamespace: apps",
		"web/chart/values.yaml": "gone: 1\nmerged: {a: 1, b: 2}\non: default",
		"web/chart/crds/a.yaml": configMap("first", "{}"),
		"web/values.yaml": `booleans: [yes, Off, y, "yes"]
numbers: [0755, 0o17, 089, 12345678901234567890123, 9007199254740993, 1e3, 1_000, 0x1F, 1.10, 1:30]
dates: [2024-01-01, 2001-12-14t21:59:43.10-05:00]
gone: null
merged: {a: ~, c: 3}
on: ours
keys: {1: a, 0x10: b, 1.50: c, no: d, 010: e, "off": f}
anchor: &anchor {p: 1, q: 2}
before: {q: 3, <<: *anchor}
after: {<<: *anchor, q: 3, q: 4}
---
merged: {d: 4}
text: |
  no line break follows`,
		"web/chart/templates/a.yaml": configMap("kept", "\n  text: |+\n    a"),
		"web/chart/templates/b.yaml": configMap("values", `{json: {{ toJson .Values | quote }}, go: {{ print .Values | quote }}}`) +
			hook("hook", "pre-install") + hook("test", "test") + "unchecked: true\n",
	})
	said := succeed(t, renderAll...)
	contains(t, said, fmt.Sprintf("wrote %d files", len(tree(t, "out"))))
	helm, err := tools.Find(t.Context(), tools.Helm, os.Stderr)
	check(t, err)
	const folder = "channel/cluster/addons/web/"
	printed, err := exec.CommandContext(t.Context(), helm, "template", "web", folder+"chart", "-n", "apps", "--include-crds", "-f", folder+"values.yaml").Output()
	check(t, err)
	objects := func(text string) (all []any) {
		for _, document := range strings.Split(text, "---\n")[1:] {
			all = append(all, nil)
			check(t, yaml.Unmarshal([]byte(document), &all[len(all)-1]))
		}
		return all
	}
	if diff := cmp.Diff(objects(string(printed)), objects(tree(t, "out")["addons/web/objects.yaml"])); diff != "" {
		t.Errorf("(-helm +ours)\n%s", diff)
	}
}

func TestAddonsComeFromEverySourceAndPlainFilesStayAsTheyAre(t *testing.T) {
	const other = "../../../other/cluster/addons/"
	layOut(t, addons{
		"web/values.yaml":          "{{ if false }}a: b{{ end }}",
		other + "rules/addon.yaml": fromFolder + "needs: [plain]",
		other + "rules/m/a.yml":    configMap("rules", "{a: '{{ $labels.x }}'}"),
	})
	args := []string{"render", "-f", "clusters.yaml", "--config-source", "one:dir:channel", "--config-source", "two:dir:other", "--out", "out"}
	succeed(t, args...)
	written := tree(t, "out")
	contains(t, written["addons/rules/objects.yaml"], "# Source: two/cluster/addons/rules/m/a.yml", "{{ $labels.x }}")
	if text, found := written["addons/web/objects.yaml"]; !found || text != "" {
		t.Errorf("a chart without objects has the file %q, %t", text, found)
	}
	check(t, os.CopyFS("other/cluster/addons/plain", os.DirFS("channel/cluster/addons/plain")))
	check(t, os.CopyFS("other/cluster/addons/stray", os.DirFS("channel/cluster/addons/plain/m")))
	said, _ := slipway(t, args...)
	contains(t, said, "two/cluster/addons/plain/addon.yaml: an add-on of this name is also at one/", "two/cluster/addons/stray: has no addon.yaml")
}
