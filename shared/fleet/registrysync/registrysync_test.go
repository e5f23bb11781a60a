package registrysync_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/slipway-dev/slipway/sandbox/apigateway"
	"github.com/slipway-dev/slipway/sandbox/cloud/cloudtest"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/fleet/registrysync"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
	"github.com/slipway-dev/slipway/shared/model/state"
)

func TestMain(m *testing.M) { cloudtest.Main(m) }

// external keeps CLM's contract and no more: a PATCH overwrites whatever it names.
type external struct {
	sync.Mutex
	clusters []*cluster.Cluster
	patches  int
	// tags makes it give ETags and honour If-Match.
	tags bool
	// instead answers the listing, if it is set.
	instead http.HandlerFunc
	// after is called when a request has been answered.
	after func(*http.Request)
}

func (e *external) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.Lock()
	defer e.Unlock()
	if e.after != nil {
		defer e.after(r)
	}
	send := func(value any) { _ = json.NewEncoder(w).Encode(value) }
	path, item, isItem := strings.Cut(strings.TrimPrefix(r.URL.Path, "/api/"), "/config-items/")
	i := slices.IndexFunc(e.clusters, func(c *cluster.Cluster) bool { return path == "kubernetes-clusters/"+c.ID })
	switch {
	case r.Header.Get("Authorization") != "Bearer made-up-token":
		w.WriteHeader(http.StatusUnauthorized)
	case path == "infrastructure-accounts":
		send(map[string]any{"items": []registry.Account{{ID: "aws:123456789012", Owner: "team", LifecycleStatus: "ready"}}})
	case path == "kubernetes-clusters" && e.instead != nil:
		e.instead(w, r)
	case path == "kubernetes-clusters":
		send(map[string]any{"items": e.clusters})
	case i < 0:
		w.WriteHeader(http.StatusNotFound)
	case isItem && r.Method == http.MethodDelete:
		delete(e.clusters[i].ConfigItems, item)
	case isItem:
		var body struct{ Value string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		e.clusters[i].ConfigItems[item] = body.Value
	case r.Method == http.MethodGet:
		if e.tags {
			w.Header().Set("ETag", fmt.Sprintf("%q", e.clusters[i].LifecycleStatus))
		}
		send(e.clusters[i])
	case e.tags && r.Header.Get("If-Match") != "" && r.Header.Get("If-Match") != fmt.Sprintf("%q", e.clusters[i].LifecycleStatus):
		w.WriteHeader(http.StatusPreconditionFailed)
	default:
		e.patches++
		e.clusters[i].Status = nil
		_ = json.NewDecoder(r.Body).Decode(e.clusters[i])
		send(e.clusters[i])
	}
}

type fixture struct {
	*external
	t     *testing.T
	env   *deployment.Env
	local registry.Registry
	// one and two are external records that have been mirrored once.
	one, two *cluster.Cluster
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, one: clustertest.New("one"), two: clustertest.New("two"), local: registry.Registry{Table: &store.Memory{}}}
	f.two.LifecycleStatus, f.two.Status = cluster.Ready, &cluster.Status{CurrentVersion: "by#clm"}
	f.external = &external{clusters: []*cluster.Cluster{f.one, f.two}}
	server := httptest.NewTLSServer(f.external)
	t.Cleanup(server.Close)
	f.env = &deployment.Env{AWS: cloudtest.Shared(t).Config(cloudtest.NewAccount()), Store: f.local.Table}
	f.env.ExternalRegistry = deployment.ExternalRegistry{URL: server.URL + "/api", TokenSecret: "token", WebhookSecret: "hook"}
	f.env.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	f.must(os.WriteFile(f.env.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	for _, name := range []string{"token", "hook"} {
		_, err := secretsmanager.NewFromConfig(f.env.AWS).CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: &name, SecretString: new("made-up-" + name)})
		f.must(err)
	}
	f.sync()
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) trySync() error {
	_, err := registrysync.Handler(f.env)(f.t.Context(), []byte(`{"version": "0", "detail-type": "Scheduled Event", "detail": {}}`))
	return err
}

func (f *fixture) sync() {
	f.t.Helper()
	f.must(f.trySync())
}

func (f *fixture) copyOf(name string) *registry.Entry {
	f.t.Helper()
	entry, err := f.local.Get(f.t.Context(), name)
	f.must(err)
	return &entry
}

// finish leaves the state of a run that has reached a lifecycle status.
func (f *fixture) finish(c *cluster.Cluster, reached cluster.Lifecycle) {
	f.t.Helper()
	f.must(state.Items.Set(f.t.Context(), f.env.Store, c.ID, state.Cluster{Reached: reached, Starts: 1, Status: cluster.Status{CurrentVersion: "by#slipway"}}))
}

func (f *fixture) call(method, path, body string) string {
	reply := httptest.NewRecorder()
	api.New(f.env).ServeHTTP(reply, httptest.NewRequest(method, path, strings.NewReader(body)))
	return fmt.Sprint(reply.Code, " ", reply.Body)
}

func (f *fixture) want(got any, part string) {
	f.t.Helper()
	if !strings.Contains(fmt.Sprint(got), part) {
		f.t.Errorf("got %v, want %q", got, part)
	}
}

func (f *fixture) wantLifecycles(c *cluster.Cluster, there, here cluster.Lifecycle) {
	f.t.Helper()
	if got := f.copyOf(c.ID).Lifecycle(); c.LifecycleStatus != there || got != here {
		f.t.Errorf("it is %s there and %s here, want %s and %s", c.LifecycleStatus, got, there, here)
	}
}

func TestAClustersWholeLifeIsMirroredAndReported(t *testing.T) {
	f := newFixture(t)
	if two := f.copyOf("two"); two.State.Status.CurrentVersion != "by#clm" || two.Cluster.Owner != "team" || f.patches != 0 {
		t.Errorf("a takeover gave %+v and %d writes", two, f.patches)
	}
	f.finish(f.one, cluster.Ready)
	for range 3 {
		f.sync()
	}
	f.wantLifecycles(f.one, cluster.Ready, cluster.Ready)
	if f.one.Status.CurrentVersion != "by#slipway" || f.patches != 1 || f.copyOf("one").Generation != 1 {
		t.Errorf("the report must be written once and start nothing: %+v, %d writes", f.one.Status, f.patches)
	}

	f.one.ConfigItems["a"], f.one.LifecycleStatus = "changed", cluster.DecommissionRequested
	f.sync()
	f.want(f.copyOf("one").Cluster.ConfigItems, "a:changed")
	logged, err := f.env.AuditLog().Read(t.Context(), audit.Query{Subjects: []audit.Subject{audit.Cluster(f.one.ID)}, Limit: 9})
	if err != nil || len(logged.Items) != 2 || logged.Items[0].By != "registry sync" || logged.Items[0].Summary != "config_items.a, lifecycle_status" {
		t.Errorf("the audit log has %+v: %v", logged.Items, err)
	}
	f.one.LifecycleStatus = cluster.Ready
	f.sync()
	f.wantLifecycles(f.one, cluster.Ready, cluster.Ready)

	f.one.LifecycleStatus = cluster.DecommissionRequested
	f.sync()
	f.finish(f.one, cluster.Decommissioned)
	f.sync()
	f.wantLifecycles(f.one, cluster.Decommissioned, cluster.Decommissioned)
	f.sync()

	f.one.LifecycleStatus = cluster.Ready // As after a restore from a backup.
	f.sync()
	f.wantLifecycles(f.one, cluster.Ready, cluster.Decommissioned)
	f.want(f.one.Status.Problems, "decommissioned here and ready in the external registry")
	f.one.LifecycleStatus = cluster.Requested
	f.sync()
	f.wantLifecycles(f.one, cluster.Requested, cluster.Requested)
}

func TestAReportDoesNotEraseADecommissionRequest(t *testing.T) {
	for name, test := range map[string]struct {
		asked     cluster.Lifecycle
		after     string
		tags      bool
		writeBack string
	}{
		"made after the listing, on a ready cluster":       {asked: cluster.Ready, after: "/kubernetes-clusters"},
		"made after the listing, as the launch ends":       {asked: cluster.Requested, after: "/kubernetes-clusters"},
		"made after the last look, where there are ETags":  {asked: cluster.Requested, after: ":one", tags: true},
		"made at any time, when only the status goes back": {asked: cluster.Requested, after: ":one", writeBack: deployment.WriteBackStatus},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.one.LifecycleStatus, f.tags, f.env.ExternalRegistry.WriteBack = test.asked, test.tags, test.writeBack
			f.finish(f.one, cluster.Ready)
			f.after = func(r *http.Request) {
				if strings.HasSuffix(r.URL.Path, test.after) {
					f.one.LifecycleStatus, f.after = cluster.DecommissionRequested, nil
				}
			}
			f.sync()
			f.sync()
			f.wantLifecycles(f.one, cluster.DecommissionRequested, cluster.DecommissionRequested)
			f.want(f.one.Status, "by#slipway")
		})
	}
}

func TestAnEmptyOrFailedListingChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.finish(f.one, cluster.Ready)
	for body, status := range map[string]int{`{"items": []}`: 200, `{}`: 200, `<html>Sign in`: 200, `{"items": [{"id": "x"`: 200, `denied`: 403, `down`: 500} {
		f.instead = func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
		if err := f.trySync(); err == nil || f.patches != 0 || f.copyOf("one").Generation != 1 {
			t.Errorf("%s gave %v and %d writes", body, err, f.patches)
		}
		f.want(f.call(http.MethodGet, "/kubernetes-clusters/one/state", ""), "the external registry")
		f.want(f.call(http.MethodDelete, "/kubernetes-clusters/one/config-items/a", ""), "is mirrored from")
	}
	f.instead = nil
	f.sync()
	if notices, _ := f.local.Notices(t.Context()); len(notices) > 0 {
		t.Errorf("still noted: %v", notices)
	}
}

func TestAVanishedRecordIsReportedAndItsClusterKept(t *testing.T) {
	f := newFixture(t)
	f.clusters = f.clusters[:1]
	f.sync()
	f.sync()
	f.wantLifecycles(f.two, cluster.Ready, cluster.Ready)
	f.want(f.call(http.MethodGet, "/kubernetes-clusters/two/state", ""), "no longer lists this cluster")
	f.want(f.call(http.MethodPatch, "/kubernetes-clusters/two", `{"lifecycle_status": "decommission-requested"}`), "200 ")

	f.clusters = append(f.clusters, f.two)
	f.sync()
	f.sync()
	f.wantLifecycles(f.two, cluster.Ready, cluster.DecommissionRequested)
}

func TestABadRecordKeepsItsLastCopyAndHoldsUpNoOther(t *testing.T) {
	f, three := newFixture(t), clustertest.New("three")
	f.one.Channel = "beta"
	f.two.Region, f.two.NodePools, f.two.ConfigItems[cluster.UpdateBlockItem] = "eu-west-1", nil, "wait"
	three.NodePools[0].InstanceTypes = nil
	f.clusters = append([]*cluster.Cluster{three}, f.clusters...)
	f.sync()
	if two := f.copyOf("two").Cluster; len(two.NodePools) != 1 || two.ConfigItems[cluster.UpdateBlockItem] != "wait" || f.copyOf("one").Cluster.Channel != "beta" {
		t.Errorf("only the block must be taken from a refused record: %+v", two)
	}
	f.want(f.two.Status, "by#clm")
	f.want(f.two.Status, "region cannot change")
	f.want(f.call(http.MethodGet, "/cluster-states", ""), "instance_types: is missing")

	three.NodePools[0].InstanceTypes = []string{"m7g.large"}
	f.sync()
	if problems := append(f.copyOf("three").State.Status.Problems, three.Status.Problems...); len(problems) > 0 {
		t.Errorf("after the fix: %v", problems)
	}

	f.instead = func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"items": [{"id": %q, "node_pools": "none"}]}`, f.one.ID)
	}
	f.sync()
	f.want(f.call(http.MethodGet, "/kubernetes-clusters/one/state", ""), "cannot be read")
	f.want(f.copyOf("one").Cluster.NodePools, "pool-1")
}

func TestANewClusterMayTakeTheAliasOfADecommissionedOne(t *testing.T) {
	f, heir := newFixture(t), clustertest.New("heir")
	heir.Alias, f.two.LifecycleStatus = "two", cluster.Decommissioned
	f.clusters = append([]*cluster.Cluster{heir}, f.clusters...)
	for range 3 {
		f.sync()
	}
	if notices, _ := f.local.Notices(t.Context()); f.copyOf("two").Cluster.ID != heir.ID || len(notices) > 0 {
		t.Errorf("the alias is with %s; notices %v", f.copyOf("two").Cluster.ID, notices)
	}
}

func TestNothingIsWrittenBackIfThatIsTurnedOffOrFilteredOut(t *testing.T) {
	f := newFixture(t)
	f.finish(f.one, cluster.Ready)
	f.env.ExternalRegistry.WriteBack = deployment.WriteBackNone
	f.sync()
	f.env.ExternalRegistry.WriteBack, f.env.Filter.Exclude = "", "123456789012"
	if f.sync(); f.patches != 0 {
		t.Errorf("%d writes", f.patches)
	}
}

func TestOnlyASignedWebhookSyncs(t *testing.T) {
	f := newFixture(t)
	f.one.Channel = "beta"
	for _, test := range [][2]string{{"wrong", "401 stable"}, {"made-up-hook", "202 beta"}} {
		request, reply := httptest.NewRequest(http.MethodPost, "/webhooks/registry", nil), httptest.NewRecorder()
		request.Header.Set("X-Gitlab-Token", test[0])
		apigateway.Serve(registrysync.Handler(f.env)).ServeHTTP(reply, request)
		f.want(fmt.Sprint(reply.Code, " ", f.copyOf("one").Cluster.Channel), test[1])
	}
}
