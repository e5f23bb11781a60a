package synccmd

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/sandbox/controlplane/controlplanetest"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

var plane controlplanetest.Shared

func TestMain(m *testing.M) { plane.Main(m) }

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestSync(t *testing.T) {
	t.Chdir(t.TempDir())
	configMap := func(name string) string { return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n" }
	write(t, "both/app/a.yaml", configMap("a"))
	write(t, "both/app/deep/b.yml", "# b\n"+configMap("b"))
	write(t, "one/a.yaml", configMap("a"))
	write(t, "empty/README.md", "")
	write(t, "broken/c.yaml", configMap("c"))
	write(t, "broken/d.yaml", "kind: ConfigMap\n\tbad: tab")
	write(t, "refused/a.yaml", configMap("a")+"---\n"+configMap("Capital"))
	write(t, "slow/a.yaml", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: slow}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	write(t, "blank", "")
	sync := func(t *testing.T, args string) (string, error) {
		cmd := Commands()[0]
		var out bytes.Buffer
		cmd.SilenceUsage, cmd.SilenceErrors = true, true
		cmd.SetOut(&out)
		cmd.SetArgs(append([]string{"--kubeconfig", plane.Kubeconfig(t), "--name", "set"}, strings.Fields(args)...))
		err := cmd.ExecuteContext(t.Context())
		return strings.Join(strings.Fields(out.String()), " "), err
	}

	for _, step := range []struct{ promise, args, out, err string }{
		{"a folder is needed", "", "", "--dir are all needed"},
		{"a missing folder is not an empty set", "--dir absent --prune", "", "absent"},
		{"a blank kubeconfig leads nowhere", "--dir both --kubeconfig blank", "", "leads to no cluster"},
		{"a set's name is checked", "--dir both --name My_Set", "", "cannot name a set"},
		{"an empty list of namespaces does not allow all", "--dir both --allowed-namespaces=", "", "is empty"},
		{"a misspelt component is refused", "--dir both --order ap", "", `did you mean "app"?`},
		{"a dry run reports", "--dir both --dry-run", "2 created (dry run", ""},
		{"each object is listed with its file", "--dir both --order app", "created ConfigMap default/b both/app/deep/b.yml:2 set: 2 created", ""},
		{"a broken file stops everything", "--dir broken --prune", "", "broken/d.yaml:2"},
		{"a refused object fails the command", "--dir refused --prune", "1 unchanged, 1 skipped, 1 failed", "refused/a.yaml:5"},
		{"an empty folder needs consent", "--dir empty --prune", "2 skipped", "--allow-prune-all"},
		{"pruning is off by default", "--dir one", "1 unchanged, 1 skipped (add --prune", ""},
		{"--prune deletes", "--dir one --prune", "pruned ConfigMap default/b both/app/deep/b.yml set: 1 unchanged, 1 pruned", ""},
		{"consent empties the set", "--dir empty --prune --allow-prune-all", "set: 1 pruned", ""},
		{"what does not become healthy is named", "--dir slow --name other --timeout 100ms", "unhealthy PersistentVolumeClaim default/slow", "not healthy"},
		{"--wait=false does not look", "--dir slow --name other --wait=false", "other: 1 unchanged", ""},
	} {
		t.Run(step.promise, func(t *testing.T) {
			out, err := sync(t, step.args)
			if !strings.Contains(out, step.out) || (step.out == "" && out != "") {
				t.Errorf("printed %q, want %q", out, step.out)
			}
			if (err != nil) != (step.err != "") || (err != nil && !strings.Contains(err.Error(), step.err)) {
				t.Errorf("error is %v, want %q", err, step.err)
			}
		})
	}
	t.Run("JSON is printed even when an object fails", func(t *testing.T) {
		out, err := sync(t, "--dir refused -o json")
		var result struct {
			Objects []applier.Change
			Counts  map[string]int
		}
		if err == nil || json.Unmarshal([]byte(out), &result) != nil || result.Counts["failed"] != 1 {
			t.Fatalf("printed %s with error %v", out, err)
		}
		want := applier.Change{ID: applier.ID{Kind: "ConfigMap", Namespace: "default", Name: "a"}, File: "refused/a.yaml", Line: 1, Outcome: applier.Created}
		if result.Objects[0] != want {
			t.Errorf("got %+v, want %+v", result.Objects[0], want)
		}
	})
}
