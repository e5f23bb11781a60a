package source_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/shared/config/source"
)

const deletionsFile = `pre_apply:
- &job {kind: Job, namespace: kube-system, name: 007}
- <<: *job
  name: other
post_apply:
- kind: pods.v1
  labels: {version: 1.10, enabled: yes}
  has_owner: no
  propagation_policy: Orphan
  grace_period_seconds: 0
- {kind: Pod, selector: "app notin (a, b)"}`

func TestParseDeletions(t *testing.T) {
	at := func(line int) source.Position { return source.Position{File: "f", Line: line} }
	want := source.Deletions{
		PreApply: []source.Deletion{
			{Position: at(2), Kind: "Job", Namespace: "kube-system", Name: "007"},
			{Position: at(3), Kind: "Job", Namespace: "kube-system", Name: "other"},
		},
		PostApply: []source.Deletion{
			{Position: at(6), Kind: "pods.v1", Selector: "enabled=yes,version=1.10", HasOwner: new(false), PropagationPolicy: "Orphan", GracePeriodSeconds: new(int64(0))},
			{Position: at(11), Kind: "Pod", Selector: "app notin (a, b)"},
		},
	}
	for text, want := range map[string]source.Deletions{deletionsFile: want, "# none": {}, "pre_apply: []\npost_apply:": {}} {
		got, err := source.ParseDeletions("f", []byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("error %v, -want +got:\n%s", err, diff)
		}
	}
}

func TestParseDeletionsRefuses(t *testing.T) {
	for name, c := range map[string]struct{ entry, want string }{
		"a misspelt key":            {"{kind: Pod, namspace: a, labels: {a: b}}", `f:2: unknown key "namspace": did you mean "namespace"?`},
		"a misspelt list":           {"{kind: Pod, name: a}\npreapply: []", `did you mean "pre_apply"?`},
		"a forgotten hyphen":        {"kind: Pod\n  name: a\n  kind: Job\n  name: b", "f:4"},
		"a second document":         {"{kind: Pod, name: a}\n---\npre_apply: []", "second document"},
		"no kind":                   {"{name: a}", "needs a kind"},
		"nothing to match by":       {"{kind: Pod, namespace: a}", "exactly one"},
		"labels that rendered away": {"{kind: Pod, labels: {}}", "exactly one"},
		"a blank selector":          {"{kind: Pod, selector: ' '}", "selector must"},
		"a blank namespace":         {"{kind: Pod, namespace: , labels: {a: b}}", "leave the key out"},
		"a blank has_owner":         {"{kind: Pod, has_owner: , labels: {a: b}}", "leave the key out"},
		"both name and labels":      {"{kind: Pod, name: a, labels: {a: b}}", "exactly one"},
		"a broken selector":         {"{kind: Pod, selector: 'hunter2 ='''}", "selector must"},
		"a selector inside a label": {"{kind: Pod, labels: {a: 'hunter2,b'}}", "valid Kubernetes label"},
		"has_owner with a name":     {"{kind: Pod, name: a, has_owner: true}", "not with name"},
		"an unknown policy":         {"kind: Pod\n  name: a\n  propagation_policy: hunter2", "f:4: propagation_policy must"},
		"a negative grace period":   {"{kind: Pod, name: a, grace_period_seconds: -1}", "0 or more"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := source.ParseDeletions("f", []byte("post_apply:\n- "+c.entry))
			expectProblem(t, err, c.want)
		})
	}
}

func FuzzParseDeletions(f *testing.F) {
	f.Add(deletionsFile)
	f.Fuzz(func(t *testing.T, text string) {
		deletions, _ := source.ParseDeletions("f", []byte(text))
		for _, entry := range append(deletions.PreApply, deletions.PostApply...) {
			if selector, err := labels.Parse(entry.Selector); err != nil || selector.Empty() == (entry.Name == "") {
				t.Errorf("%+v would not match by either name or labels", entry)
			}
		}
	})
}
