package source_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/config/source"
)

const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

func describe(objects []source.Object) (lines []string) {
	for _, object := range objects {
		lines = append(lines, fmt.Sprintf("%s %s", object.Position, object))
	}
	return lines
}

// expectProblem also checks that the value hunter2 is not quoted.
func expectProblem(t *testing.T, err error, want string) {
	t.Helper()
	if _, typed := errors.AsType[yamlfile.Problems](err); !typed || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestParseFindsObjects(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"a file of comments holds none": {"# {{ if }}\n---\n# nothing\n---\n", nil},
		"each has its first line":       {"---\n# one\n" + head + "---\n---\n\n" + head, []string{"f:3 ConfigMap a", "f:9 ConfigMap a"}},
		"a Windows file reads the same": {"\ufeff" + strings.ReplaceAll(head, "\n", "\r\n"), []string{"f:1 ConfigMap a"}},
		"JSON is read":                  {`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "b"}}`, []string{"f:1 Pod b/a"}},
		"a List is unpacked":            {"kind: List\nitems:\n-\n- {apiVersion: v1, kind: Pod, metadata: {name: a}}", []string{"f:4 Pod a"}},
		"a List may have a name":        {"{apiVersion: v1, kind: List, metadata: {name: all}, items: [{apiVersion: v1, kind: Pod, metadata: {name: a}}]}", []string{"f:1 Pod a"}},
		"an empty List holds none":      {"kind: List\nitems:", nil},
		"a kind may end in List":        {"{apiVersion: a.io/v1, kind: AllowList, metadata: {name: a}, items: [x]}", []string{"f:1 AllowList a"}},
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := source.Parse("c", "f", []byte(c.text))
			if diff := cmp.Diff(c.want, describe(objects)); err != nil || diff != "" {
				t.Errorf("error %v, -want +got:\n%s", err, diff)
			}
		})
	}
}

func TestParseReadsYAML11(t *testing.T) {
	objects, err := source.Parse("c", "f", []byte(`apiVersion: v1
kind: Thing
metadata: {name: a, uid: saved, resourceVersion: "1", managedFields: []}
base: &base {mode: 0644, flag: yes, quoted: "yes", day: 2024-01-31, 8080: port}
copy: {<<: *base, flag: off, mode: 1, mode: 2}`))
	if err != nil {
		t.Fatal(err)
	}
	want := `{"apiVersion":"v1","base":{"8080":"port","day":"2024-01-31","flag":true,"mode":420,"quoted":"yes"},` +
		`"copy":{"8080":"port","day":"2024-01-31","flag":false,"mode":2,"quoted":"yes"},"kind":"Thing","metadata":{"name":"a"}}`
	if got := string(objects[0].JSON); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestParseRefuses(t *testing.T) {
	annotations := func(text string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: " + text + "}}"
	}
	bomb := head + "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for name, c := range map[string]struct{ text, want string }{
		"plain text":               {head + "---\nhunter2", "f:5: this is not a Kubernetes object"},
		"a missing name":           {"apiVersion: v1\nkind: Secret\ndata: {a: hunter2}", "f:1: metadata.name is missing"},
		"a kustomization":          {"{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}", "is for Kustomize"},
		"a number for a name":      {"{apiVersion: v1, kind: Pod, metadata: {name: 007}}", "put it in quotes"},
		"a name that is a path":    {"{apiVersion: v1, kind: Pod, metadata: {name: ../hunter2}}", "metadata.name must be a Kubernetes name"},
		"a bad namespace":          {"{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: hunter2!}}", "metadata.namespace must"},
		"a password as an alias":   {head + "data:\n  a: *hunter2", "f:5"},
		"an unquoted switch":       {annotations("{slipway.dev/ignore: true}"), "with the quotes"},
		"a misspelt switch":        {annotations("{slipway.dev/prun: 'false'}"), `did you mean "slipway.dev/prune"?`},
		"a switch in other words":  {annotations("{slipway.dev/prune: disabled}"), `"true" or "false"`},
		"a switch among labels":    {"{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {slipway.dev/prune: 'false'}}}", "move it to metadata.annotations"},
		"a bad item of a List":     {"kind: List\nitems:\n- kind: Pod", "f:3: apiVersion is missing"},
		"an object beyond the API": {head + "data: {a: " + strings.Repeat("x", 3<<20) + "}", "Kubernetes accepts"},
		"endless aliases":          {bomb, "expands"},
		"a forgotten separator":    {head + head, "f:4: a second object starts here"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := source.Parse("c", "f", []byte(c.text))
			expectProblem(t, err, c.want)
		})
	}
}

func TestUnique(t *testing.T) {
	parse := func(file, text string) []source.Object {
		objects, err := source.Parse("c", file, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return objects
	}
	reordered := "metadata: {name: a}\nkind: ConfigMap\napiVersion: v1"
	if unique, err := source.Unique(append(parse("one", head), parse("two", reordered)...)); err != nil || len(unique) != 1 {
		t.Errorf("an exact repeat gave %v, %v", describe(unique), err)
	}
	_, err := source.Unique(append(parse("one", head), parse("two", "\n"+head+"data: {a: hunter2}")...))
	expectProblem(t, err, "two:2: ConfigMap a is also defined, differently, at one:1")
}

func TestReadDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for path, text := range map[string]string{
		"set/app/a.YAML": head, "set/app/notes.txt": "[", "set/.git/x.yaml": "[", "set/off/a.yml": "# nothing",
		"set/deletions.yaml": "post_apply: [{kind: Pod, name: p}]", "shared/b.yaml": strings.Replace(head, "name: a", "name: b", 1),
	} {
		must(os.MkdirAll(filepath.Dir(path), 0o750))
		must(os.WriteFile(path, []byte(text), 0o600))
	}
	must(os.Symlink("../shared", "set/linked"))
	found, err := source.ReadDirectory("set")
	must(err)
	got := []any{describe(found.Objects), found.Components, len(found.Deletions.PostApply)}
	want := []any{[]string{"set/app/a.YAML:1 ConfigMap a", "set/linked/b.yaml:1 ConfigMap b"}, []string{"app", "linked", "off"}, 1}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for name, target := range map[string]string{"a broken link": "absent", "a link that loops": "."} {
		must(os.Symlink(target, "set/bad"))
		if _, err := source.ReadDirectory("set"); err == nil {
			t.Errorf("%s was passed over", name)
		}
		must(os.Remove("set/bad"))
	}
}

func FuzzParse(f *testing.F) {
	f.Add(head + "data: &d {a: 0644}\ncopy: {<<: *d}\n---\nkind: List\nitems: [{apiVersion: a/v1, kind: B, metadata: {name: c}}]")
	f.Add(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "annotations": {"slipway.dev/ignore": "true"}}, "spec": {"replicas": 1}}`)
	f.Fuzz(func(t *testing.T, text string) {
		objects, _ := source.Parse("c", "f", []byte(text))
		for _, object := range objects {
			again, err := source.Parse("c", "f", object.JSON)
			if err != nil || len(again) != 1 || again[0].String() != object.String() || again[0].Ignore != object.Ignore {
				t.Errorf("%s reads back as %v, %v", object.JSON, describe(again), err)
			}
		}
	})
}
