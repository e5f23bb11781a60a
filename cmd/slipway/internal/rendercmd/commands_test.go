package rendercmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/output"
)

func slipway(t testing.TB, args ...string) (string, error) {
	t.Helper()
	root := &cobra.Command{SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(Commands()...)
	var stdout bytes.Buffer
	root.SetOut(&stdout)
	root.SetArgs(args)
	err := root.ExecuteContext(t.Context())
	return stdout.String(), err
}

func succeed(t testing.TB, args ...string) string {
	t.Helper()
	stdout, err := slipway(t, args...)
	if err != nil {
		t.Fatalf("%v\n%s", err, stdout)
	}
	return stdout
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func tree(t testing.TB, folder string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(folder, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func record(alias, more string) string {
	return `
- id: aws:123456789012:eu-central-1:` + alias + `
  alias: ` + alias + `
  local_id: ` + alias + `
  infrastructure_account: aws:123456789012
  region: eu-central-1
  provider: zalando-aws
  api_server_url: https://` + alias + `.example.org
  channel: stable
  environment: test
  criticality_level: 1
  node_pools:
  - {name: masters, profile: master, instance_types: [m5.large], discount_strategy: none, min_size: 1, max_size: 1}
  ` + more
}

const someStack = "Resources: {Topic: {Type: AWS::SNS::Topic}}\n"

// workspace makes the current folder one with a registry and a sound channel, plus or instead the given files.
func workspace(t *testing.T, changed map[string]string) {
	t.Chdir(t.TempDir())
	for _, files := range []map[string]string{{
		"clusters.yaml":                                   "clusters:" + record("shop", "config_items: {token: 'aws:kms:c2VjcmV0'}"),
		"channel/cluster/cluster.yaml":                    someStack + "# {{ .Cluster.Alias }}",
		"channel/cluster/node-pools/master/files.yaml":    "",
		"channel/cluster/node-pools/master/userdata.yaml": `{{ index .Cluster.ConfigItems "token" }}`,
		"channel/cluster/node-pools/master/stack.yaml":    someStack,
	}, changed} {
		for name, text := range files {
			check(t, os.MkdirAll(filepath.Dir(name), 0o755))
			check(t, os.WriteFile(name, []byte(text), 0o644))
		}
	}
}

func TestValidate(t *testing.T) {
	broken := map[string]string{
		"channel/cluster/config-defaults.yaml": "slipway_prun: on",
		"channel/cluster/manifests/a/a.yaml":   "\n{{ .ConfigItems.absent }}",
		"channel/cluster/manifests/z/z.yaml":   "{{ \x1b[2J }}",
	}
	t.Run("needs no facts, and says what it made up", func(t *testing.T) {
		workspace(t, nil)
		contains(t, succeed(t, "validate", "--directory", "channel"), "shop: valid, 4 files", "version <dir>#", "made up: instance types, the network")
	})
	t.Run("lists every problem, settings included, and exits with 1", func(t *testing.T) {
		workspace(t, broken)
		stdout, err := slipway(t, "validate", "--directory", "channel")
		contains(t, stdout, "shop: 3 problems", `did you mean "slipway_prune"?`, "cluster/manifests/a/a.yaml:2: ", "cluster/manifests/z/z.yaml:1: ")
		if !errors.Is(err, output.Exit(1)) || strings.Contains(stdout, "\x1b") {
			t.Errorf("got %v and %q", err, stdout)
		}
	})
	t.Run("answers in JSON, also for a broken registry", func(t *testing.T) {
		workspace(t, broken)
		inJSON := func() (result outcome) {
			stdout, _ := slipway(t, "validate", "--directory", "channel", "-o", "json")
			check(t, json.Unmarshal([]byte(stdout), &result))
			if result.Valid || strings.Contains(stdout, "null") {
				t.Errorf("got %s", stdout)
			}
			return result
		}
		contains(t, inJSON().Clusters[0].Problems[1].Error(), "cluster/manifests/a/a.yaml:2: ")
		check(t, os.WriteFile("clusters.yaml", []byte("\nclusterz: []"), 0o644))
		contains(t, inJSON().Problems.Error(), "clusters.yaml:2: ")
	})
	t.Run("holds a facts file to what it has", func(t *testing.T) {
		workspace(t, map[string]string{"facts.yaml": "amis: {}", "typo.yaml": "\nami: {}"})
		stdout, _ := slipway(t, "validate", "--directory", "channel", "--facts", "facts.yaml")
		contains(t, stdout, `the facts file lacks the instance type "m5.large"`)
		stdout, _ = slipway(t, "validate", "--directory", "channel", "--facts", "typo.yaml")
		contains(t, stdout, "typo.yaml:2: ", `did you mean "amis"?`)
	})
}

func TestAnUnreadItemIsShownAtItsLineOfTheRegistry(t *testing.T) {
	workspace(t, map[string]string{"clusters.yaml": "clusters:" + record("shop", "config_items:\n    tokne: a")})
	contains(t, succeed(t, "validate", "--directory", "channel"), `warning: clusters.yaml:15: nothing reads the record's config item "tokne": did you mean "token"?`)
}

func TestRender(t *testing.T) {
	t.Run("leaves encrypted items encrypted, in files for the owner alone", func(t *testing.T) {
		workspace(t, nil)
		succeed(t, "render", "--directory", "channel", "--out", "out")
		contains(t, tree(t, "out")["node-pools/masters/userdata.yaml"], "aws:kms:c2VjcmV0")
		info, err := os.Stat("out/cluster.yaml")
		if check(t, err); info.Mode().Perm() != 0o600 {
			t.Errorf("mode %v", info.Mode())
		}
	})
	t.Run("gives each live cluster a folder, and shows it its siblings", func(t *testing.T) {
		workspace(t, map[string]string{
			"clusters.yaml":                "clusters:" + record("one", "lifecycle_status: ready") + record("two", "") + record("old", "lifecycle_status: decommissioned"),
			"channel/cluster/cluster.yaml": someStack + "# {{ with .Cluster.SiblingCluster }}beside {{ .Alias }}{{ else }}alone{{ end }}",
		})
		succeed(t, "render", "--directory", "channel", "--out", "out")
		files := tree(t, "out")
		contains(t, files["one/cluster.yaml"], "alone")
		contains(t, files["two/cluster.yaml"], "beside one")
		if len(files) != 8 {
			t.Errorf("got %d files, want 4 for each of 2 clusters", len(files))
		}
	})
	t.Run("follows links between profiles", func(t *testing.T) {
		workspace(t, map[string]string{"channel/cluster/node-pools/other/userdata.yaml": "for {{ .NodePool.Name }}"})
		const link = "channel/cluster/node-pools/master/userdata.yaml"
		check(t, errors.Join(os.Remove(link), os.Symlink("../other/userdata.yaml", link)))
		succeed(t, "render", "--directory", "channel", "--out", "out")
		contains(t, tree(t, "out")["node-pools/masters/userdata.yaml"], "for masters")
	})
	t.Run("deletes nothing, and points out what is left from before", func(t *testing.T) {
		workspace(t, map[string]string{"out/manifests/old/a.yaml": "kept", "out/cluster.yaml": "old"})
		contains(t, succeed(t, "render", "--directory", "channel", "--out", "out"), "1 file from before, such as manifests/old/a.yaml")
		files := tree(t, "out")
		contains(t, files["manifests/old/a.yaml"]+files["cluster.yaml"], "kept", "# shop")
	})
	t.Run("refuses to overwrite the channel", func(t *testing.T) {
		workspace(t, nil)
		before := tree(t, "channel")
		_, err := slipway(t, "render", "--directory", "channel", "--out", "channel/cluster")
		if diff := cmp.Diff(before, tree(t, "channel")); err == nil || diff != "" {
			t.Errorf("error %v, changes:\n%s", err, diff)
		}
	})
}

// renderReference moves to the reference channel and returns the arguments that render it.
func renderReference(t testing.TB, out string) []string {
	reference := os.Getenv("SLIPWAY_REFERENCE")
	if reference == "" {
		t.Skip("SLIPWAY_REFERENCE does not name the folder with the reference channel")
	}
	t.Chdir(reference)
	return []string{"render", "-f", "clusters.yaml", "--directory", "channel", "--facts", "facts.yaml", "--manage-etcd-stack", "--out", out}
}

func TestTheReferenceChannelRendersAsUnderCLM(t *testing.T) {
	out := t.TempDir()
	stdout := succeed(t, renderReference(t, out)...)
	contains(t, stdout, "291 files", "373 objects", "version <dir>#LWvwURo2RVsrC8J4LUVUT50Ws2s\n")
	if diff := cmp.Diff(tree(t, "rendered"), tree(t, out)); diff != "" {
		t.Errorf("(-CLM +Slipway):\n%s", diff)
	}
	succeed(t, "validate", "-f", "clusters.yaml", "--directory", "channel", "--manage-etcd-stack")
}
