package api_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/apigateway"
	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/gateway"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/model/rbac"
	"github.com/slipway-dev/slipway/shared/model/rbac/rbactest"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// idle starts nothing.
type idle struct{}

func (idle) Start(context.Context, workflow.Workflow, string, workflow.Input) (string, error) {
	return "arn", nil
}
func (idle) Ended(context.Context, string) (string, error) { return "", nil }

// guarded is the API behind the sandbox's gateway.
type guarded struct {
	*deployment.Env
	t       *testing.T
	gateway http.Handler
	writes  int
}

func newGuarded(t *testing.T) *guarded {
	g := &guarded{t: t}
	g.Env = &deployment.Env{Store: &store.Memory{OnWrite: func(_, _ string) { g.writes++ }}, Blobs: &blob.Memory{}, Workflows: idle{}}
	g.gateway = apigateway.Serve(api.Handler(g.Env))
	return g
}

func (g *guarded) send(token, method, path, body, reason string) (int, string) {
	request, answer := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set(api.ReasonHeader, reason)
	g.gateway.ServeHTTP(answer, request)
	text, _ := io.ReadAll(answer.Body)
	return answer.Code, string(text)
}

func TestTheDocsHaveARowForExactlyTheRoutes(t *testing.T) {
	var served, documented []string
	for _, route := range api.Routes() {
		served = append(served, route.Method+" "+rbactest.Unnamed(route.Path))
	}
	for _, row := range rbactest.Table(t) {
		documented = append(documented, row.Method+" "+row.Path)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(served)), slices.Sorted(slices.Values(documented))); diff != "" {
		t.Errorf("give each route a row in docs/security.md:\n%s", diff)
	}
}

func TestEachRouteIsTriedWithEachRole(t *testing.T) {
	g := newGuarded(t)
	rbactest.TryEach(t, func(method, path, token string) int {
		g.send("", "POST", "/kubernetes-clusters", record("one"), "")
		before := g.writes
		status, text := g.send(token, method, path, "{}", "")
		if status == http.StatusForbidden && g.writes > before || strings.Contains(text, "no such route") {
			t.Errorf("%s %s as %s made %d writes, and gave %s", method, path, token, g.writes-before, text)
		}
		return status
	})
}

func TestRolesAddUpAndTokensGetTheirsFromTheSettings(t *testing.T) {
	g := newGuarded(t)
	g.TokenRoles = rbac.Grants{rbac.Operator: {"clusters.write", "sub=pipeline"}, rbac.CLM: {}}
	for _, c := range []struct{ token, call, want string }{
		{"iam:operator+approver:a", "POST /fleet/pause", "paused"},
		{"iam:operator+approver:a", "POST " + one + "/approve", "not in the registry"},
		{"iam:operator:a", "POST " + one + "/approve%3F/run", "Forbidden"},
		{"jwt:clusters.write:a", "POST /fleet/pause", "paused"},
		{"jwt::pipeline", "POST /fleet/pause", "paused"},
		{"jwt:sub=pipeline:a", "POST /fleet/pause", "NoRole"},
		{"jwt:slipway/operator:a", "POST /fleet/pause", "needs the role operator or admin, which your token lacks: get one with the scope clusters.write or slipway/admin"},
		{"jwt:uid:a", "GET /kubernetes-clusters", "NoRole"},
		{"jwt:slipway/admin:", "GET /kubernetes-clusters", "named no caller"},
	} {
		method, path, _ := strings.Cut(c.call, " ")
		if _, text := g.send(c.token, method, path, "", ""); !strings.Contains(text, c.want) {
			t.Errorf("%s as %s gave %s", c.call, c.token, text)
		}
	}
}

func TestScopesAreReadInEachFormThatTheGatewayPasses(t *testing.T) {
	handler := api.Handler(newGuarded(t).Env)
	for authorizer, want := range map[string]int{
		`{"jwt": {"claims": {"sub": "a", "scp": "[openid slipway/viewer]"}}}`:          200,
		`{"jwt": {"claims": {"client_id": "a", "scp": "slipway/viewer openid"}}}`:      200,
		`{"jwt": {"claims": {"sub": "a"}, "scopes": ["slipway/viewer"]}}`:              200,
		`{"jwt": {"claims": {"sub": "a", "scope": "slipway/viewers slipway viewer"}}}`: 403,
		`{"jwt": {"claims": {"sub": "a"}}}`:                                            403,
		`null`:                                                                         403,
	} {
		reply, err := handler.Invoke(t.Context(), []byte(`{"rawPath": "/rollouts", "requestContext": {"http": {"method": "GET"}, "authorizer": `+authorizer+`}}`))
		var response gateway.Response
		if err != nil || json.Unmarshal(reply, &response) != nil || response.StatusCode != want {
			t.Errorf("%s gave %s, %v", authorizer, reply, err)
		}
	}
}
