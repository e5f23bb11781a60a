package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/examples"
	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/config/channel"
)

// capped gives a command the memory of a step's function, and 20 s of CPU time.
const capped = `ulimit -d 1048576 && ulimit -t 20 && exec "$@"`

// excess is a file beyond the limits, and a pattern of the message that refuses it.
type excess struct {
	name    string
	write   func(path string) error
	refusal string
}

func generated(content func() string) func(string) error {
	return func(path string) error { return os.WriteFile(path, []byte(content()), 0o600) }
}

func literal(content string) func(string) error { return generated(func() string { return content }) }

func aliasBomb() string {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	return bomb
}

// excessesOfYAML fill a file up to the size that it may have.
func excessesOfYAML(size int) []excess {
	repeated := func(before, part, after string) func(string) error {
		return generated(func() string { return before + strings.Repeat(part, (size-16)/len(part)) + after })
	}
	return []excess{
		{"oversized", func(path string) error {
			if err := os.WriteFile(path, nil, 0o600); err != nil {
				return err
			}
			return os.Truncate(path, 4<<30)
		}, "MiB"},
		{"deeply nested", literal("a: " + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000)), "levels deep"},
		{"alias bomb", generated(aliasBomb), "fewer aliases"},
		{"flood of values", repeated("{", "a,", "}"), "values, going by|CloudFormation takes"},
		{"flood of brackets", repeated("", "- "+strings.Repeat("[", 100)+strings.Repeat("]", 100)+"\n", ""), "values, going by|CloudFormation takes"},
	}
}

var excessesOfTemplates = []excess{
	{"endless loop", literal(`{{ range 100000 }}{{ range 100000 }}{{ end }}{{ end }}`), "runaway range"},
	{"endless recursion", literal(`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`), "100 "},
	{"doubling value", literal(`{{ $a := "a" }}{{ range 100 }}{{ $a = print $a $a }}{{ end }}`), "MiB"},
	{"endless output", literal(`{{ range 100000 }}{{ printf "%100000s" "" }}{{ end }}`), "MiB"},
}

var excessesOfLinks = []excess{
	{"link out of the channel", func(path string) error {
		_, below, _ := strings.Cut(path, "/channel/")
		return relink(path, strings.Repeat("../", strings.Count(below, "/")+1)+"clusters.yaml")
	}, "inside the channel"},
	{"absolute link", func(path string) error {
		above, _, _ := strings.Cut(path, "/channel/")
		return relink(path, above+"/clusters.yaml")
	}, "inside the channel"},
	{"link to itself", func(path string) error { return relink(path, filepath.Base(path)) }, "inside the channel"},
}

func relink(path, target string) error {
	_ = os.Remove(path) // The example may lack it.
	return os.Symlink(target, path)
}

// linkMaze makes a few folders in which there are 10^12 paths, and no loop.
func linkMaze(path string) error {
	dir := filepath.Dir(path)
	for level := range 12 {
		next := fmt.Sprint(".level", level)
		if err := os.Mkdir(filepath.Join(dir, next), 0o700); err != nil {
			return err
		}
		for i := range 10 {
			if err := os.Symlink(next, filepath.Join(dir, fmt.Sprint("link", i))); err != nil {
				return err
			}
		}
		dir = filepath.Join(dir, next)
	}
	return nil
}

func TestFilesBeyondTheLimitsAreRefusedInLittleTimeAndMemory(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux enforces the cap on memory")
	}
	slipway, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was called", r.URL) }))
	defer server.Close()
	const validate = "validate -f clusters.yaml --directory channel --manage-etcd-stack"
	tried := 0
	try := func(file, command string, excesses ...excess) {
		for _, excess := range excesses {
			if tried++; !*chaos && tried%7 != 0 {
				continue
			}
			t.Run(file+"/"+excess.name, func(t *testing.T) {
				dir := t.TempDir()
				path := filepath.Join(dir, file)
				for _, err := range []error{os.CopyFS(dir, examples.SelfManaged()), os.MkdirAll(filepath.Dir(path), 0o700), prepare(dir, server.URL), excess.write(path)} {
					if err != nil {
						t.Fatal(err)
					}
				}
				cmd := exec.CommandContext(t.Context(), "/bin/sh", append([]string{"-c", capped, "sh", slipway}, strings.Fields(command)...)...)
				cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true"}
				out, err := cmd.CombinedOutput()
				if said := string(out); cmd.ProcessState.ExitCode() != 1 || !regexp.MustCompile(excess.refusal).MatchString(said) || len(said) > 8<<10 {
					t.Errorf("it ended with %v, and no short refusal with %q: %.500s", err, excess.refusal, said)
				}
			})
		}
	}

	for _, file := range []string{
		"config-defaults.yaml", "secrets.yaml", "network.yaml", "security.yaml", "cluster.yaml", "etcd/stack.yaml", "etcd/files.yaml",
		"node-pools/worker-default/stack.yaml", "node-pools/worker-default/files.yaml", "node-pools/worker-karpenter/provisioners.yaml",
		"manifests/hello/config.yaml", "manifests/deletions.yaml", "cf-manifests/extra.yaml", "cf-manifests/cf-deletions.yaml", "services/check.yaml",
	} {
		try("channel/cluster/"+file, validate, excessesOfYAML(channel.MaxFileSize)...)
		try("channel/cluster/"+file, validate, excessesOfTemplates...)
		try("channel/cluster/"+file, validate, excessesOfLinks...)
	}
	// User data is a template that need not be YAML, and the rollout policy is YAML but no template.
	try("channel/cluster/node-pools/worker-default/userdata.yaml", validate, excessesOfTemplates...)
	try("channel/cluster/rollout.yaml", validate, excessesOfYAML(channel.MaxFileSize)...)
	try("channel/cluster/maze", validate, excess{"maze of links", linkMaze, "more than"})

	const sync = "sync --kubeconfig kubeconfig --name set --dir plain"
	try("clusters.yaml", validate, excessesOfYAML(yamlfile.MaxSize)...)
	try("facts.yaml", validate+" --facts facts.yaml", excessesOfYAML(yamlfile.MaxSize)...)
	try("plain/a.yaml", sync, excessesOfYAML(yamlfile.MaxSize)...)
	try("plain/deletions.yaml", sync, excessesOfYAML(yamlfile.MaxSize)...)
	try("plain/maze", sync, excess{"maze of links", linkMaze, "more than"})
	if *chaos {
		t.Logf("%d files beyond the limits", tried)
	}
}

const batchPool = `      - name: batch
        profile: worker-karpenter
        instance_types: [m5.large]
        discount_strategy: none
        min_size: 0
        max_size: 0
        config_items: {slipway_services: check}
`

// prepare makes the example read the kinds of files that it lacks.
func prepare(dir, server string) error {
	kubeconfig := fmt.Sprintf("{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server)
	if err := os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte(kubeconfig), 0o600); err != nil {
		return err
	}
	registry, err := os.ReadFile(filepath.Join(dir, examples.RegistryFile))
	if err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(dir, "channel/cluster/node-pools/worker-karpenter"), os.DirFS(filepath.Join(dir, "channel/cluster/node-pools/worker-default"))); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, examples.RegistryFile), append(registry, batchPool...), 0o600)
}
