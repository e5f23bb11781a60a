package api_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/sandbox/apigateway"
	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/fleet/api/client"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
	"github.com/slipway-dev/slipway/shared/model/state"
)

const (
	id      = "aws:123456789012:eu-central-1:one"
	one     = "/kubernetes-clusters/" + id
	account = `{"id": "aws:123456789012", "type": "aws", "name": "lab", "owner": "team", "cost_center": "42",
		"external_id": "123456789012", "environment": "test", "criticality_level": 1, "lifecycle_status": "ready"}`
	pool = `{"profile": "worker", "instance_types": ["m7g.large"], "discount_strategy": "spot", "min_size": 0, "max_size": 5}`
)

type fixture struct {
	t   *testing.T
	url string
	registry.Registry
}

func newFixture(t *testing.T) fixture {
	env := &deployment.Env{Store: &store.Memory{}, Blobs: &blob.Memory{}}
	server := httptest.NewServer(apigateway.Serve(api.Handler(env)))
	t.Cleanup(server.Close)
	return fixture{t, server.URL, registry.Registry{Table: env.Store}}
}

func record(name string, swaps ...string) string {
	encoded, _ := json.Marshal(clustertest.New(name))
	return strings.NewReplacer(swaps...).Replace(string(encoded))
}

// expect sends "METHOD path [If-Match]". The answer, as "status ETag body", must hold
// each of the parts, and none of those that start with "!".
func (f fixture) expect(line, body string, parts ...string) {
	f.t.Helper()
	words := strings.Fields(line)
	request, err := http.NewRequest(words[0], f.url+words[1], strings.NewReader(body))
	if err != nil {
		f.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if len(words) > 2 {
		request.Header.Set("If-Match", words[2])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	answer := fmt.Sprintf("HTTP %d %s %s", response.StatusCode, response.Header.Get("ETag"), text)
	for _, part := range parts {
		if unwanted, negated := strings.CutPrefix(part, "!"); strings.Contains(answer, unwanted) == negated {
			f.t.Errorf("%s: want %s in %.600s", line, part, answer)
		}
	}
}

func (f fixture) setState(known state.Cluster) {
	f.t.Helper()
	if err := state.Items.Set(f.t.Context(), f.Table, id, known); err != nil {
		f.t.Fatal(err)
	}
}

func TestAccounts(t *testing.T) {
	f := newFixture(t)
	f.expect("GET /infrastructure-accounts", "", "HTTP 200", `{"items":[]}`)
	f.expect("POST /infrastructure-accounts", `{"id": "aws:1"}`, "HTTP 400", `"fields":"type,name,owner`)
	f.expect("POST /infrastructure-accounts", account, `HTTP 201 "1"`, `"name":"lab"`)
	f.expect("POST /infrastructure-accounts", account, "HTTP 409")
	f.expect("PATCH /infrastructure-accounts/aws:123456789012", `{"owner": "other"}`, `HTTP 200 "2"`, `"name":"lab","owner":"other"`)
	f.expect(`PATCH /infrastructure-accounts/aws:123456789012 "1"`, `{"owner": "late"}`, "HTTP 412")
	f.expect("PATCH /infrastructure-accounts/aws:123456789012", `{"lifecycle_status": "redy"}`, "HTTP 400", "ready")
	f.expect("PATCH /infrastructure-accounts/aws:9", `{}`, "HTTP 404")
	f.expect("GET /infrastructure-accounts/aws%3A123456789012", "", "HTTP 200", `"owner":"other"`)
	f.expect("GET /infrastructure-accounts/aws:9", "", "HTTP 404", `"code":404`)
	f.expect("GET /infrastructure-accounts?lifecycle_status=ready&criticality_level=1", "", `"lab"`)
	f.expect("GET /infrastructure-accounts?lifecycle_status=ready&owner=team", "", `{"items":[]}`)
}

func TestClusters(t *testing.T) {
	f := newFixture(t)
	f.expect("POST /infrastructure-accounts", account, "HTTP 201")
	f.expect("POST /kubernetes-clusters", record("one"), `HTTP 201 "1"`, `"status":{}`, `"created_at":"20`)
	f.expect("POST /kubernetes-clusters", record("one"), "HTTP 409")
	f.expect("POST /kubernetes-clusters", record("two", `"alias":"two"`, `"alias":"one"`), "HTTP 409", "alias is taken by cluster "+id)
	f.expect("POST /kubernetes-clusters", record("two", `"test"`, `"prod"`, `{"a":"1","b":"2"}`, "null"), "HTTP 201", `"config_items":{}`)

	f.expect("GET "+one, "", `HTTP 200 "1"`, `"pool-1"`)
	f.expect("GET /kubernetes-clusters/one?verbose=false", "", id, "!config_items", "!node_pools")
	f.expect("GET /kubernetes-clusters/nine", "", "HTTP 404")
	f.expect("GET /kubernetes-clusters?environment=prod&region=eu-central-1", "", `"two"`, `!"one"`)
	f.expect("GET /kubernetes-clusters?alias=one&alias=two&cost_center=42", "", `"one"`, `"two"`)
	f.expect("GET /kubernetes-clusters?provider=zalando-aws&provider=eks", "", `"one"`, `"provider":"aws"`)
	f.expect("GET /kubernetes-clusters?provider=aws", "", `"one"`)
	f.expect("GET /kubernetes-clusters?provider=eks", "", `{"items":[]}`)
	f.expect("GET /kubernetes-clusters?cost_center=7", "", `{"items":[]}`)

	f.expect("PATCH "+one, `{"channel": "beta", "config_items": {"a": null, "c": 1.10}}`, `HTTP 200 "2"`, `"beta"`, `{"b":"2","c":"1.10"}`, `"pool-1"`)
	f.expect("PATCH "+one+` "1"`, `{"channel": "late"}`, "HTTP 412")
	f.expect("PATCH "+one+` W/"2"`, `{"channel": "beta", "node_pools": null}`, `HTTP 200 "2"`)
	f.expect("PATCH /kubernetes-clusters/nine", `{}`, "HTTP 404")
	f.expect("PUT "+one+"?dry_run=true", record("one"), "HTTP 200", `"outcome":"updated"`, `"channel"`)
	f.expect("PUT "+one+` "2"`, record("one"), `HTTP 200 "3"`)
	f.expect("PUT "+one, record("two"), "HTTP 400")
	f.expect("PUT /kubernetes-clusters/aws:123456789012:eu-central-1:new *", record("new"), "HTTP 412")

	f.setState(state.Cluster{Reached: cluster.Ready})
	f.expect("GET /kubernetes-clusters?lifecycle_status=ready", "", `"one"`, `!"two"`)
	f.expect("DELETE "+one, "", "HTTP 400", "decommission-requested")
	f.expect("PATCH "+one, `{"lifecycle_status": "decommission-requested"}`, "HTTP 200")
	f.setState(state.Cluster{Reached: cluster.Decommissioned})
	f.expect("DELETE "+one, "", "HTTP 204")
	f.expect("DELETE "+one, "", "HTTP 404")
}

func TestPoolsAndConfigItems(t *testing.T) {
	f := newFixture(t)
	f.expect("POST /kubernetes-clusters", record("one"), "HTTP 201")
	f.expect("PUT "+one+"/node-pools/extra", pool, `HTTP 200 "2"`, `"name":"extra"`)
	f.expect("PUT "+one+"/node-pools/Extra", pool, "HTTP 400")
	f.expect("PUT "+one+"/node-pools/extra", `{"profile": "worker"}`, "HTTP 400", "max_size")
	f.expect("PATCH "+one+"/node-pools/extra", `{"max_size": 0}`, "HTTP 200", `"max_size":0`, `"spot"`)
	f.expect("PATCH "+one+"/node-pools/extra", `{"min_size": 1}`, "HTTP 400", `"fields":"node_pools[1].min_size"`)
	f.expect("PATCH "+one+"/node-pools/extra", `{"name": "other"}`, "HTTP 400")
	f.expect("PATCH "+one+"/node-pools/none", `{}`, "HTTP 404")
	for _, owner := range []string{one, one + "/node-pools/pool-1"} {
		f.expect("PUT "+owner+"/config-items/my_key", `{"value": ""}`, "HTTP 200", `{"value":""}`)
		f.expect("GET "+one, "", `"my_key":""`)
		f.expect("PUT "+owner+"/config-items/my_key", `{}`, "HTTP 400")
		f.expect("PUT "+owner+"/config-items/My-Key", `{"value": "x"}`, "HTTP 400")
		f.expect("PUT "+owner+"/config-items/slipway_max_surg", `{"value": "1"}`, "HTTP 400", "slipway_max_surge")
		f.expect("DELETE "+owner+"/config-items/my_key", "", "HTTP 204")
		f.expect("DELETE "+owner+"/config-items/my_key", "", "HTTP 404")
	}
	f.expect("PUT "+one+"/node-pools/pool-1", pool, "HTTP 200")
	f.expect("GET "+one+"/node-pools", "", `{"items":[{"name":"pool-1","profile":"worker",`, `"extra"`)
	f.expect("DELETE "+one+"/node-pools/pool-1", "", "HTTP 204")
	f.expect("DELETE "+one+"/node-pools/pool-1", "", "HTTP 404")
	f.expect("GET "+one+"/node-pools", "", `"extra"`, "!pool-1")
}

func TestABadRequestSaysWhatIsWrongAndChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.expect("POST /kubernetes-clusters", record("one"), "HTTP 201")
	for body, want := range map[string]string{
		``:                                  "one JSON object",
		`null`:                              "one JSON object",
		`{"channel": "a"} {}`:               "one JSON object",
		`{"chanel": "beta"}`:                `did you mean \"channel\"`,
		`{"channel": "a", "channel": "b"}`:  "already given",
		`{"channel": ""}`:                   "has no channel",
		`{"id": "other"}`:                   "cannot change",
		`{"node_pools": []}`:                "use the routes under node-pools",
		`{"criticality_level": "hunter2"}`:  "whole number",
		`{"config_items": {"a": {"b": 1}}}`: "single value",
		`{"status": "ready"}`:               "status must be an object",
	} {
		f.expect("PATCH "+one, body, "HTTP 400", want, "!hunter2")
	}
	f.expect("PATCH "+one, strings.Repeat(" ", 2<<20), "HTTP 413")
	f.expect("PATCH "+one+" seven", `{"channel": "beta"}`, "HTTP 412")
	f.expect("PUT "+one+"?dryrun=true", record("one", "stable", "beta"), "HTTP 400", "dry_run")
	f.expect("PUT "+one, record("one", `,"max_size":3`, ""), "HTTP 400", "node_pools[0].max_size")
	f.expect("GET /kubernetes-clusters?enviroment=test", "", "HTTP 400", "environment")
	f.expect("POST "+one, "{}", "HTTP 405", `"code":405`)
	f.expect("GET /clusters", "", "HTTP 404", `"code":404`)
	f.expect("PUT /channels/stable", "not an archive", "HTTP 400")
	f.expect("GET /channels/stable", "", "HTTP 404")
	f.expect("GET "+one, "", `HTTP 200 "1"`)
}

func TestAControllersReportReplacesTheStatusAndErasesNoRequest(t *testing.T) {
	f := newFixture(t)
	f.expect("POST /kubernetes-clusters", record("one", "requested", "ready"), "HTTP 201")
	f.setState(state.Cluster{Status: cluster.Status{NextVersion: "b#1", Warnings: []string{"kept"}, Conditions: cluster.Conditions{{Type: "Kept"}}}})
	const report = `{"lifecycle_status": "ready", "status": {"current_version": "b#1", "problems": [{"type": "t", "title": "x", "more": "y"}]}}`
	f.expect("PATCH "+one, report, `HTTP 200 "1"`, `"current_version":"b#1"`, "!next_version", `"Kept"`, `"kept"`)
	f.expect("PATCH "+one, `{"lifecycle_status": "decommission-requested"}`, `HTTP 200 "2"`)
	f.expect("PATCH "+one, report, `HTTP 200 "2"`, "decommission-requested")
	f.expect("PUT "+one, record("one"), "HTTP 400", "WouldRevive")
	f.expect("PATCH "+one, `{"lifecycle_status": "ready"}`, `HTTP 200 "3"`, `"ready"`)
}

func TestAListPastLambdasLimitComesInPagesOrNotAtAll(t *testing.T) {
	f, noise := newFixture(t), rand.NewChaCha8([32]byte{})
	grow := func(from, to int) {
		for i := from; i < to; i++ {
			c, ciphertext := clustertest.New(fmt.Sprintf("c%02d", i)), make([]byte, 200<<10)
			_, _ = noise.Read(ciphertext)
			c.ConfigItems["a"] = base64.StdEncoding.EncodeToString(ciphertext)
			if _, err := f.Put(t.Context(), c, registry.Options{}); err != nil {
				t.Fatal(err)
			}
		}
	}
	grow(0, 20)
	f.expect("GET /kubernetes-clusters", "", "HTTP 200", `"c19"`, `!"next"`)
	grow(20, 30)
	f.expect("GET /kubernetes-clusters", "", "HTTP 500", "Prefer: paged")
	f.expect("GET /kubernetes-clusters?verbose=false", "", "HTTP 200", `"c29"`)

	paging, err := client.New(f.url, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	clusters, _, err := paging.Records(t.Context())
	if err != nil || len(clusters) != 30 {
		t.Fatalf("got %d clusters, %v", len(clusters), err)
	}
	for i, c := range clusters {
		if c.Alias != fmt.Sprintf("c%02d", i) {
			t.Errorf("cluster %d is %s", i, c.Alias)
		}
	}
}

func TestLabelsAreMergedByPatchAndReplacedByPut(t *testing.T) {
	f := newFixture(t)
	f.expect("POST /kubernetes-clusters", record("one", `"alias"`, `"labels":{"a":"1","b":"2"},"alias"`), "HTTP 201", `"labels":{"a":"1","b":"2"}`)
	f.expect("PATCH "+one, `{"labels": {"a": null, "c": "3"}}`, `HTTP 200 "2"`, `"labels":{"b":"2","c":"3"}`)
	f.expect("PATCH "+one, `{"labels": {"c": "-"}}`, "HTTP 400", `"fields":"labels.c"`)
	f.expect("PATCH "+one, `{"channel": "beta"}`, `HTTP 200 "3"`, `"labels":{"b":"2","c":"3"}`)
	f.expect("GET "+one+"/state", "", `"labels":{"b":"2","c":"3"}`)
	f.expect("PUT "+one, record("one"), "HTTP 200", `"-labels.b"`)
	f.expect("GET "+one, "", "!labels")
}
