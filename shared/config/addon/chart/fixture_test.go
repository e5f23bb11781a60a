package chart_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/config/addon/chart"
	"github.com/slipway-dev/slipway/shared/config/source"
)

type files map[string]string

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func metadata(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" }

func (f files) tree() fstest.MapFS {
	tree := fstest.MapFS{"app/Chart.yaml": {Data: []byte(metadata("app"))}}
	for name, text := range f {
		tree["app/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func (f files) load(t testing.TB) *chart.Chart {
	t.Helper()
	return must(chart.Load(f.tree(), "app"))(t)
}

func (f files) onDisk(t testing.TB) string {
	t.Helper()
	folder := t.TempDir()
	if err := os.CopyFS(folder, f.tree()); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(folder, "app")
}

func object(kind, name, rest string) string {
	return "---\napiVersion: v1\nkind: " + kind + "\nmetadata:\n  name: " + name + "\n" + rest + "\n"
}

func values(t testing.TB, text string) (values map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &values); err != nil {
		t.Fatal(err)
	}
	return values
}

func input(t testing.TB, valuesText string) chart.Input {
	return chart.Input{Release: "demo", Namespace: "apps", KubeVersion: "1.34.3", Values: values(t, valuesText)}
}

// render passes what was generated through JSON, as storing it would.
func render(t testing.TB, c *chart.Chart, in chart.Input) *chart.Output {
	t.Helper()
	stored := must(json.Marshal(in.Generated))(t)
	in.Generated = chart.Generated{}
	if err := json.Unmarshal(stored, &in.Generated); err != nil {
		t.Fatal(err)
	}
	return must(c.Render(t.Context(), in))(t)
}

func all(out *chart.Output) []source.Object {
	objects := slices.Concat(out.CRDs, out.Objects)
	for _, hook := range out.Hooks {
		objects = append(objects, hook.Object)
	}
	return objects
}

func decoded(t testing.TB, objects []source.Object) map[string]map[string]any {
	t.Helper()
	byName := map[string]map[string]any{}
	for _, o := range objects {
		var fields map[string]any
		if err := json.Unmarshal(o.JSON, &fields); err != nil {
			t.Fatal(err)
		}
		byName[o.Kind+" "+o.Name] = fields
	}
	return byName
}

func find(t testing.TB, objects []source.Object, name string) map[string]any {
	t.Helper()
	return decoded(t, slices.DeleteFunc(slices.Clone(objects), func(o source.Object) bool { return o.Kind+" "+o.Name != name }))[name]
}

// data returns an entry of a ConfigMap or a Secret, decoded.
func data(t testing.TB, out *chart.Output, name, key string) string {
	t.Helper()
	fields := find(t, all(out), name)
	if plain, ok := fields["stringData"].(map[string]any); ok {
		return plain[key].(string)
	}
	entries, _ := fields["data"].(map[string]any)
	text, ok := entries[key].(string)
	if !ok {
		t.Fatalf("%s has no %s", name, key)
	}
	if strings.HasPrefix(name, "Secret") {
		return string(must(base64.StdEncoding.DecodeString(text))(t))
	}
	return text
}

// holding is a cluster with these objects.
func holding(t testing.TB, objects []source.Object) chart.Lookup {
	return func(_ context.Context, _, kind, _, name string) (map[string]any, error) {
		fields := find(t, objects, kind+" "+name)
		if plain, ok := fields["stringData"].(map[string]any); ok {
			for key, text := range plain {
				plain[key] = base64.StdEncoding.EncodeToString([]byte(text.(string)))
			}
			fields["data"] = plain
			delete(fields, "stringData")
		}
		return fields, nil
	}
}

func helm(t testing.TB, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), must(tools.Find(t.Context(), tools.Helm, os.Stderr))(t), args...)
	var complaints strings.Builder
	command.Env, command.Stderr = []string{"HOME=" + t.TempDir(), "TZ=UTC"}, &complaints
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("helm: %v: %s", err, &complaints)
	}
	return string(printed)
}

func helmTemplate(t testing.TB, folder, valuesText string, more ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "values.yaml")
	if err := os.WriteFile(file, []byte(valuesText), 0o600); err != nil {
		t.Fatal(err)
	}
	return helm(t, append([]string{"template", "demo", folder, "--namespace", "apps", "--kube-version", "1.34.3", "--values", file}, more...)...)
}

func realCharts(t testing.TB) string {
	t.Helper()
	reference := os.Getenv("SLIPWAY_REFERENCE")
	if reference == "" {
		t.Skip("SLIPWAY_REFERENCE does not name the reference channel's folder, beside which the real charts are")
	}
	return filepath.Join(reference, "..", "addons")
}

// neededValues are what the real charts cannot do without.
var neededValues = map[string]string{
	"aws-load-balancer-controller": "clusterName: test\n",
	"karpenter":                    "settings: {clusterName: test}\n",
}
