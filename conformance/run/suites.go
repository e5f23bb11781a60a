package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"time"
)

// suite is one call of go test.
type suite struct {
	dir  string
	args []string
}

var (
	contractTests = suite{".", []string{"./sandbox/contract"}}
	fakes         = suite{".", []string{"./shared/cloud/nodegroup"}}
	clustersLife  = suite{"conformance", []string{"./life"}}

	localSuites   = []suite{contractTests, fakes, {"conformance", []string{"-p", "1", "./..."}}}
	accountSuites = []suite{contractTests, clustersLife}
)

// event is a line of go test -json.
type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

// run adds a suite's results to the report, and shows each as it comes.
func (r *report) run(ctx context.Context, s suite, env []string, progress io.Writer) {
	cmd := exec.CommandContext(ctx, "go", append([]string{"test", "-json", "-vet=off", "-count=1", "-timeout=6h"}, s.args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(os.Environ(), env...), os.Stderr
	// The tests and all that they started must have ended before the clean-up begins.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	events, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	failures := len(r.failures())
	var outside string
	if err == nil {
		outside = r.read(events, progress)
		err = cmd.Wait()
	}
	if err != nil && (len(r.failures()) == failures || ctx.Err() != nil) {
		r.add(result{name: "go test " + strings.Join(s.args, " "), outcome: "fail", output: outside + err.Error()}, progress)
	}
}

// read returns the output that belongs to no finished test, such as that of the compiler.
func (r *report) read(events io.Reader, progress io.Writer) string {
	outputs, seconds := map[string]string{}, map[string]float64{}
	for decoder := json.NewDecoder(bufio.NewReader(events)); ; {
		var e event
		if decoder.Decode(&e) != nil {
			break
		}
		test, _, isPart := strings.Cut(e.Test, "/")
		key := e.Package + " " + test
		seconds[key] = max(seconds[key], e.Elapsed) // A test's own time leaves out its parallel parts.
		switch {
		case e.Output != "":
			outputs[key] += e.Output
		case test != "" && !isPart && (e.Action == "pass" || e.Action == "fail" || e.Action == "skip"):
			r.add(result{path.Base(e.Package), test, e.Action, outputs[key], time.Duration(seconds[key] * float64(time.Second))}, progress)
			delete(outputs, key)
		}
	}
	var rest strings.Builder
	for _, output := range outputs {
		rest.WriteString(output)
	}
	return rest.String()
}

func (r *report) add(one result, progress io.Writer) {
	r.results = append(r.results, one)
	_, _ = fmt.Fprintf(progress, "%-4s %s %s (%s)\n", one.outcome, one.subject, one.name, one.took.Round(100*time.Millisecond))
	if one.outcome != "pass" {
		_, _ = fmt.Fprintln(progress, one.output)
	}
}
