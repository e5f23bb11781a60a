package chart_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/addon/chart"
)

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || fault.Classify(err).Kind != fault.KindInvalid || len(err.Error()) > 1000 {
		t.Errorf("got %.1100v\nwant %s", err, want)
	} else if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a value is shown: %v", err)
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x]\n"
	for i := range 30 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
}

func TestARunawayTemplateIsRefused(t *testing.T) {
	const (
		large  = "grows past 32 MiB"
		cycle  = `{{ $d := dict }}{{ $_ := set $d "d" $d }}`
		mega   = `{{ $m := repeat 1000000 "x" }}`
		rounds = "loop rounds"
	)
	for text, want := range map[string]string{
		`{{ until 1000000000 }}`:                                                      large,
		`{{ untilStep 0 9223372036854775807 4611686018427387904 }}`:                   large,
		`{{ seq 1000000000 }}`:                                                        large,
		`{{ repeat 1000000000 "abc" }}`:                                               large,
		`{{ indent 2000000000 "a" }}`:                                                 large,
		`{{ randAlphaNum 1000000000 }}`:                                               large,
		mega + `{{ replace "x" $m $m }}`:                                              large,
		mega + `{{ regexReplaceAll "x" $m $m }}`:                                      large,
		mega + `{{ until 10000 | join $m }}`:                                          large,
		mega + `{{ wrapWith 1 $m $m }}`:                                               large,
		`{{ printf "%999999v" (until 10000) }}`:                                       large,
		`{{ until 100000 | uniq }}`:                                                   large,
		`{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`:                large,
		`{{ $l := list }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}{{ toYaml $l }}`: large,
		`{{ fromYaml .Values.bomb }}`:                                                 large,
		cycle + `{{ $d }}`:                                                            large,
		cycle + `{{ deepCopy $d }}`:                                                   large,
		cycle + `{{ eq $d $d }}`:                                                      large,
		cycle + `{{ dict $d 1 | len }}`:                                               large,
		mega + `{{ range 99 }}{{ $m }}{{ end }}`:                                      "renders to more than 32 MiB",
		`{{ range 1000000000000 }}{{ end }}`:                                          rounds,
		`{{ range 2000 }}{{ $_ := uuidv4 }}{{ end }}`:                                 "more than 1000 values",
		`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`:             "too deep",
		`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`:               "too deep",
		`{{ tpl .Values.self . }}`:                                                    "too deep",
		strings.Repeat("{{ if 1 }}", 600) + strings.Repeat("{{ end }}", 600):          "nested more than 500",
		`{{ .Values.bomb }}`:                                                          "aliases expand",
		`{{ env "HOME" }}`:                                                            `function "env" not defined`,
		`{{ tpl "{{ expandenv \"$HOME\" }}" . }}`:                                     "not defined",
		`{{ _leave 500 }}`:                                                            "not defined",
	} {
		t.Run(fault.Shorten(text, 60), func(t *testing.T) {
			in := chart.Input{Values: map[string]any{"self": "{{ tpl .Values.self . }}", "bomb": aliasBomb()}}
			_, err := files{"templates/a.yaml": text}.load(t).Render(t.Context(), in)
			refused(t, err, want)
			refused(t, err, "templates/a.yaml:")
		})
	}
}

func TestAnErrorNamesItsPlaceAndNoValue(t *testing.T) {
	const helpers = "\n{{ define \"inner\" }}\n{{ .Values.none.deeper }}{{ end }}"
	for text, want := range map[string]string{
		"\n{{ if }}":                                     "templates/a.yaml:2: missing value for if",
		"\n\n{{ $labels.x }}":                            `templates/a.yaml:3: undefined variable "$labels": if the braces`,
		`{{ include "inner" . }}`:                        "templates/_h.tpl:3: at <.Values.none.deeper>: nil pointer evaluating interface {}.deeper (while rendering templates/a.yaml)",
		`{{ tpl "{{ include \"inner\" . }}" . }}`:        "templates/_h.tpl:3: ",
		`{{ include "missing" . }}`:                      `templates/a.yaml:1: no template is named "missing"`,
		`{{ required "set \"name\"" .Values.name }}`:     `templates/a.yaml:1: set "name"`,
		`{{ tpl "{{ fail \"stop\" }}" . }}`:              "templates/a.yaml:1: stop",
		`{{ range .Values.password }}{{ end }}`:          "range can't iterate over ***",
		`{{ semverCompare .Values.password "1.0.0" }}`:   "error calling semverCompare",
		`{{ mustToDate "2006" .Values.password }}`:       "error calling mustToDate",
		`{{ eq .Values .Values }}`:                       "at <eq .Values .Values>: error calling eq: non-comparable type ***",
		`{{ tpl (print "{{" .Values.password "}}") . }}`: "line 1 of the text that tpl was given: function *** not defined",
		"{{/*\n\n*/}}{{ range 5 }}\n# text{{ end }}\na: b\nc: {{ .Values.password }}: d": "templates/a.yaml:6: not valid YAML",
		"\n\napiVersion: v1\nkind: Secret\ndata: {{ .Values.password }}":                 "templates/a.yaml:3: metadata.name is missing",
		"{{ .Values.password }}": "this is not a Kubernetes object",
	} {
		_, err := files{"templates/a.yaml": text, "templates/_h.tpl": helpers}.load(t).Render(t.Context(), input(t, "password: hunter2"))
		refused(t, err, want)
	}
}

func TestValuesAndVersionsAreChecked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	refuseAll := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(refuseAll, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	c := files{
		"Chart.yaml": metadata("app") + "kubeVersion: '>=1.30.0'\n",
		"values.schema.json": `{"$defs": {"count": {"type": "integer"}}, "properties": {"replicas": {"$ref": "#/$defs/count"},
			"far": {"$ref": "` + server.URL + `/s.json#/a"}, "file": {"$ref": "file://` + refuseAll + `"}}}`,
		"charts/db/Chart.yaml":         metadata("db"),
		"charts/db/values.schema.json": `{"properties": {"password": {"pattern": "^[a-z]+$"}}}`,
	}.load(t)
	in := input(t, "{replicas: 2, far: 1, file: 1}")
	in.KubeVersion = "v1.34.3-eks-1234"
	render(t, c, in)
	in.KubeVersion = "1.29"
	_, err := c.Render(t.Context(), in)
	refused(t, err, "Chart.yaml: the chart needs Kubernetes >=1.30.0, and the cluster has v1.29")
	for given, want := range map[string]string{
		"replicas: hunter2":       "values.schema.json: values.replicas: got string, want integer",
		"db: {password: hunter2}": "charts/db/values.schema.json: values.db.password: must match ^[a-z]+$",
		"db: hunter2":             "the value db must be a map",
	} {
		_, err := c.Render(t.Context(), input(t, given))
		refused(t, err, want)
	}
}

func TestTheClusterIsSeenThroughCapabilitiesAndLookup(t *testing.T) {
	c := files{"templates/a.yaml": object("ConfigMap", "c", `data: {a: '{{ .Capabilities.APIVersions.Has "x.org/v1" }} {{ .Capabilities.APIVersions.Has "v1" }}`+
		` {{ (lookup "v1" "Service" "n" "s").port }} {{ .Release.Revision }} {{ .Release.IsUpgrade }}'}`)}.load(t)
	in := chart.Input{APIVersions: []string{"x.org/v1"}, Revision: 3, Upgrade: true}
	in.Lookup = func(context.Context, string, string, string, string) (map[string]any, error) {
		return map[string]any{"port": int64(30000000)}, nil
	}
	if got := data(t, render(t, c, in), "ConfigMap c", "a"); got != "true false 30000000 3 true" {
		t.Error(got)
	}
	in.Lookup = func(context.Context, string, string, string, string) (map[string]any, error) {
		return nil, fault.Transient("Busy", "try again")
	}
	if _, err := c.Render(t.Context(), in); !fault.IsTransient(err) {
		t.Errorf("a busy API server is not the chart's fault: %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.Render(cancelled, in); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

// tgz packs files. A size that is claimed stands in for so much content.
func tgz(t *testing.T, f files, claimed int64) string {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	writer := tar.NewWriter(zipped)
	for name, text := range f {
		if err := writer.WriteHeader(&tar.Header{Name: name, Size: max(claimed, int64(len(text)))}); err != nil {
			t.Fatal(err)
		}
		must(writer.Write([]byte(text)))(t)
	}
	writer.Close()
	zipped.Close()
	return packed.String()
}

func TestABadChartIsRefusedWhenItIsLoaded(t *testing.T) {
	nested, many, aliases := tgz(t, files{"a/Chart.yaml": metadata("a")}, 0), files{}, "dependencies:\n"
	for range 11 {
		nested = tgz(t, files{"a/Chart.yaml": metadata("a"), "a/charts/a.tgz": nested}, 0)
	}
	for i := range 20_001 {
		many[fmt.Sprint("a/", i)] = ""
	}
	for i := range 30 {
		aliases += fmt.Sprintf("- {name: a, alias: a%d}\n", i)
	}
	for want, f := range map[string]files{
		`app/Chart.yaml: the dependency "db" is not in charts/`: {"Chart.yaml": metadata("app") + "dependencies: [{name: db}]"},
		"a library chart has no objects":                        {"Chart.yaml": metadata("app") + "type: library"},
		"app/Chart.yaml: validation: chart.metadata.version":    {"Chart.yaml": "name: app"},
		"app/values.yaml:2: not valid YAML":                     {"values.yaml": "a: 1\nb: hunter2: c"},
		"app/values.yaml: takes more than":                      {"values.yaml": aliasBomb()},
		"app/charts/db: is not a chart":                         {"charts/db/values.yaml": ""},
		"app/charts/a.tgz: is not a chart's archive":            {"charts/a.tgz": "text"},
		"parent directory":                                      {"charts/a.tgz": tgz(t, files{"a/../../b": ""}, 0)},
		"more than 100 MiB unpacked":                            {"charts/a.tgz": tgz(t, files{"a/big": ""}, 1<<40)},
		"more than 20000 files":                                 {"charts/a.tgz": tgz(t, many, 0)},
		"nested more than 10 deep":                              {"charts/a.tgz": nested},
		"more than 500 subcharts": {
			"Chart.yaml": metadata("app") + aliases, "charts/a/Chart.yaml": metadata("a") + aliases, "charts/a/charts/a/Chart.yaml": metadata("a"),
		},
	} {
		_, err := chart.Load(f.tree(), "app")
		refused(t, err, want)
	}
	linked := files{}.tree()
	linked["app/link"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../other")}
	for path, want := range map[string]string{"app": "app/link: is a link", "../app": "outside the channel", "none": "there is no chart here"} {
		_, err := chart.Load(linked, path)
		refused(t, err, want)
	}
}

func TestTheDigestFollowsWhatTheChartHolds(t *testing.T) {
	plain := files{".helmignore": "*.md", "charts/a/Chart.yaml": metadata("a")}
	ignored := files{".helmignore": "*.md", "README.md": "", "charts/a.tgz": tgz(t, files{"a/Chart.yaml": metadata("a")}, 0)}
	changed := files{".helmignore": "*.md", "charts/a/Chart.yaml": metadata("b")}
	if digest := plain.load(t).Digest(); digest != ignored.load(t).Digest() || digest == changed.load(t).Digest() {
		t.Errorf("%s, %s, %s", digest, ignored.load(t).Digest(), changed.load(t).Digest())
	}
}
