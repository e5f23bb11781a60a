//go:build bench && linux

package gitsource_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/slipway-dev/slipway/shared/config/gitsource"
	"github.com/slipway-dev/slipway/shared/config/gitsource/gittest"
	"github.com/slipway-dev/slipway/shared/config/secret"
)

// Half of what the function is given.
const (
	mostMemory = 512 << 20
	mostTime   = 5 * time.Minute
)

// TestBenchLongHistory reads from 10,000 commits on 300 files of 10 KiB, each time in a fresh process.
func TestBenchLongHistory(t *testing.T) {
	if job := strings.Fields(os.Getenv("GIT_BENCH_JOB")); len(job) == 3 {
		readAndReport(t, job[0], job[1], job[2])
		return
	}
	repository := gittest.New(t)
	name := func(i int) string { return fmt.Sprintf("cluster/manifests/c%d/f%d.yaml", i%60, i%300) }
	commits, texts := []gittest.Files{{}}, map[string]string{}
	for i := range 300 {
		for len(texts[name(i)]) < 10<<10 {
			texts[name(i)] += "key: " + rand.Text() + "\n"
		}
		commits[0][name(i)] = texts[name(i)]
	}
	for i := 1; i < 10_000; i++ {
		texts[name(i)] = texts[name(i)][32:] + "key: " + rand.Text() + "\n"
		commits = append(commits, gittest.Files{name(i): texts[name(i)]})
	}
	repository.Commit("main", commits...)
	repository.Git("repack", "-adfq")
	old := repository.Git("rev-parse", "main~5000")

	measure := func(label, revision string) {
		repository.Sent.Store(0)
		reader := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		reader.Env = append(os.Environ(), "GIT_BENCH_JOB="+repository.URL+" "+repository.CAFile+" "+revision)
		started := time.Now()
		output, err := reader.CombinedOutput()
		took := time.Since(started)
		var peak int
		if _, scanErr := fmt.Sscanf(string(output), "%d kB", &peak); err != nil || scanErr != nil {
			t.Fatalf("%s: %v\n%s", label, err, output)
		}
		fmt.Printf("git, 10,000 commits, %s: %v, %d KiB downloaded, peak %d MiB\n", label, took.Round(time.Millisecond), repository.Sent.Load()>>10, peak>>10)
		if peak<<10 > mostMemory || took > mostTime {
			t.Errorf("%s misses the target of %d MiB and %v", label, mostMemory>>20, mostTime)
		}
	}
	measure("branch", "main")
	measure("short SHA from a server that gives only whole history", old[:10])
	allowParts(repository)
	measure("full SHA", old)
	measure("short SHA", old[:10])
}

func readAndReport(t *testing.T, url, caFile, revision string) {
	roots, err := secret.Roots(t.Context(), aws.Config{}, caFile, "")
	if err != nil {
		t.Fatal(err)
	}
	source, err := gitsource.Read(t.Context(), "main", gitsource.Remote{URL: url, Credentials: gittest.Token, Roots: roots}, revision)
	if err != nil || len(source.Files) != 300 {
		t.Fatalf("read %d files, %v", len(source.Files), err)
	}
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	fmt.Println(strings.Fields(peak)[0], "kB")
}
