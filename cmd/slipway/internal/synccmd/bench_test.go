//go:build bench

package synccmd

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/sandbox/controlplane"
	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// Each time is the median of so many runs, and each first apply gets a new control plane.
const rounds = 3

// tool gives the command line that applies a folder.
type tool func(kubeconfig, dir string) []string

type figures struct {
	first, again time.Duration
	peakMB       int
}

func TestBenchSync(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "slipway")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../..").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	path, err := tools.Find(t.Context(), tools.Kubectl, os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	slipway := func(kubeconfig, dir string) []string {
		return []string{binary, "sync", "--kubeconfig", kubeconfig, "--name", "bench", "--dir", dir, "--prune"}
	}
	cache := t.TempDir()
	kubectl := func(kubeconfig, dir string) []string {
		return []string{path, "--kubeconfig", kubeconfig, "--cache-dir", cache, "apply", "--server-side", "--validate=false", "-R", "-f", dir}
	}
	compare := func(t *testing.T, dir string) {
		t.Run("requests", func(t *testing.T) {
			ours, theirs := count(t, slipway, dir, true), count(t, kubectl, dir, false)
			fmt.Printf("%s: first apply %d (kubectl %d), no change %d with %d writes (kubectl %d with %d)\n",
				t.Name(), ours.first, theirs.first, ours.again, ours.writes, theirs.again, theirs.writes)
			atMost(t, "requests of the first apply", float64(ours.first), 450)
			atMost(t, "requests with no change", float64(ours.again), 60)
			atMost(t, "writes with no change", float64(ours.writes), 0)
		})
		t.Run("time", func(t *testing.T) {
			ours, theirs := measure(t, slipway, dir, true), measure(t, kubectl, dir, false)
			fmt.Printf("%s: first apply %v (kubectl %v), no change %v (kubectl %v), %d MB (kubectl %d MB)\n",
				t.Name(), ours.first, theirs.first, ours.again, theirs.again, ours.peakMB, theirs.peakMB)
			atMost(t, "first apply over kubectl's", ours.first.Seconds()/theirs.first.Seconds(), 1.3)
			atMost(t, "no change over kubectl's", ours.again.Seconds()/theirs.again.Seconds(), 1.0/5)
		})
	}

	t.Run("reference", func(t *testing.T) {
		if os.Getenv("SLIPWAY_REFERENCE") == "" {
			t.Skip("SLIPWAY_REFERENCE does not name the reference channel's folder")
		}
		compare(t, filepath.Join(os.Getenv("SLIPWAY_REFERENCE"), "objects"))
	})
	t.Run("generated", func(t *testing.T) { compare(t, generate(t, 16)) })
	t.Run("tenfold", func(t *testing.T) {
		small, large := measure(t, slipway, generate(t, 16), true), measure(t, slipway, generate(t, 160), true)
		fmt.Printf("%s: first apply %v (from %v), no change %v (from %v), %d MB\n", t.Name(), large.first, small.first, large.again, small.again, large.peakMB)
		atMost(t, "first apply over that of a tenth", large.first.Seconds()/small.first.Seconds(), 11)
		atMost(t, "no change over that of a tenth", large.again.Seconds()/small.again.Seconds(), 11)
		atMost(t, "MB", float64(large.peakMB), 256)
	})
	t.Run("resume", func(t *testing.T) { onNewPlane(t, func(fresh *controlplane.Plane) { resume(t, fresh.Config) }) })
}

// resume applies 10,000 objects in calls that are far shorter than a Lambda's.
func resume(t *testing.T, config *rest.Config) {
	t.Helper()
	const objects, budget = 10_000, 5 * time.Second
	set := applier.Set{Name: "bench"}
	var err error
	if set.Objects, err = source.Parse("", "f", []byte(repeat(objects, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: cNUMBER}}\n"))); err != nil {
		t.Fatal(err)
	}
	calls, created, longest := 0, 0, time.Duration(0)
	for unchanged := 0; unchanged < objects; calls++ {
		start := time.Now()
		report, err := applier.Sync(t.Context(), config, set, applier.Options{Budget: budget})
		counts := report.Counts()
		if err != nil || counts[applier.Created]+counts[applier.Unchanged]+counts[applier.Pending] != objects {
			t.Fatalf("%s: %v", report.Summary(), err)
		}
		created, unchanged, longest = created+counts[applier.Created], counts[applier.Unchanged], max(longest, time.Since(start))
	}
	fmt.Printf("%s: %d objects in %d calls with a budget of %v, the longest %v\n", t.Name(), created, calls-1, budget, longest.Round(time.Millisecond))
	atMost(t, "objects created", float64(created), objects)
	atMost(t, "the longest call over its budget", longest.Seconds()/budget.Seconds(), 2)
}

func atMost(t *testing.T, what string, got, limit float64) {
	t.Helper()
	if got > limit {
		t.Errorf("%s: %.2f, and the target is at most %.2f", what, got, limit)
	}
}

func onNewPlane(t *testing.T, use func(*controlplane.Plane)) {
	t.Helper()
	fresh, err := controlplane.Start(t.Context(), controlplane.Options{Progress: os.Stderr})
	if err != nil {
		t.Fatal(err)
	}
	defer fresh.Stop()
	use(fresh)
}

// withoutWait is for the first apply: no pod runs here, and kubectl waits for none.
func withoutWait(args []string) []string {
	if args[1] != "sync" {
		return args
	}
	return append(slices.Clone(args), "--wait=false")
}

// measure lets kubectl fail its first pass, which cannot apply custom resources, and gives it a second untimed.
func measure(t *testing.T, apply tool, dir string, onePass bool) figures {
	t.Helper()
	var first, again []time.Duration
	peak := 0
	for range rounds {
		onNewPlane(t, func(fresh *controlplane.Plane) {
			args := apply(fresh.Kubeconfig(), dir)
			took, firstMB := execute(t, withoutWait(args), onePass)
			first = append(first, took)
			execute(t, args, onePass)
			awaitQuiet(t, fresh.Config)
			took, againMB := execute(t, args, true)
			again, peak = append(again, took), max(peak, firstMB, againMB)
		})
	}
	slices.Sort(first)
	slices.Sort(again)
	return figures{first[rounds/2], again[rounds/2], peak}
}

// awaitQuiet lets the server finish publishing the new CRDs, which would otherwise be charged to the next run.
func awaitQuiet(t *testing.T, config *rest.Config) {
	t.Helper()
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+"/openapi/v3", nil)
	if response, err := client.Do(request); err == nil {
		_ = response.Body.Close()
	}
	time.Sleep(2 * time.Second)
}

// execute samples the peak from /proc, since a child's resource usage starts from its parent's.
func execute(t *testing.T, args []string, mustSucceed bool) (took time.Duration, peakMB int) {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	command.Stderr = &stderr
	start := time.Now()
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case err := <-ended:
			if err != nil && mustSucceed {
				t.Fatalf("%s: %v\n%s", args[0], err, &stderr)
			}
			return time.Since(start).Round(time.Millisecond), peakMB
		case <-time.After(10 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
			var kB int
			if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
				_, _ = fmt.Sscan(rest, &kB)
			}
			peakMB = max(peakMB, kB>>10)
		}
	}
}

type counts struct{ first, again, writes int64 }

// count goes through a proxy, and so is kept apart from the timed runs.
func count(t *testing.T, apply tool, dir string, onePass bool) (c counts) {
	t.Helper()
	onNewPlane(t, func(fresh *controlplane.Plane) {
		server, err := url.Parse(fresh.Config.Host)
		if err != nil {
			t.Fatal(err)
		}
		proxy := httputil.NewSingleHostReverseProxy(server)
		if proxy.Transport, err = rest.TransportFor(fresh.Config); err != nil {
			t.Fatal(err)
		}
		var requests, writes atomic.Int64
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1); r.Method != http.MethodGet {
				writes.Add(1)
			}
			proxy.ServeHTTP(w, r)
		}))
		defer front.Close()
		kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
		write(t, kubeconfig, fmt.Sprintf("{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c, kind: Config, apiVersion: v1}", front.URL))

		args := apply(kubeconfig, dir)
		execute(t, withoutWait(args), onePass)
		c.first = requests.Load()
		if !onePass {
			execute(t, args, false)
		}
		requests.Store(0)
		writes.Store(0)
		execute(t, args, true)
		c.again, c.writes = requests.Load(), writes.Load()
	})
	return c
}
