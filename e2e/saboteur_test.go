package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/aws/aws-lambda-go/lambda/messages"

	"github.com/slipway-dev/slipway/functions"
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/proxy"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/account"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// saboteur stands between one cluster's functions and all that they call. Its plot decides each call's fate.
type saboteur struct {
	*site
	plot func(*attempt) (*http.Response, error)

	entering sync.Mutex
	running  int
	// harmed says that an invocation may have left its lease behind.
	harmed atomic.Bool

	mu    sync.Mutex
	stage string
	// struck counts the faults by kind.
	struck map[string]int
	// writers are the runs that have written to the cluster, in order.
	writers  []string
	findings []string
}

// invocation is one call of a function.
type invocation struct {
	function workflow.Function
	run      string
	cancel   context.CancelFunc
	dead     atomic.Bool
	expired  atomic.Bool
	// refused has the writes that fail for the rest of it, however often the SDK repeats them.
	refused sync.Map
}

// attempt is one request.
type attempt struct {
	calllog.Call
	*invocation
	request *http.Request
	body    []byte
	// toCluster is false for a call to the deployment's own services.
	toCluster bool
	send      func() (*http.Response, error)
}

func (s *site) sabotage(plot func(*saboteur) func(*attempt) (*http.Response, error)) *saboteur {
	b := &saboteur{site: s, struck: map[string]int{}}
	b.plot = plot(b) //nolint:bodyclose // It returns a function, and no response.
	s.t.Cleanup(s.Intercept(b.invoke))
	return b
}

func (b *saboteur) invoke(ctx context.Context, function workflow.Function, event []byte, next invoke.Handler) ([]byte, error) {
	// What reaches the registry or the trigger may be about other tests' clusters too.
	if function == workflow.RegistryAPI || function == workflow.Trigger || !bytes.Contains(event, []byte(b.account)) {
		return next(ctx, event)
	}
	var payload workflow.Payload
	_ = json.Unmarshal(event, &payload) // The sweep's events name no run.
	defer b.enter(ctx)()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	current := &invocation{function: function, run: payload.Run, cancel: cancel}
	answer, err := functions.All[function](b.envOf(current))(ctx, event)
	if current.dead.Load() {
		return nil, messages.InvokeResponse_Error{Type: "Runtime.ExitError", Message: "signal: killed"}
	}
	if failure, failed := errors.AsType[messages.InvokeResponse_Error](err); failed {
		if kind := fault.Kind(failure.Type); kind != fault.KindTransient && kind != fault.KindLockLost {
			b.find("%s took a passing fault for a lasting one, %s: %s", function, kind, failure.Message)
		}
	}
	return answer, err
}

// enter lets a lease run out if nobody is left to use it, which would take a minute.
func (b *saboteur) enter(ctx context.Context) (leave func()) {
	b.entering.Lock()
	defer b.entering.Unlock()
	if b.running == 0 && b.harmed.Swap(false) {
		b.age(ctx, func(known *state.Cluster) {
			if known.Lease != nil {
				known.Lease.Until = time.Now().UTC()
			}
		})
	}
	b.running++
	return func() {
		b.entering.Lock()
		defer b.entering.Unlock()
		b.running--
	}
}

func (b *saboteur) age(ctx context.Context, change func(*state.Cluster)) {
	_, err := state.Items.Update(ctx, b.Registry().Table, b.record.ID, func(known *state.Cluster) error {
		change(known)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		b.find("letting time pass: %v", err)
	}
}

func (b *saboteur) envOf(current *invocation) *deployment.Env {
	env := b.FunctionEnv(current.function)
	own := env.AWS.Copy()
	own.Retryer = account.Retryer(account.DefaultRetries, 10*time.Millisecond)
	own.HTTPClient = wire{b, current, env.AWS.HTTPClient.Do}
	wired := host.Connect(env.Config, own)
	wired.RemoveVolumes = true
	wired.Proxy, wired.Log, wired.Metrics = env.Proxy, env.Log, env.Metrics
	wired.WrapKube = func(next http.RoundTripper) http.RoundTripper { return wire{b, current, next.RoundTrip} }
	return wired
}

// wire is an invocation's HTTP client for AWS, and its transport for Kubernetes.
type wire struct {
	*saboteur
	current *invocation
	next    func(*http.Request) (*http.Response, error)
}

func (w wire) Do(request *http.Request) (*http.Response, error) { return w.RoundTrip(request) }

func (w wire) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	if w.current.dead.Load() {
		return nil, context.Canceled
	}
	a := &attempt{invocation: w.current, request: request.Clone(request.Context())}
	if request.Body != nil {
		if a.body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
		_ = request.Body.Close()
	}
	signature := request.Header.Get("Authorization")
	if strings.HasPrefix(signature, "AWS4") {
		a.Call, a.toCluster = cloud.Describe(request, a.body), strings.Contains(signature, "Credential=ASIA")
	} else {
		a.request.Body = io.NopCloser(bytes.NewReader(a.body))
		a.Call, a.toCluster = proxy.Describe(a.request), true
	}
	a.send = func() (*http.Response, error) {
		if a.request.Body = http.NoBody; len(a.body) > 0 {
			a.request.Body = io.NopCloser(bytes.NewReader(a.body))
		}
		response, err := w.next(a.request)
		if a.Write && a.toCluster && a.run != "" && a.function != workflow.Finish && err == nil {
			w.wrote(a)
		}
		return response, err
	}
	return w.plot(a)
}

// wrote checks that no run writes to the cluster once its successor has.
func (b *saboteur) wrote(a *attempt) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch i := slices.Index(b.writers, a.run); {
	case i < 0:
		b.writers = append(b.writers, a.run)
	case i < len(b.writers)-1:
		b.findings = append(b.findings, fmt.Sprintf("run %s called %s after run %s had begun to write", a.run, a.Call, b.writers[i+1]))
	}
}

func (b *saboteur) find(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.findings = append(b.findings, fmt.Sprintf(format, args...))
}

func (b *saboteur) count(kind string) {
	b.harmed.Store(true)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.struck[kind]++
}

func (b *saboteur) currentStage() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stage
}

// refuse answers in the service's place. Kubernetes fails with the given status.
func (a *attempt) refuse(failure cloud.Failure, status int) (*http.Response, error) {
	if a.Service != calllog.Kubernetes {
		return failure.Answer(a.request, a.Call), nil
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if status == http.StatusTooManyRequests {
		header.Set("Retry-After", "0")
	}
	body := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "reason": %q, "message": %q}`,
		status, strings.NewReplacer(" Server ", "", " ", "").Replace(http.StatusText(status)), http.StatusText(status))
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body)), Request: a.request}, nil
}

func (a *attempt) loseReply() (*http.Response, error) {
	if response, err := a.send(); err == nil {
		_ = response.Body.Close()
	}
	return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
}

// kill lets the call take effect, and no later one of its invocation.
func (a *attempt) kill() (*http.Response, error) {
	a.dead.Store(true)
	defer a.cancel()
	return a.loseReply()
}
