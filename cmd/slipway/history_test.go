package main

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/fleettest"
	"github.com/slipway-dev/slipway/shared/cloud/account"
	"github.com/slipway-dev/slipway/shared/config/audit"
	"github.com/slipway-dev/slipway/shared/fleet/api"
)

func TestHistory(t *testing.T) {
	f := fleettest.Start(t)
	t.Setenv("SLIPWAY_REGISTRY", f.URL)
	run := func(args ...string) string {
		t.Helper()
		text, err := typed(t, nil, args...)
		f.Must(err)
		return text
	}
	read := func(args ...string) (page audit.Page) {
		t.Helper()
		f.Must(json.Unmarshal([]byte(run(append([]string{"history", "lab", "-o", "json"}, args...)...)), &page))
		return page
	}
	f.Put("lab", "test", fleettest.Fail, "no room")
	f.Await("lab", func(o api.Overview) bool { return fleettest.Idle(o) && o.State.Delay != nil })
	run("pause", "lab", "--reason", "größer\n2026-01-01T00:00:00Z  approve")
	run("cancel", "lab", "--reason", "100% \x1b[2Jsure")
	run("resume", "--all", "--reason", "all clear")

	text := run("history", "lab")
	expect(t, text, `(?s)resume fleet  by `+fleettest.Operator+`.*why: all clear.*cancel  by .*why: 100% .\[2Jsure.*pause  by .*why: größer 2026`+
		`.*run-ended  by slipway\n    provision failed: .*no room.*run-started.*generation 1, commit 4f2a9c1d.*create.*\+ config_items.token: \*\*\*.*push channel stable`)
	if strings.Contains(text, fleettest.Secret) || strings.Contains(text, "\x1b") || len(regexp.MustCompile(`(?m)^\d{4}-`).FindAllString(text, -1)) != 7 {
		t.Errorf("the text is %q", text)
	}

	all, first := read("--limit", "0"), read("--limit", "4")
	rest := read("--after", first.Next)
	if len(all.Items) != 7 || len(first.Items) != 4 || len(rest.Items) != 3 || rest.Items[0].ID != all.Items[4].ID || rest.Next+all.Next != "" {
		t.Errorf("the pages are %+v and %+v", first, rest)
	}
	if found := read("--run", account.SessionName(all.Items[3].Run)).Items; len(found) != 2 || found[1].Action != audit.RunStarted {
		t.Errorf("the run's session gave %+v", found)
	}
	if recent := read("--since", "1ns"); len(recent.Items) > 0 {
		t.Errorf("--since gave %+v", recent)
	}
	expect(t, run("history", "--channel", "stable"), `^\S+  push channel stable`)

	for want, args := range map[string][]string{
		"is not in the registry": {"history", "nowhere"}, "must be the id of an entry": {"history", "lab", "--after", "x"},
		"not both": {"history", "lab", "--channel", "stable"}, "takes up to 500 bytes": {"resume", "lab", "--reason", strings.Repeat("x", 501)},
	} {
		if _, err := typed(t, nil, args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40v gave %v", args, err)
		}
	}
}

func TestEachCommandThatIsLoggedTakesAReason(t *testing.T) {
	for _, name := range append([]string{"pause", "rollout abort"}, changing...) {
		if command, _, err := newRoot().Find(strings.Fields(name)); err != nil || command.Flags().Lookup("reason") == nil {
			t.Errorf("%s takes no --reason: %v", name, err)
		}
	}
}

func TestNoTwoRunsShareASessionNameAndSTSTakesEach(t *testing.T) {
	long, seen := strings.Repeat("x", 79), map[string]bool{}
	for _, run := range []string{long + "1", long + "2", long[:56], long[:57], "a-b", "a b", "aéb"} {
		name := account.SessionName(run)
		if seen[name] || !regexp.MustCompile(`^[\w+=,.@-]{2,64}$`).MatchString(name) || !strings.HasPrefix(name, "slipway-"+run[:1]) {
			t.Errorf("run %s has the session %s", run, name)
		}
		seen[name] = true
	}
}
