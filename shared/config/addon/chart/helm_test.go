package chart_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/config/addon/chart"
)

var (
	separator  = regexp.MustCompile(`(?m)^---`)
	encodedPEM = regexp.MustCompile(`^LS0tLS1CRUdJTi`)
)

// objectsOf reads Helm's output as kubectl would, with none of the code under test.
func objectsOf(t *testing.T, printed string) map[string]map[string]any {
	objects := map[string]map[string]any{}
	var add func(fields map[string]any)
	add = func(fields map[string]any) {
		kind, _ := fields["kind"].(string)
		if strings.HasSuffix(kind, "List") {
			items, _ := fields["items"].([]any)
			for _, item := range items {
				add(item.(map[string]any))
			}
		} else if fields != nil && kind != "Kustomization" {
			metadata := fields["metadata"].(map[string]any)
			delete(metadata, "creationTimestamp")
			objects[kind+" "+metadata["name"].(string)] = fields
		}
	}
	for _, document := range separator.Split(printed, -1) {
		add(values(t, document))
	}
	return objects
}

func agreesWithHelm(t *testing.T, c *chart.Chart, folder, valuesText string) {
	t.Helper()
	want := objectsOf(t, helmTemplate(t, folder, valuesText, "--include-crds"))
	objects := all(render(t, c, input(t, valuesText)))
	if len(objects) != len(want) || len(want) == 0 {
		t.Errorf("%d objects, and Helm gives %d", len(objects), len(want))
	}
	generated := cmp.FilterValues(func(a, b string) bool { return encodedPEM.MatchString(a) && encodedPEM.MatchString(b) }, cmp.Ignore())
	if got := decoded(t, objects); !reflect.DeepEqual(want, got) {
		if diff := cmp.Diff(want, got, generated); diff != "" {
			t.Errorf("(-helm +ours)\n%s", diff)
		}
	}
}

func TestRealChartsGiveWhatHelmGives(t *testing.T) {
	root := realCharts(t)
	found := must(filepath.Glob(filepath.Join(root, "*", "Chart.yaml")))(t)
	if len(found) == 0 {
		t.Fatalf("no charts in %s", root)
	}
	for _, file := range found {
		folder := filepath.Dir(file)
		name := filepath.Base(folder)
		c := must(chart.Load(os.DirFS(root), name))(t)
		for _, set := range append(must(filepath.Glob(filepath.Join(folder, "ci", "*.yaml")))(t), os.DevNull) {
			t.Run(name+"/"+filepath.Base(set), func(t *testing.T) {
				t.Parallel()
				agreesWithHelm(t, c, folder, string(must(os.ReadFile(set))(t))+"\n"+neededValues[name])
			})
		}
	}
}

const showValues = `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Template.Name | replace "/" "." }}
data:
  values: {{ toJson .Values | quote }}
  chart: {{ .Chart.Name }} {{ .Chart.Version }} {{ .Chart.IsRoot }} {{ .Template.BasePath }} {{ keys .Subcharts | sortAlpha }}
  who: {{ include "who" . }} {{ include "lib.greet" . }}
`

var family = files{
	"Chart.yaml": metadata("app") + `dependencies:
- {name: db, version: 1.x, alias: first, condition: first.enabled, import-values: [{child: settings, parent: imported}, shared]}
- {name: db, version: 1.x, alias: second, tags: [extra]}
- {name: lib, version: 1.0.0}
`,
	"values.yaml":                               "global: {region: eu}\nfirst: {enabled: true, size: 2}\ntags: {extra: false}\ndrop: {a: 1, b: 2}\n",
	"templates/show.yaml":                       showValues,
	"templates/_who.tpl":                        `{{ define "who" }}parent{{ end }}`,
	"charts/db/Chart.yaml":                      metadata("db"),
	"charts/db/values.yaml":                     "size: 1\nsettings: {port: 5432}\nexports: {shared: {exported: yes}}\nglobal: {zone: a}\n",
	"charts/db/templates/show.yaml":             showValues,
	"charts/db/templates/_who.tpl":              `{{ define "who" }}child{{ end }}`,
	"charts/lib/Chart.yaml":                     metadata("lib") + "type: library\n",
	"charts/lib/templates/_lib.tpl":             `{{ define "lib.greet" }}hello{{ end }}`,
	"charts/lib/templates/unused.yaml":          object("ConfigMap", "from-a-library", ""),
	"charts/plain/Chart.yaml":                   metadata("plain"),
	"charts/plain/crds/thing.yaml":              "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: things.example.org}\nspec: {note: '{{ kept }}'}\n",
	"charts/plain/crds/README.md":               "not YAML: [",
	"charts/plain/charts/deep/Chart.yaml":       metadata("deep"),
	"charts/plain/charts/deep/templates/a.yaml": showValues,
	"charts/_skipped/Chart.yaml":                "[",
}

var quirks = files{
	".helmignore":           "*.bak\nprivate/\n",
	"files/a.txt":           "one\ntwo\n",
	"files/b.bak":           "ignored",
	"private/c.txt":         "ignored",
	"values.yaml":           "big: 12345678\ntext: '{{ .Release.Name }}-{{ tpl .Values.inner . }}'\ninner: '{{ .Values.none }}{{ include \"name\" . }}'\nlist: [1, a]\n",
	"templates/NOTES.txt":   "not: [YAML {{ .Release.Name }}",
	"templates/.hidden":     "{{ broken",
	"templates/_a.tpl":      `{{ define "name" }}named{{ end }}{{ define "blank" }}kept{{ end }}`,
	"templates/_0.tpl":      `{{ define "blank" }} {{ end }}`,
	"templates/empty.yaml":  "# only a comment\n---\n---\n\n{{/* nothing */}}",
	"templates/json.json":   `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}}`,
	"templates/glued.yaml":  "{{- range until 2 }}\n---\n{{- if true -}}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: glued-{{ . }}}\n{{- end }}{{ end }}",
	"templates/list.yaml":   "apiVersion: v1\nkind: List\nmetadata: {name: named}\nitems:\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: item}}\n---\napiVersion: v1\nkind: ConfigMapList\nitems:\n",
	"templates/twice.yaml":  object("ConfigMap", "lost", "kind: ConfigMap\nmetadata: {name: twice, labels: {a: x, a: z}}\nimmutable: yes\nmode: 0644\nlast: |\n  text"),
	"templates/legacy.yaml": object("ConfigMap", "legacy", "  annotations: {helm.sh/hook: crd-install}"),
	"templates/functions.yaml": object("ConfigMap", "functions", `data:
  text: |
    {{ .Values.big }} {{ int .Values.big }} [{{ .Values.none }}] {{ .Values.list }} {{ typeOf .Values }} {{ kindOf .Values.big }}
    {{ tpl .Values.text . }} {{ include "blank" . }} [{{ tpl "{{/* */}}" . }}]
    {{ tpl "{{ define \"name\" }}local{{ end }}{{ include \"name\" . }}" . }} {{ include "name" . }}
    {{ .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "apps/v1" }} {{ .Release }}
    {{ .Files.Lines "files/a.txt" }} {{ range $name, $_ := .Files.Glob "**" }}{{ $name }} {{ end }}
    {{ lookup "v1" "Secret" "a" "b" }} [{{ getHostByName "localhost" }}] {{ (fromYaml "[").Error | empty }}
    {{ eq .Values.none .Values.other }} {{ .Release.Name | ne .Chart.Name }} {{ eq .Values.big 1.0 .Values.big }} {{ printf "%5s|%v" "a" nil }}
    {{ range $i := 5 }}{{ if eq $i 1 }}{{ continue }}{{ else if eq $i 3 }}{{ break }}{{ end }}{{ $i }}{{ end }} {{ dict "a" 1 | toToml | trim }}
    {{ toDate "2006-01-02" "2020-02-03" | dateModify "24h" | date "Jan 2" }} {{ seq 3 }} {{ $_ := set .Values "changed" (add1 .Values.changed) }}{{ .Values.changed }}
`+"{{ (.Files.Glob \"files/*\").AsConfig | indent 2 }}"),
}

func TestOwnChartsGiveWhatHelmGives(t *testing.T) {
	for name, test := range map[string]struct {
		files  files
		values string
	}{
		"subcharts by default":            {family, ""},
		"conditions and tags and globals": {family, "first: {enabled: false}\ntags: {extra: true}\nglobal: {zone: b}\nsecond: {size: 7}"},
		"a null deletes a default":        {family, "drop: {a: null}\nfirst: {settings: null}"},
		"quirks of YAML and of template":  {quirks, "big: 87654321"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := test.files.load(t)
			render(t, c, input(t, "tags: {extra: true}\nchanged: 5")) // This must leave nothing behind.
			agreesWithHelm(t, c, test.files.onDisk(t), test.values)
		})
	}
}

func TestAnArchiveIsTheSameChartAsItsFolder(t *testing.T) {
	folder := family.onDisk(t)
	helm(t, "package", filepath.Join(folder, "charts", "db"), "--destination", filepath.Join(folder, "charts"))
	if err := os.RemoveAll(filepath.Join(folder, "charts", "db")); err != nil {
		t.Fatal(err)
	}
	want := decoded(t, all(render(t, family.load(t), input(t, ""))))
	withPackedSubchart := must(chart.Load(os.DirFS(folder), "."))(t)
	helm(t, "package", folder, "--destination", filepath.Dir(folder))
	packed := must(chart.Load(os.DirFS(filepath.Dir(folder)), "app-1.0.0.tgz"))(t)
	for _, c := range []*chart.Chart{withPackedSubchart, packed} {
		if diff := cmp.Diff(want, decoded(t, all(render(t, c, input(t, ""))))); diff != "" || c.Name() != "app" || c.Version() != "1.0.0" {
			t.Errorf("%s %s: %s", c.Name(), c.Version(), diff)
		}
	}
}

func TestHooksComeInHelmsOrderWithTheirSettings(t *testing.T) {
	hook := func(name, annotations string) string { return object("Pod", name, "  annotations: {"+annotations+"}") }
	c := files{"templates/all.yaml": object("Service", "s", "") + object("ConfigMap", "c", "") +
		hook("b", `helm.sh/hook: "pre-install, POST-upgrade", helm.sh/hook-delete-policy: hook-failed`) +
		hook("a", `helm.sh/hook: test-success, helm.sh/hook-weight: "x"`) +
		hook("", `helm.sh/hook: pre-delete, helm.sh/hook-weight: "-5", helm.sh/hook-delete-policy: hook-succeeded`) + "  generateName: job-\n",
	}.load(t)
	out := render(t, c, input(t, ""))
	var got []string
	for _, o := range out.Objects {
		got = append(got, o.Position.String()+" "+o.String())
	}
	for _, h := range out.Hooks {
		got = append(got, fmt.Sprint(h.Name[:min(len(h.Name), 4)], h.Events, h.Weight, h.DeletePolicies))
	}
	want := []string{
		"templates/all.yaml:8 ConfigMap c", "templates/all.yaml:2 Service s",
		"job-[pre-delete] -5 [hook-succeeded before-hook-creation]", "a[test] 0 [before-hook-creation]", "b[pre-install post-upgrade] 0 [hook-failed]",
	}
	if !slices.Equal(got, want) {
		t.Error(cmp.Diff(want, got))
	}
	if again := render(t, c, input(t, "")); again.Hooks[0].Name != out.Hooks[0].Name {
		t.Errorf("the generated name went from %s to %s", out.Hooks[0].Name, again.Hooks[0].Name)
	}
}
