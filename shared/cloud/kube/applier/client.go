package applier

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const (
	// concurrency is the only limit on the request rate. The server's own flow control does the rest.
	concurrency    = 8
	requestTimeout = 45 * time.Second
	mostWarnings   = 20
)

type client struct {
	discovery *discovery.DiscoveryClient
	// metadata also carries the writes, so that their answers are small.
	metadata metadata.Interface
	dynamic  dynamic.Interface
	core     *coreclient.CoreV1Client
	warnings *warnings
}

// ref is an object and where it is served.
type ref struct {
	ID
	resource schema.GroupVersionResource
}

func newClient(config *rest.Config, readOnly bool) (*client, error) {
	c := &client{warnings: &warnings{seen: map[string]bool{}}}
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.Timeout = cmp.Or(config.Timeout, requestTimeout)
	config.WarningHandlerWithContext = c.warnings
	if readOnly {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dryRunsOnly{next} })
	}
	httpClient, err := rest.HTTPClientFor(config)
	if err == nil {
		c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	}
	if err == nil {
		c.metadata, err = metadata.NewForConfigAndClient(config, httpClient)
	}
	if err == nil {
		c.dynamic, err = dynamic.NewForConfigAndClient(config, httpClient)
	}
	if err == nil {
		c.core, err = coreclient.NewForConfigAndClient(config, httpClient)
	}
	if err != nil {
		return nil, fmt.Errorf("setting up the Kubernetes client: %w", err)
	}
	return c, nil
}

func (c *client) metadataOf(r ref) metadata.ResourceInterface {
	return c.metadata.Resource(r.resource).Namespace(r.Namespace)
}

func (c *client) whole(r ref) dynamic.ResourceInterface {
	return c.dynamic.Resource(r.resource).Namespace(r.Namespace)
}

type dryRunsOnly struct{ next http.RoundTripper }

func (d dryRunsOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	// A DELETE with a body takes its options from there and ignores the query.
	dryRun := request.Method != http.MethodDelete && request.URL.Query().Get("dryRun") == metav1.DryRunAll
	if request.Method != http.MethodGet && !dryRun {
		return nil, fmt.Errorf("a plan may not %s %s", request.Method, request.URL.Path)
	}
	return d.next.RoundTrip(request)
}

type warnings struct {
	mu   sync.Mutex
	seen map[string]bool
}

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.seen) < mostWarnings {
		w.seen[text] = true
	}
}

func (w *warnings) list() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.seen))
}

// concurrently calls do for each value, and returns when all have ended.
func concurrently[T any](values []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(concurrency)
	for _, value := range values {
		group.Go(func() error {
			do(value)
			return nil
		})
	}
	_ = group.Wait()
}

func filter[T any](values []T, keep func(T) bool) (kept []T) {
	for _, value := range values {
		if keep(value) {
			kept = append(kept, value)
		}
	}
	return kept
}

// patchMetadata merges fields into an object's metadata.
func (c *client) patchMetadata(ctx context.Context, r ref, manager string, fields map[string]any) error {
	patch, err := json.Marshal(map[string]any{"metadata": fields})
	if err == nil {
		_, err = c.metadataOf(r).Patch(ctx, r.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: manager})
	}
	return err
}
