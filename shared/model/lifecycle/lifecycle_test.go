package lifecycle

import (
	"strings"
	"testing"
)

func policy(t *testing.T, phases, overrides string) Policy {
	t.Helper()
	selected, err := Select(strings.Fields(phases))
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := ParseOverrides(overrides)
	if err != nil {
		t.Fatal(err)
	}
	return Policy{Phases: selected, Overrides: parsed}
}

func TestLifecycleOfATask(t *testing.T) {
	const layered = "cluster=Ignore, node-pools=ExistsAndValidates,\nnode-pools/gpu=Sync,roll=ExistsAndWarnIfChanges,roll/db=WarnIfInsufficientAccess,"
	for _, test := range []struct {
		promise, phases, overrides, name string
		want                             Lifecycle
	}{
		{"all is synced by default", "", "", "manifests", Sync},
		{"a phase covers its tasks", "", layered, "cluster-stack", Ignore},
		{"a task beats its phase", "", layered, "node-pools/web", ExistsAndValidates},
		{"an instance beats its task", "", layered, "node-pools/gpu", Sync},
		{"a pool's override covers its roll", "", layered, "roll/gpu", Sync},
		{"the roll's own beats that of all pools", "", layered, "roll/web", ExistsAndWarnIfChanges},
		{"one pool's roll beats all", "", layered, "roll/db", WarnIfInsufficientAccess},
		{"ignoring the pools ignores their removal", "", "node-pools=Ignore", "pool-removal/old", Ignore},
		{"a later phase is left alone", "network", "", "manifests", Ignore},
		{"even if an override says otherwise", "network", "manifests=Sync", "manifests", Ignore},
		{"an earlier phase must exist", "cluster", "", "network-stack", Required},
		{"and no override makes it written", "cluster", "network=Sync", "network-stack", Required},
		{"but one can have it validated", "cluster", "network=ExistsAndValidates", "subnet-tags", ExistsAndValidates},
		{"or ignored", "cluster", "network=Ignore", "subnet-tags", Ignore},
		{"a phase between two is required", "network cluster", "", "security-stack", Required},
		{"the network needs no bucket", "network", "", "bucket", Ignore},
		{"addons need no roll", "addons", "", "roll/web", Ignore},
		{"pools bring their files", "cluster", "", "files", Sync},
	} {
		t.Run(test.promise, func(t *testing.T) {
			task, instance, _ := strings.Cut(test.name, "/")
			if got := policy(t, test.phases, test.overrides).Of(Task(task), instance); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestNamingEveryPhaseIsAFullRun(t *testing.T) {
	if got := policy(t, "addons cluster security network assets", "").Phases; got != nil {
		t.Errorf("got %v", got)
	}
}

func TestOneInstanceKeepsItsStepFromBeingSkipped(t *testing.T) {
	if !policy(t, "", "cluster=Ignore").Ignores(Roll) || policy(t, "", "cluster=Ignore,node-pools/gpu=Sync").Ignores(Roll) {
		t.Error("the roll is skipped for the wrong one")
	}
}

func TestMistakesListTheChoices(t *testing.T) {
	for text, want := range map[string]string{
		"netwrok=Ignore":              `did you mean network? Or choose from assets, network, security, cluster, addons, bucket`,
		"dns=Ignore":                  `unknown phase or task "dns": choose from assets`,
		"network=ignore":              `did you mean Ignore? Or choose from Sync, Ignore, WarnIfInsufficientAccess, ExistsAndValidates, ExistsAndWarnIfChanges`,
		"network=Required":            `unknown lifecycle "Required"`,
		"network":                     "write name=Lifecycle",
		"manifests/dns=Ignore":        "only extra-stacks, node-pools, roll, pool-removal do",
		"node-pools/=Ignore":          "lacks a name",
		"network=Sync,network=Ignore": "both Sync and Ignore",
		"roll/gpus=Ignore":            "did you mean gpu? Or choose from web, gpu",
		strings.Repeat(",", 3000):     "up to 2000 characters",
	} {
		overrides, err := ParseOverrides(text)
		if err == nil {
			err = overrides.CheckPools([]string{"web", "gpu"})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", text, err, want)
		}
	}
	if _, err := Select([]string{""}); err == nil || !strings.Contains(err.Error(), "assets, network, security, cluster, addons") {
		t.Errorf("an empty phase came to %v", err)
	}
}
