package kustomize_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/addon/kustomize"
	"github.com/slipway-dev/slipway/shared/config/source"
)

type files map[string]string

func (f files) tree() fstest.MapFS {
	tree := fstest.MapFS{}
	for name, text := range f {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func agreesWithKustomize(t *testing.T, objects []source.Object, folder string) {
	t.Helper()
	program, err := tools.Find(t.Context(), tools.Kustomize, os.Stderr)
	check(t, err)
	command := exec.CommandContext(t.Context(), program, "build", folder)
	var complaints strings.Builder
	command.Stderr = &complaints
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	var want, got []any
	for document := range strings.SplitSeq(string(printed), "\n---\n") {
		want = append(want, nil)
		check(t, yaml.Unmarshal([]byte(document+"\n"), &want[len(want)-1]))
	}
	for _, object := range objects {
		got = append(got, nil)
		check(t, json.Unmarshal(object.JSON, &got[len(got)-1]))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-kustomize +ours)\n%s", diff)
	}
}

func TestRealOverlaysGiveWhatKustomizeGives(t *testing.T) {
	reference := os.Getenv("SLIPWAY_REFERENCE")
	if reference == "" {
		t.Skip("SLIPWAY_REFERENCE does not name the reference channel's folder, beside which the real overlays are")
	}
	root := filepath.Join(reference, "..", "addons")
	overlays, _ := fs.Glob(os.DirFS(root), "*/overlays/*")
	if len(overlays) == 0 {
		t.Fatalf("no overlays in %s", root)
	}
	for _, overlay := range overlays {
		t.Run(overlay, func(t *testing.T) {
			t.Parallel()
			objects, err := kustomize.Build(t.Context(), os.DirFS(root), overlay, nil)
			check(t, err)
			agreesWithKustomize(t, objects, filepath.Join(root, overlay))
		})
	}
}

const (
	deployment = `# The web server.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
      - {name: web, image: nginx, envFrom: [{configMapRef: {name: settings}}], args: ["$(NAME)"]}
`
	widget = "apiVersion: example.org/v1\nkind: Widget\nmetadata: {name: w}\nspec: {parts: [{id: a}]}\n"
)

func plugin(kind, name, rest string) string {
	return "---\napiVersion: builtin\nkind: " + kind + "\nmetadata: {name: " + name + ", annotations: {config.kubernetes.io/local-config: 'true'}}\n" + rest + "\n"
}

func annotate(key string) string {
	return "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, annotations: {" + key + ": set}}\n"
}

// everyField loads a file through each field that can. Their names start with at.
func everyField(at string) (tree, loaded files) {
	prefix := func(text string) string {
		return plugin("PrefixTransformer", text, "prefix: "+text+"-\nfieldSpecs: [{path: metadata/name}]")
	}
	tree = files{
		"app/kustomization.yaml": strings.ReplaceAll(`resources: [../empty, @web.yaml, getty@tty.yaml]
components: [../component]
namespace: apps
images: [{name: nginx, newTag: "1.10"}]
replicas: [{name: web, count: 0}]
labels: [{pairs: {shown: "yes"}, includeSelectors: true}]
configurations: ["@names.yaml"]
crds: ["@crd.json"]
configMapGenerator: [{name: settings, files: ["@a.txt", "b=@a.txt"], envs: ["@c.env"]}]
secretGenerator: [{name: s, files: ["@a.txt"], env: "@c.env", literals: [url=https://example.org]}]
patches: [{path: "@one.yaml"}]
patchesStrategicMerge: ["@two.yaml"]
patchesJson6902: [{path: "@ops.yaml", target: {version: v1, group: apps, kind: Deployment, name: web}}]
replacements: [{path: "@replace.yaml"}]
generators: ["@generator.yaml"]
transformers:
- ../plugins
- |
  {apiVersion: builtin, kind: PatchTransformer, metadata: {name: inline}, Path: "@three.yaml"}
`, "@", at),
		"app/getty@tty.yaml":           widget,
		"empty/kustomization.yaml":     "resources: []",
		"component/kustomization.yaml": "kind: Component\ncommonAnnotations: {from: component}",
		"plugins/kustomization.yaml":   "resources: [all.yaml]\npatches: [{target: {name: made}, patch: '- {op: add, path: /paths, value: [\"" + at + "four.yaml\"]}'}]",
		"plugins/all.yaml":             plugin("PatchStrategicMergeTransformer", "made", "") + prefix("z") + prefix("a"),
	}
	tree["app/kustomization.yaml"] = strings.Replace(tree["app/kustomization.yaml"], "getty"+at, "getty@", 1)
	return tree, files{
		"web.yaml": deployment, "a.txt": "text\n", "c.env": "C=3\n", "crd.json": "{}",
		"names.yaml": "namePrefix: [{path: spec/alias, kind: Widget}]",
		"one.yaml":   annotate("one"), "two.yaml": annotate("two"), "three.yaml": annotate("three"), "four.yaml": annotate("four"),
		"ops.yaml":       "- {op: add, path: /spec/paused, value: true}",
		"replace.yaml":   "source: {kind: Widget}\ntargets: [{select: {kind: Deployment}, fieldPaths: [spec.template.spec.containers.0.args.0]}]",
		"generator.yaml": "apiVersion: builtin\nkind: ConfigMapGenerator\nmetadata: {name: g}\nfiles: [" + at + "a.txt]",
	}
}

func TestEveryFieldGivesWhatKustomizeGivesFromLocalAndRemoteFiles(t *testing.T) {
	local, loaded := everyField("./")
	for name, text := range loaded {
		local["app/"+name] = text
	}
	folder := t.TempDir()
	check(t, os.CopyFS(folder, local.tree()))
	objects, err := kustomize.Build(t.Context(), local.tree(), "app", nil)
	check(t, err)
	agreesWithKustomize(t, objects, filepath.Join(folder, "app"))
	if i := slices.IndexFunc(objects, func(o source.Object) bool { return o.Kind == "Deployment" }); objects[i].Position.String() != "app/web.yaml:2" {
		t.Errorf("%s is said to be at %s", objects[i], objects[i].Position)
	}

	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("Kustomize fetched %s", r.URL) }))
	defer server.Close()
	remote, served := everyField(server.URL + "/")
	asked := map[string]int{}
	objects, err = kustomize.Build(t.Context(), remote.tree(), "app", func(ref string) (fs.FS, string, error) {
		asked[ref]++
		return served.tree(), strings.TrimPrefix(ref, server.URL+"/"), nil
	})
	check(t, err)
	agreesWithKustomize(t, objects, filepath.Join(folder, "app"))
	if len(asked) != len(served) || asked[server.URL+"/a.txt"] != 1 {
		t.Errorf("asked for %v", asked)
	}
}

func TestRemoteBasesAreFollowedAndKeptToTheirRepository(t *testing.T) {
	const first, second = "https://127.0.0.1:1/org/first//overlay?ref=v1", "git@127.0.0.1:org/second.git"
	repositories := map[string]files{
		first:  {"overlay/kustomization.yaml": "resources: [../base]\nnamePrefix: r-", "base/kustomization.yaml": "resources: ['" + second + "']"},
		second: {"overlay/kustomization.yaml": "resources: [w.yaml]", "overlay/w.yaml": widget},
	}
	remote := func(ref string) (fs.FS, string, error) { return repositories[ref].tree(), "overlay", nil }
	tree := files{"app/kustomization.yaml": "\nresources: ['" + first + "']", "own/kustomization.yaml": "resources: []"}.tree()
	objects, err := kustomize.Build(t.Context(), tree, "app", remote)
	if err != nil || len(objects) != 1 || objects[0].Name != "r-w" || objects[0].File != "app/kustomization.yaml" {
		t.Errorf("%v, %v", objects, err)
	}
	for entry, want := range map[string]string{"../../.mount-0/own": "is outside", first: "includes itself"} {
		repositories[second]["overlay/kustomization.yaml"] = "resources: ['" + entry + "']"
		_, err = kustomize.Build(t.Context(), tree, "app", remote)
		refused(t, err, want)
	}
	_, err = kustomize.Build(t.Context(), tree, "app", nil)
	refused(t, err, "app/kustomization.yaml:2: "+first+" is remote")
	_, err = kustomize.Build(t.Context(), tree, "app", func(string) (fs.FS, string, error) { return nil, "", fault.Transient("Busy", "later") })
	if !fault.IsTransient(err) {
		t.Errorf("the error lost its kind: %v", err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || fault.Classify(err).Kind != fault.KindInvalid || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func TestABadKustomizationIsRefusedWithoutItsValues(t *testing.T) {
	const k = "app/kustomization.yaml"
	aliases, replacements, copies := "a0: &a0 [x, x]\n", "resources: [w.yaml]\nreplacements:\n", ""
	diamond, chain := files{k: "resources: [../0]"}, files{k: "resources: [../0]"}
	for i := range 60 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		replacements += fmt.Sprintf("- {source: {kind: Widget, fieldPath: spec}, targets: [{select: {kind: Widget}, fieldPaths: [spec.c%d], options: {create: true}}]}\n", i)
		copies += fmt.Sprintf("- {op: copy, from: /spec, path: /spec/c%d}\n", i)
		chain[fmt.Sprint(i, "/kustomization.yaml")] = fmt.Sprintf("resources: [../%d]", i+1)
		diamond[fmt.Sprint(i%20, "/kustomization.yaml")] = fmt.Sprintf("resources: [../%d, ../%[1]d]", i%20+1)
	}
	diamond["20/kustomization.yaml"] = "resources: []"
	patched := func(patch string) files {
		return files{k: "resources: [w.yaml]\npatches: [{path: p.yaml, target: {kind: Widget}}]", "app/w.yaml": widget, "app/p.yaml": patch}
	}
	for want, f := range map[string]files{
		"there is no kustomization.yaml in app":    {"app/other": ""},
		k + `:2: invalid Kustomization: unknown`:   {k: "\nresourcse: []"},
		k + ":1: not valid YAML":                   {k: "a: hunter2: b"},
		k + ":2: gone.yaml: file does not exist":   {k: "resources:\n- gone.yaml"},
		"../../x is outside":                       {k: "resources: [../../x]"},
		"'w.yaml' is not in or below 'app'":        {k: "resources: [../w.yaml]", "w.yaml": widget},
		"/w.yaml: file does not exist":             {k: "configMapGenerator: [{name: a, files: [/w.yaml]}]", "w.yaml": widget},
		"https://127.0.0.1:1/x is remote":          {k: "resources: ['https://me:hunter2@127.0.0.1:1/x']"},
		"may not run Helm":                         {k: "helmCharts: [{name: a}]"},
		"Widget would run a program":               {k: "transformers: [w.yaml]", "app/w.yaml": widget},
		"HelmChartInflationGenerator would run":    {k: "generators: [g.yaml]", "app/g.yaml": plugin("HelmChartInflationGenerator", "g", "")},
		"app/s.yaml:1: metadata.name is missing":   {k: "resources: [s.yaml]", "app/s.yaml": "apiVersion: v1\nkind: Secret\nstringData: {a: hunter2}"},
		"cannot be written as JSON":                {k: "resources: [s.yaml]", "app/s.yaml": widget + "a: {b: .nan, c: hunter2}"},
		"literal source":                           {k: "secretGenerator: [{name: s, literals: [hunter2]}]"},
		"illegally repeats the key":                {k: "secretGenerator: [{name: s, literals: [a=hunter2, a=hunter2]}]"},
		"app/p.yaml:2: not valid YAML":             patched("a: b\nc: hunter2: d"),
		"PatchTransformer":                         {k: "patches: [{patch: 'hunter2'}]"},
		"no matches for Id Deployment":             {k: "patches: [{path: p.yaml}]", "app/p.yaml": annotate("hunter2")},
		"testing value /kind failed":               patched("- {op: test, path: /kind, value: hunter2}"),
		"w.yaml: its aliases expand":               {k: "resources: [w.yaml]", "app/w.yaml": widget + aliases},
		"p.yaml: its aliases expand":               patched(aliases),
		"exceeding the limit":                      patched("- {op: add, path: /spec/x, value: " + strings.Repeat("x", 1<<20) + "}\n" + copies),
		"replacements make more than 10000 copies": {k: replacements, "app/w.yaml": widget},
		"nested more than 50 deep":                 chain,
		"includes more than 1000 kustomizations":   diamond,
		"has more than 10000 objects":              {k: "resources: [w.yaml]", "app/w.yaml": strings.Repeat("---\n{apiVersion: v1, kind: A, metadata: {name: a}}\n", 10_001)},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := kustomize.Build(t.Context(), f.tree(), "app", nil)
			refused(t, err, want)
		})
	}
	linked := files{k: "resources: [link/w.yaml]", "other/w.yaml": widget}.tree()
	linked["app/link"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../other")}
	_, err := kustomize.Build(t.Context(), linked, "app", nil)
	refused(t, err, "is a link")
}

func TestOneBuildsSchemaDoesNotReachAnother(t *testing.T) {
	const merging = "resources: [w.yaml]\npatches: [{path: p.yaml}]\n"
	var group sync.WaitGroup
	for i := range 6 {
		kustomization, want := merging, `[{"id":"b"}]`
		if i%2 == 0 {
			kustomization, want = merging+"openapi: {path: schema.json}", `[{"id":"b"},{"id":"a"}]`
		}
		group.Go(func() {
			objects, err := kustomize.Build(t.Context(), files{
				"kustomization.yaml": kustomization, "w.yaml": widget, "p.yaml": strings.Replace(widget, "id: a", "id: b", 1),
				"schema.json": `{"definitions": {"Widget": {"x-kubernetes-group-version-kind": [{"group": "example.org", "version": "v1", "kind": "Widget"}],
					"properties": {"spec": {"properties": {"parts": {"type": "array", "items": {"type": "object"},
					"x-kubernetes-patch-merge-key": "id", "x-kubernetes-patch-strategy": "merge"}}}}}}}`,
			}.tree(), ".", nil)
			if err != nil || !strings.Contains(string(objects[0].JSON), want) {
				t.Errorf("got %s, %v; want %s", objects, err, want)
			}
		})
	}
	group.Wait()
}

func TestDeprecatedFieldsGiveTheSameObjectsWithoutWarnings(t *testing.T) {
	gone := func(name string) string {
		return "---\n{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, $patch: delete}\n"
	}
	f := files{
		"kustomization.yaml": `bases: [base]
namePrefix: p-
commonLabels: {team: a}
labels: [{pairs: {team: b, tier: c}}]
patches: [{path: late.yaml}]
patchesStrategicMerge:
- early.yaml
- |
  apiVersion: example.org/v1
  kind: Widget
  metadata: {name: w}
  note: |
    text
patchesJson6902:
- {target: {kind: Widget, name: w}, patch: "- {op: copy, from: /metadata/name, path: /spec/was}"}
- {target: {kind: Widget, name: w}, path: ops.yaml}
transformers: [suffix.yaml]
`,
		"base/kustomization.yaml": "resources: [all.yaml]",
		"base/all.yaml":           deployment + "---\n" + widget + strings.ReplaceAll(gone("a")+gone("b"), ", $patch: delete", ""),
		"early.yaml":              gone("a") + gone("b") + "---\n" + annotate("early: set, order"),
		"late.yaml":               strings.Replace(annotate("order"), "set", "late", 1),
		"ops.yaml":                "- {op: move, from: /spec/was, path: /spec/called}",
		"suffix.yaml":             plugin("SuffixTransformer", "s", "suffix: -s\nfieldSpecs: [{path: metadata/name}]"),
	}
	folder := t.TempDir()
	check(t, os.CopyFS(folder, f.tree()))
	said, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	check(t, err)
	stderr := os.Stderr
	os.Stderr = said
	objects, err := kustomize.Build(t.Context(), f.tree(), ".", nil)
	os.Stderr = stderr
	check(t, errors.Join(err, said.Close()))
	agreesWithKustomize(t, objects, folder)
	if text, err := os.ReadFile(said.Name()); err != nil || len(text) > 0 {
		t.Errorf("standard error has %q, %v", text, err)
	}
}
