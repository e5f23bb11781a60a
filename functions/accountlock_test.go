package functions_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/accountlock"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// leaseObject is S3 with one object, in virtual time. The sandbox's tests have the conditional writes.
type leaseObject struct {
	mu   sync.Mutex
	text []byte
	down bool
}

func (o *leaseObject) Do(request *http.Request) (*http.Response, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	reply := httptest.NewRecorder()
	switch {
	case o.down || !strings.Contains(request.URL.Path, accountlock.Folder):
		reply.WriteHeader(http.StatusServiceUnavailable)
	case request.Method == http.MethodPut:
		o.text, _ = io.ReadAll(request.Body)
	case o.text == nil:
		reply.WriteHeader(http.StatusNotFound)
		_, _ = reply.WriteString("<Error><Code>NoSuchKey</Code></Error>")
	default:
		_, _ = reply.Write(o.text)
	}
	return reply.Result(), nil
}

func (o *leaseObject) change(edit func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	edit()
}

func (o *leaseObject) until() time.Time {
	var stored accountlock.Lock
	o.change(func() { _ = json.NewDecoder(bytes.NewReader(o.text)).Decode(&stored) })
	return stored.Lease.Until
}

// leasing has the step Stacks take the lease, as the harness does for steps that are not scripted.
func (f *fleet) leasing(do work) (*leaseObject, accountlock.Object) {
	object := &leaseObject{}
	f.Env.Writer = "this deployment"
	f.Env.AWS = aws.Config{Region: "eu-central-1", HTTPClient: object, Credentials: aws.AnonymousCredentials{}, RetryMaxAttempts: 1}
	f.give(workflow.Stacks, func(ctx context.Context, r *run.Run) (progress.Result, error) {
		r.Cluster, r.AWS = record("shop"), f.Env.AWS
		if err := r.LockAccount(ctx); err != nil {
			return progress.Result{}, err
		}
		return do(ctx, r)
	})
	f.put(record("shop"))
	return object, accountlock.Open(f.Env.AWS, record("shop"))
}

func TestALongStepRenewsTheAccountsLeaseOrStopsBeforeItEnds(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		stopped := make(chan time.Time, 100)
		object, _ := f.leasing(func(ctx context.Context, _ *run.Run) (progress.Result, error) {
			<-ctx.Done()
			stopped <- time.Now()
			return progress.Result{}, ctx.Err()
		})
		f.pass(90 * time.Second)
		if left := time.Until(object.until()); left <= accountlock.Length-90*time.Second {
			t.Fatalf("the lease was not renewed, and has %s left", left)
		}
		object.change(func() { object.down = true })
		if margin := object.until().Sub(<-stopped); margin != 15*time.Second {
			t.Errorf("the step stopped %s before its lease's end", margin)
		}
	})
}

func TestAHoldInterruptsAStepAndTheRunLooksAgainHourly(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		_, object := f.leasing(func(_ context.Context, r *run.Run) (progress.Result, error) {
			select {
			case <-r.Interrupted():
				return progress.Wait("at a safe point"), nil
			case <-time.After(time.Minute):
				return progress.Done("done"), nil
			}
		})
		f.pass(time.Second)
		_, err := object.Hold(t.Context(), "fixed by hand", "someone")
		f.must(err)
		f.pass(20 * time.Second)
		f.expectReady("shop", cluster.Unknown, accountlock.Held)
		f.sweepFor(150 * time.Minute)
		f.expectExecutions(3)
	})
}

func TestARunWhoseLeaseAnotherHasHadStartsAgain(t *testing.T) {
	inFleet(t, deployment.Config{}, func(t *testing.T, f *fleet) {
		object, _ := f.leasing(func(context.Context, *run.Run) (progress.Result, error) { return progress.Wait("waiting"), nil })
		f.pass(time.Minute)
		object.change(func() { object.text = nil })
		f.pass(time.Minute)
		if f.expectExecutions(2); len(f.visitsOf(workflow.Begin)) != 2 {
			t.Errorf("the inputs were checked %d times", len(f.visitsOf(workflow.Begin)))
		}
	})
}
