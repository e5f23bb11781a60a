package e2e

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/functions"
	"github.com/slipway-dev/slipway/sandbox/apigateway"
	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/base/store/schema"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/invoke"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/api/client"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

// annex is a further deployment in the shared sandbox, for settings that the other tests must not get.
// Its functions and workflows are the real ones, and its table is in memory.
type annex struct {
	*site
	url      string
	table    *store.Memory
	blobs    blob.Store
	engine   *runner.Runner
	handlers map[workflow.Function]invoke.Handler
	close    func()

	// written holds the kind and key of each item.
	written sync.Map
}

// deployAnnex points the site at the new deployment. It starts with the given items.
func (s *site) deployAnnex(blobs blob.Store, items []store.Item, configure func(*deployment.Config)) *annex {
	a := &annex{site: s, table: &store.Memory{}, blobs: blobs, handlers: map[workflow.Function]invoke.Handler{}}
	ctx, cancel := context.WithCancel(s.t.Context())
	for _, item := range items {
		item.Version = 0
		s.must(a.table.Commit(ctx, store.Write{Item: item}))
	}
	steps := map[workflow.Function]runner.Handler{}
	for function, handler := range functions.All {
		env := s.FunctionEnv(function)
		env.Store, env.Blobs, env.Workflows, env.Topic, env.EventBus = a.table, blobs, a, "", ""
		configure(&env.Config)
		a.handlers[function] = handler(env)
		steps[function] = a.handlers[function]
	}
	var err error
	a.engine, err = runner.New(ctx, runner.Config{Definitions: statemachine.Definitions(), Handlers: steps, MaxWait: box.Options.MaxWait})
	s.must(err)
	a.table.OnWrite = func(kind, key string) { a.stream(ctx, kind, key) }

	server := httptest.NewServer(apigateway.Serve(a.handlers[workflow.RegistryAPI]))
	a.url = server.URL
	s.registry, err = client.New(a.url, client.Options{})
	s.must(err)
	a.close = sync.OnceFunc(func() {
		cancel()
		server.Close()
		a.engine.Close()
	})
	s.t.Cleanup(a.close)
	return a
}

func (a *annex) stream(ctx context.Context, kind, key string) {
	if a.written.Store([2]string{kind, key}, nil); kind != registry.Records.Name && kind != channel.Heads.Name && kind != target.Fleets.Name {
		return
	}
	keys := map[string]any{schema.PartitionKey: map[string]string{"S": kind}, schema.SortKey: map[string]string{"S": key}}
	event, _ := json.Marshal(map[string]any{"Records": []any{map[string]any{"dynamodb": map[string]any{"Keys": keys}}}})
	go func() { _, _ = a.handlers[workflow.Trigger](ctx, event) }() // A failure shows as a run that never starts.
}

func (a *annex) Start(_ context.Context, workflow workflow.Workflow, name string, input workflow.Input) (string, error) {
	text, _ := json.Marshal(input)
	execution, err := a.engine.Start(workflow, name, text)
	if errors.Is(err, runner.ExecutionAlreadyExists) {
		return "", deployment.ErrNameUsed
	}
	return execution.ARN, err
}

func (a *annex) Ended(_ context.Context, arn string) (string, error) {
	execution, err := a.engine.Describe(arn)
	if err != nil || execution.Status == runner.Running {
		return "", err
	}
	return string(execution.Status), nil
}

// fire is a function's schedule.
func (a *annex) fire(function workflow.Function) {
	a.t.Helper()
	_, err := a.handlers[function](a.t.Context(), []byte("{}"))
	a.must(err)
}

func (a *annex) backup() (items []store.Item) {
	for name := range a.written.Range {
		if item, err := a.table.Get(a.t.Context(), name.([2]string)[0], name.([2]string)[1]); err == nil {
			items = append(items, item)
		}
	}
	return items
}

// command runs slipway against this deployment, and returns both of its outputs.
func (a *annex) command(status int, args ...string) string {
	a.t.Helper()
	stdout, stderr := a.slipway(a.t.TempDir(), status, append(args, "--registry", a.url)...)
	return stdout + stderr
}

// clmRegistry holds one record, behind the routes that CLM's registry has.
type clmRegistry struct {
	url    string
	mu     sync.Mutex
	record *cluster.Cluster
	writes int
}

func (s *site) serveCLMRegistry() *clmRegistry {
	r := &clmRegistry{record: s.record.Clone()}
	certificate, err := s.Cloud.CA().Issue("127.0.0.1")
	s.must(err)
	pair, err := certificate.TLS()
	s.must(err)
	server := httptest.NewUnstartedServer(r)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	s.t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *clmRegistry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if request.Method != http.MethodGet {
		r.writes++
	}
	var answer any = r.record
	switch _, item, isItem := strings.Cut(request.URL.Path, "/config-items/"); {
	case request.URL.Path == "/infrastructure-accounts":
		answer = map[string]any{"items": []any{}}
	case request.URL.Path == "/kubernetes-clusters":
		answer = map[string]any{"items": []any{r.record}}
	case isItem && request.Method == http.MethodDelete:
		delete(r.record.ConfigItems, item)
	case isItem && request.Method == http.MethodPut:
		var body struct{ Value string }
		_ = json.NewDecoder(request.Body).Decode(&body)
		r.record.ConfigItems[item] = body.Value
	case request.Method == http.MethodPatch:
		r.record.Status = nil
		_ = json.NewDecoder(request.Body).Decode(r.record)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (r *clmRegistry) edit(change func(*cluster.Cluster)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.record)
}

func (r *clmRegistry) look() (record *cluster.Cluster, writes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record.Clone(), r.writes
}
