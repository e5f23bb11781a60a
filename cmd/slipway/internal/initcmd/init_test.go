package initcmd

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func run(args ...string) error {
	cmd := Commands()[0]
	cmd.SetArgs(args)
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	return cmd.Execute()
}

func TestWritesTheProvidersExampleAsFilesThatCanBeEdited(t *testing.T) {
	for want, flags := range map[string][]string{"aws": nil, "eks": {"--provider", "eks"}} {
		dir := filepath.Join(t.TempDir(), "new", "my fleet")
		if err := run(append(flags, dir)...); err != nil {
			t.Fatal(err)
		}
		if registry, err := os.ReadFile(filepath.Join(dir, "clusters.yaml")); !strings.Contains(string(registry), "provider: "+want) {
			t.Errorf("no %s cluster: %v", want, err)
		}
		if info, err := os.Stat(filepath.Join(dir, "channel", "cluster", "cluster.yaml")); err != nil || info.Mode()&0o200 == 0 {
			t.Errorf("no main stack that can be edited: %v", err)
		}
	}
}

func TestARefusalChangesNothing(t *testing.T) {
	for name, test := range map[string]struct{ existing, provider, want string }{
		"a registry is there":     {"clusters.yaml", "eks", "clusters.yaml already exists"},
		"a README is there":       {"README.md", "eks", "README.md already exists"},
		"the provider is unknown": {"notes.txt", "gke", "self-managed or eks"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, test.existing)
			if err := os.WriteFile(path, []byte("mine"), 0o600); err != nil {
				t.Fatal(err)
			}
			if err := run(dir, "--provider", test.provider); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v", err)
			}
			entries, _ := os.ReadDir(dir)
			if content, _ := os.ReadFile(path); len(entries) != 1 || string(content) != "mine" {
				t.Errorf("the folder holds %v, and the file %q", entries, content)
			}
		})
	}
}
