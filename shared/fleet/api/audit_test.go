package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/apigateway"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/engine/approval"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

var channelPath = "/channels/" + clustertest.New("one").Channel

func admin(name string) string { return apigateway.AsSubject("slipway/admin", name) }

// do makes a call that must succeed.
func (g *guarded) do(name, call, body, reason string) string {
	g.t.Helper()
	method, path, _ := strings.Cut(call, " ")
	status, text := g.send(admin(name), method, path, body, reason)
	if status >= http.StatusMultipleChoices {
		g.t.Fatalf("%s gave %d %s", call, status, text)
	}
	return text
}

func (g *guarded) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *guarded) snapshot(commit string) string {
	packed, err := (&channel.Snapshot{Sources: []channel.Source{{Name: "main", Version: commit, Files: map[string]string{"same.yaml": "a", "other.yaml": "hunter2" + commit}}}}).Encode()
	g.must(err)
	return string(packed)
}

// history returns the entries oldest first, and each as a line.
func (g *guarded) history(path string) (entries []audit.Entry, lines []string) {
	g.t.Helper()
	var page audit.Page
	g.must(json.Unmarshal([]byte(g.do("reader", "GET "+path, "", "")), &page))
	slices.Reverse(page.Items)
	for _, entry := range page.Items {
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(entry.Action, entry.By, entry.Reason)))
	}
	return page.Items, lines
}

func TestEveryChangeIsLoggedWithWhoAndWhy(t *testing.T) {
	g := newGuarded(t)
	g.do("a", "POST /kubernetes-clusters", record("one"), "new%20shop%20%E2%9C%93")
	g.do("a", "POST /kubernetes-clusters", record("two"), "another cluster")
	g.do("b", "PUT "+channelPath, g.snapshot("c1"), "")
	g.do("b", "PUT "+channelPath, g.snapshot("c1"), "the same again")
	g.do("b", "PUT "+channelPath, g.snapshot("c2"), "50% more")
	g.do("c", "PATCH "+one, `{"config_items": {"a": null, "db": "hunter2", "door_pin": "1234", "replicas": "3", "slipway_prune": "on"}}`, "\x1b[2J")
	g.do("c", "PATCH "+one, `{"status": {"current_version": "v"}}`, "a report")
	g.do("c", "PATCH "+one+"/node-pools/pool-1", `{"max_size": 77}`, "")
	g.do("d", "POST "+one+"/pause?dry_run=true", "", "a rehearsal")
	g.do("d", "POST "+one+"/pause", `{"reason": "sale"}`, "")
	g.do("d", "POST "+one+"/resume", "", "over")
	g.do("d", "POST "+one+"/run", `{"applyOnly": true, "services": {"vars": {"x": "hunter2"}}}`, "")
	g.do("d", "POST "+one+"/cancel", "", "")
	g.do("d", "DELETE "+one+"/rollback", "", "")
	g.do("e", "POST /rollouts/abort", `{"channel": "`+clustertest.New("one").Channel+`", "rollback": true}`, "errors")
	g.do("e", "POST /fleet/pause", "", "outage")
	g.do("e", "POST /infrastructure-accounts", account, "")
	g.send(admin("f"), "PATCH", one, `{"region": "nowhere"}`, "refused")

	entries, lines := g.history("/kubernetes-clusters/one/history")
	want := []string{
		"create a new shop ✓", "push b", "push b 50% more", "update c \uFFFD[2J", "update c", "pause d sale", "resume d over", "run d", "cancel d",
		"end-rollback d", "rollout-abort e errors", "pause e outage",
	}
	if diff := cmp.Diff(want, lines); diff != "" {
		t.Fatal(diff)
	}
	for i, part := range map[int]string{
		2: `"changes":[{"path":"main/other.yaml","before":"`,
		3: `"changes":[{"path":"config_items.slipway_prune","after":"on"},{"path":"config_items.a","before":"1"},{"path":"config_items.db","after":"***"},` +
			`{"path":"config_items.door_pin","after":"***"},{"path":"config_items.replicas","after":"3"}],"generation":2`,
		4:  `"after":"77"}],"generation":3`,
		7:  `[{"path":"options.applyOnly","after":"true"},{"path":"options.services.vars.x","after":"***"}]`,
		10: `[{"path":"rollback","after":"true"}],"commit":"c2"`,
	} {
		if text, _ := json.Marshal(entries[i]); !strings.Contains(string(text), part) || strings.Contains(string(text), "hunter2") {
			t.Errorf("want %s in %s", part, text)
		}
	}
	for path, want := range map[string]int{"/history": 1, "/history?account=aws:123456789012": 1, "/history?channel=" + clustertest.New("one").Channel: 3, one + "/history?limit=2": 2} {
		if _, lines := g.history(path); len(lines) != want {
			t.Errorf("%s has %q", path, lines)
		}
	}
	for path, want := range map[string]int{one + "/history?limit=many": 400, one + "/history?after=../x": 400, "/kubernetes-clusters/three/history": 404} {
		if status, text := g.send("", "GET", path, "", ""); status != want {
			t.Errorf("%s gave %d %s", path, status, text)
		}
	}

	t.Log("the log outlives the record")
	g.do("f", "PATCH "+one, `{"lifecycle_status": "decommissioned"}`, "")
	g.do("f", "DELETE "+one, "", "a mistake")
	if _, lines := g.history(one + "/history"); lines[0] != want[0] || lines[len(lines)-1] != "delete f a mistake" {
		t.Errorf("it has %q", lines)
	}
}

// unlogged fails every commit that holds an entry.
type unlogged struct{ store.Table }

func (u unlogged) Commit(ctx context.Context, writes ...store.Write) error {
	if slices.ContainsFunc(writes, func(write store.Write) bool { return write.Item.Kind == audit.Recent.Name }) {
		return errors.New("the log is out of order")
	}
	return u.Table.Commit(ctx, writes...)
}

func TestNoChangeIsMadeWithoutItsEntry(t *testing.T) {
	g := newGuarded(t)
	g.do("a", "POST /kubernetes-clusters", record("one", `"ready"`, `"requested"`), "")
	g.do("a", "PUT "+channelPath, g.snapshot("c1"), "")
	g.do("a", "PUT "+channelPath, g.snapshot("c2"), "")
	g.propose()
	g.Store = unlogged{g.Store}
	g.gateway = apigateway.Serve(api.Handler(g.Env))
	for call, body := range map[string]string{
		"POST /kubernetes-clusters": record("two"), "PUT " + one + "/config-items/colour": `{"value": "red"}`, "DELETE " + one: "",
		"POST /infrastructure-accounts": account, "PUT " + channelPath: g.snapshot("c3"), "POST " + one + "/pause": "", "POST " + one + "/approve": "",
		"POST /fleet/pause": "", "POST /rollouts/pause": `{"channel": "` + clustertest.New("one").Channel + `"}`,
	} {
		before := g.writes
		method, path, _ := strings.Cut(call, " ")
		if _, text := g.send(admin("b"), method, path, body, ""); !strings.Contains(text, "out of order") || g.writes > before {
			t.Errorf("%s made %d writes, and gave %s", call, g.writes-before, text)
		}
	}
}

func (g *guarded) situation() (target.Situation, state.Revision) {
	situation, err := target.Load(g.t.Context(), g.Store, id)
	g.must(err)
	aim, err := situation.Aim()
	g.must(err)
	return situation, aim.Revision
}

// propose does what a run does when its plan needs approval.
func (g *guarded) propose() []string {
	situation, revision := g.situation()
	authors, err := approval.Authors(g.t.Context(), g.Store, situation, workflow.Provision)
	g.must(err)
	situation.State.Review.Pending = &state.Proposal{Revision: revision, Digest: "d", Authors: authors}
	g.must(state.Items.Set(g.t.Context(), g.Store, id, situation.State))
	return authors
}

func TestEveryAuthorSinceTheLastAppliedRevisionIsRefusedAsApprover(t *testing.T) {
	g := newGuarded(t)
	g.do("early-pusher", "PUT "+channelPath, g.snapshot("c1"), "")
	g.do("founder", "POST /kubernetes-clusters", record("one"), "")
	if diff := cmp.Diff([]string{"founder"}, g.propose()); diff != "" {
		t.Error("of a launch:", diff)
	}
	situation, revision := g.situation()
	g.must(state.Items.Set(t.Context(), g.Store, id, state.Cluster{Applied: &state.Applied{Revision: revision, Published: situation.Head.PublishedAt}}))

	g.do("first", "PUT "+one+"/config-items/colour", `{"value": "red"}`, "")
	g.do("second", "PUT "+one+"/config-items/size", `{"value": "large"}`, "")
	g.do("idler", "PUT "+one+"/config-items/size", `{"value": "large"}`, "")
	g.do("pusher", "PUT "+channelPath, g.snapshot("c2"), "")
	g.do("forcer", "POST "+one+"/run", `{"forceRoll": ["*"]}`, "")
	g.do("founder", "POST "+one+"/run", "", "")
	g.send(apigateway.AsRole("admin", "x"), "PUT", one+"/config-items/shape", `{"value": "round"}`, "")
	if diff := cmp.Diff([]string{apigateway.Session("admin", "x"), "first", "forcer", "pusher", "second"}, g.propose()); diff != "" {
		t.Error(diff)
	}
	for _, token := range []string{admin("first"), admin("pusher"), apigateway.AsRole("admin", "renamed"), apigateway.AsRole("approver", "x")} {
		before := g.writes
		if status, text := g.send(token, "POST", one+"/approve", "", ""); status != http.StatusForbidden || !strings.Contains(text, approval.OwnChange) || g.writes > before {
			t.Errorf("%s got %d %s", token, status, text)
		}
	}
	g.do("founder", "POST "+one+"/approve", "", "read it")
	if entries, lines := g.history(one + "/history?limit=1"); lines[0] != "approve founder read it" || entries[0].Plan != "d" {
		t.Errorf("the log has %+v", entries)
	}
}

func TestApprovalCountsEvenIfNoRunHasSeenIt(t *testing.T) {
	g := newGuarded(t)
	g.do("a", "POST /kubernetes-clusters", record("one", `"a":"1"`, `"slipway_require_approval":"always"`), "")
	g.do("a", "DELETE "+one+"/config-items/slipway_require_approval", "", "")
	known, _, err := state.Items.Get(t.Context(), g.Store, id)
	if known.Lock = new(state.Lock); err != nil || !known.RequiredApproval().Asked() {
		t.Errorf("the next run would ask for %q: %v", known.RequiredApproval(), err)
	}
}
