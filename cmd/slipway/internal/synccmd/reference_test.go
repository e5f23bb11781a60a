package synccmd

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/source"
)

func TestTakingOverTheReferenceChannelChangesOnlyMetadata(t *testing.T) {
	if os.Getenv("SLIPWAY_REFERENCE") == "" {
		t.Skip("SLIPWAY_REFERENCE does not name the reference channel's folder")
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := filepath.Join(os.Getenv("SLIPWAY_REFERENCE"), "objects")
	path, err := tools.Find(t.Context(), tools.Kubectl, nil)
	must(err)
	kubectl := func(args ...string) ([]byte, error) {
		args = append(args, "--kubeconfig", plane.Kubeconfig(t), "--cache-dir", t.TempDir(), "-R", "-f", dir)
		return exec.CommandContext(t.Context(), path, args...).Output()
	}
	contents := func() []map[string]any {
		text, err := kubectl("get", "-o", "json")
		must(err)
		var list struct{ Items []map[string]any }
		must(json.Unmarshal(text, &list))
		for _, item := range list.Items {
			delete(item, "status")
			metadata := item["metadata"].(map[string]any)
			item["metadata"] = []any{metadata["name"], metadata["uid"], metadata["labels"]}
		}
		return list.Items
	}
	// The first pass cannot apply the custom resources.
	_, _ = kubectl("apply", "--validate=false")
	_, err = kubectl("apply", "--validate=false")
	must(err)
	before := contents()

	folder, err := source.ReadDirectory(dir)
	must(err)
	for _, want := range []string{"368 updated", "368 unchanged"} {
		report, err := applier.Sync(t.Context(), plane.Config(t), applier.Set{Name: "reference", Objects: folder.Objects}, applier.Options{})
		if must(err); report.Summary() != want {
			t.Fatalf("got %s, want %s: %v", report.Summary(), want, report.Err())
		}
	}
	if diff := cmp.Diff(before, contents()); diff != "" {
		t.Errorf("-before +after:\n%s", diff)
	}
}
