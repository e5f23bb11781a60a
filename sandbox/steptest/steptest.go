// Package steptest invokes single steps behind the real harness, without a workflow or a registry.
package steptest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Run holds the lock of one cluster, in a table of its own.
type Run struct {
	Env    deployment.Env
	Record *cluster.Cluster
	t      *testing.T
}

// New leaves the cluster as the opening of a run would, with no channel pinned.
func New(t *testing.T, account aws.Config, record *cluster.Cluster, name workflow.Workflow, options workflow.Options) *Run {
	t.Helper()
	r := &Run{t: t, Record: record, Env: deployment.Env{AWS: account, Store: &store.Memory{}, Blobs: &blob.Memory{}}}
	digest, err := (&run.Pin{Record: *record}).Save(t.Context(), r.Env.Blobs)
	if err != nil {
		t.Fatal(err)
	}
	r.Update(func(known *state.Cluster) {
		known.Request.Options, known.Lock = options, &state.Lock{Run: "run-" + rand.Text(), Workflow: name, Pin: digest}
	})
	return r
}

// Reach has the cluster's record lead to an API server.
func (r *Run) Reach(config *rest.Config) {
	transport, err := rest.TransportFor(config)
	if err != nil {
		r.t.Fatal(err)
	}
	r.Env.Token = func(context.Context, *cluster.Cluster) (string, error) { return "replaced", nil }
	r.Env.WrapKube = func(http.RoundTripper) http.RoundTripper { return transport }
}

// Update changes the cluster's state, and returns it.
func (r *Run) Update(change func(*state.Cluster)) state.Cluster {
	known, err := state.Items.Update(r.t.Context(), r.Env.Store, r.Record.ID, func(known *state.Cluster) error {
		change(known)
		return nil
	})
	if err != nil {
		r.t.Fatal(err)
	}
	return known
}

// State is the cluster's.
func (r *Run) State() state.Cluster { return r.Update(func(*state.Cluster) {}) }

// Invoke calls the step once.
func (r *Run) Invoke(s step.Step) (workflow.Payload, error) {
	harness := s.Harness()
	harness.Final = true // There is no record whose change could end the run.
	return harness.Invoke(r.t.Context(), &r.Env, workflow.Payload{Cluster: r.Record.ID, Run: r.State().Lock.Run})
}

// Finish calls the step until it no longer waits, and lets so much time pass for it after each call. It returns the step's message in full.
func (r *Run) Finish(s step.Step, pass time.Duration) (string, error) {
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(30 * time.Millisecond) {
		out, err := r.Invoke(s)
		if !fault.IsTransient(err) && (err != nil || out.Outcome != workflow.Wait) {
			condition, _ := r.State().Status.Conditions.Get(s.Condition)
			return condition.Message, err
		}
		r.LetPass(pass)
	}
	return "", fmt.Errorf("%s still waits", s.Function)
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[^"]+`)

// LetPass moves back all the times in the step's notes.
func (r *Run) LetPass(d time.Duration) {
	r.Update(func(known *state.Cluster) {
		known.Lock.Step.Notes = timestamp.ReplaceAllFunc(known.Lock.Step.Notes, func(text []byte) []byte {
			at, _ := time.Parse(time.RFC3339Nano, string(text))
			return at.Add(-d).AppendFormat(nil, time.RFC3339Nano)
		})
	})
}
