package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

func sample(alias string) *plan.Plan {
	return &plan.Plan{
		Format: plan.Format, Cluster: "aws:123456789012:eu-central-1:" + alias, Alias: alias, Workflow: workflow.Provision,
		Inputs: "inputs", Discovered: map[string]string{"image ubuntu": "ami-1"}, NeedsApproval: true,
		Sections: []plan.Section{
			{Name: "stacks", Title: "Stacks", Unchanged: 2, Changes: []plan.Change{{
				Action: plan.Update, Kind: "stack", Name: alias, Parts: []plan.Change{
					{Action: plan.MayReplace, Kind: "AWS::SNS::Topic", Name: "Alarms", Destructive: true, Fields: []plan.Field{
						{Path: "TopicName", Before: new("old"), After: new("new")}, {Path: "Key", Before: new("***"), After: new("***")}, {Path: "Gone", Before: new("***")},
					}},
					{Action: plan.Update, Kind: "AWS::IAM::Role", Name: "Role"},
				},
			}}},
			{Name: "nodes", Title: "Nodes", Changes: []plan.Change{
				{Action: plan.Replace, Kind: "nodes of pool", Name: "general", Reason: "a new image", Nodes: &plan.Nodes{Count: 3, Of: 4, Seconds: 600}},
			}},
			{Name: "manifests", Title: "Manifests", Changes: []plan.Change{{Action: plan.Create, Kind: "ConfigMap", Name: "shop/menu"}}},
		},
	}
}

func stacks(p *plan.Plan) *plan.Change { return &p.Sections[0].Changes[0] }

func addObject(change plan.Change) func(*plan.Plan) {
	change.Kind, change.Name = "Namespace", "shop"
	return func(p *plan.Plan) { p.Sections[2].Changes = append(p.Sections[2].Changes, change) }
}

func TestAnApprovalCoversItsActionsAndWhatRemainsOfThem(t *testing.T) {
	for name, test := range map[string]struct {
		change     func(*plan.Plan)
		sameDigest bool
		beyond     string
	}{
		"other estimates":             {func(p *plan.Plan) { *p.Sections[1].Changes[0].Nodes = plan.Nodes{Count: 9, Blockers: []string{"b"}} }, true, ""},
		"other words":                 {func(p *plan.Plan) { stacks(p).Reason, p.Warnings = "why", []string{"w"} }, true, ""},
		"another order":               {func(p *plan.Plan) { stacks(p).Parts[0], stacks(p).Parts[1] = stacks(p).Parts[1], stacks(p).Parts[0] }, true, ""},
		"something that is kept":      {addObject(plan.Change{Action: plan.Keep}), true, ""},
		"something incidental":        {addObject(plan.Change{Action: plan.Delete, Incidental: true}), true, ""},
		"a part is done":              {func(p *plan.Plan) { p.Sections = p.Sections[1:] }, false, ""},
		"a doubt is settled":          {func(p *plan.Plan) { stacks(p).Parts[0].Action = plan.Replace }, false, ""},
		"a creation was cut short":    {func(p *plan.Plan) { p.Sections[2].Changes[0].Action = plan.Update }, false, ""},
		"a further action":            {addObject(plan.Change{Action: plan.Create}), false, "create Namespace shop"},
		"an update now replaces":      {func(p *plan.Plan) { stacks(p).Parts[1].Action = plan.Replace }, false, "replace stack demo: AWS::IAM::Role Role"},
		"an action now destroys":      {func(p *plan.Plan) { p.Sections[1].Changes[0].Destructive = true }, false, "replace nodes of pool general"},
		"a namesake of another API":   {func(p *plan.Plan) { p.Sections[2].Changes[0].Group = "example.org" }, false, "create ConfigMap.example.org shop/menu"},
		"another image":               {func(p *plan.Plan) { p.Discovered["image ubuntu"] = "ami-2" }, false, "image ubuntu is now ami-2"},
		"another version of a secret": {func(p *plan.Plan) { p.SecretVersions = map[string]string{"token": "2"} }, false, "config item token has another version"},
		"other inputs":                {func(p *plan.Plan) { p.Inputs = "other" }, false, "the record or the channel has changed"},
		"another workflow":            {func(p *plan.Plan) { p.Workflow = workflow.Decommission }, false, "the record or the channel has changed"},
	} {
		t.Run(name, func(t *testing.T) {
			approved, now := sample("demo"), sample("demo")
			test.change(now)
			approved.Seal()
			now.Seal()
			if same := approved.Digest == now.Digest; same != test.sameDigest {
				t.Errorf("the digests are %s and %s", approved.Digest, now.Digest)
			}
			if got := strings.Join(now.Beyond(approved), "; "); got != test.beyond {
				t.Errorf("beyond the approval is %q, want %q", got, test.beyond)
			}
		})
	}
}

func TestApprovingWhatCouldNotBeSeenCoversNothingDestructive(t *testing.T) {
	approved := sample("demo")
	approved.Sections[2].Unseen = []string{"the API server is down"}
	for destructive, want := range map[bool]int{false: 0, true: 1} {
		now := sample("demo")
		addObject(plan.Change{Action: plan.Delete, Destructive: destructive})(now)
		if beyond := now.Beyond(approved); len(beyond) != want {
			t.Errorf("with destructive=%t, beyond is %q", destructive, beyond)
		}
	}
}

func text(group ...*plan.Plan) string {
	lines := []string{plan.Title(group)}
	for _, line := range plan.Lines(group, false) {
		lines = append(lines, line.String())
	}
	return strings.Join(lines, "\n")
}

func TestEqualPlansAreShownOnce(t *testing.T) {
	a, b, c := sample("store"), sample("search"), sample("pay")
	b.Cluster, b.Sections[1].Changes[0].Nodes.Count, b.Sections[0].Unchanged = "aws:210987654321:eu-west-1:search", 4, 7
	stacks(c).Parts[0].Fields[0].After = new("newer")
	a.Digest, b.Digest = "aaa", "bbb"
	groups := plan.Group([]*plan.Plan{a, c, b})
	if len(groups) != 2 || len(groups[1]) != 1 {
		t.Fatalf("there are %d groups", len(groups))
	}
	const want = `store and 1 other cluster: 1 to create, 1 to update, 1 to replace (1 destructive); 3 nodes to drain
Stacks (2 unchanged)
  ~ update stack store
    ! MAY REPLACE AWS::SNS::Topic Alarms
        TopicName: old -> new
        Key: changes (hidden)
        Gone: removed
    ~ update AWS::IAM::Role Role
Nodes
  ~ replace nodes of pool general (3 of 4 nodes, about 10m): a new image
Manifests
  + create ConfigMap shop/menu
Clusters with this plan
  store: general 3 of 4 nodes, about 10m; needs approval, digest aaa
  search: general 4 of 4 nodes, about 10m; needs approval, digest bbb`
	if diff := cmp.Diff(want, text(groups[0]...)); diff != "" {
		t.Error(diff)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const odd = "a\x1b[2J\r\n````\n# @team <img src=x> \u202e`"
	p := sample(odd)
	p.Problems, stacks(p).Reason, stacks(p).Parts[0].Fields[0] = []string{odd}, odd, plan.Field{Path: odd, Before: new(odd), After: new(odd + "!")}
	markdown := plan.Markdown([][]*plan.Plan{{p}}, false)
	if both := text(p) + markdown; strings.ContainsAny(both, "\x1b\r\u202e") {
		t.Errorf("control characters came through: %q", both)
	}
	heading, rest, _ := strings.Cut(markdown, "\n")
	if !strings.HasPrefix(heading, "### ````` ") || !strings.HasSuffix(heading, " `````") {
		t.Errorf("the heading is not one span of code: %s", heading)
	}
	parts := strings.Split(rest, "`````")
	if len(parts) != 3 || strings.Contains(parts[0]+parts[2], "@team") || !strings.Contains(parts[1], "@team") {
		t.Errorf("the text is not all in one block of code:\n%s", rest)
	}
}

func TestLongPlansAreCutShortButNeverByADestructiveChange(t *testing.T) {
	p := sample("demo")
	for i := range 3000 {
		p.Sections[2].Changes = append(p.Sections[2].Changes, plan.Change{Action: plan.Create, Kind: "ConfigMap", Name: fmt.Sprint("shop/menu-", i)})
	}
	addObject(plan.Change{Action: plan.Delete, Destructive: true})(p)
	if got := text(p); !strings.Contains(got, "and 2989 more like these") || !strings.Contains(got, "! DELETE Namespace shop") {
		t.Error(got)
	}
	if lines := plan.Lines([]*plan.Plan{p}, true); len(lines) < 3000 {
		t.Errorf("in full there are %d lines", len(lines))
	}
	for i := range p.Sections[2].Changes {
		p.Sections[2].Changes[i].Action = plan.Update
	}
	var groups [][]*plan.Plan
	for range 100 {
		groups = append(groups, []*plan.Plan{p})
	}
	if markdown := plan.Markdown(groups, false); len(markdown) > 65_536 || !strings.Contains(markdown, "more plans do not fit") || strings.Count(markdown, "```")%2 != 0 {
		t.Errorf("a comment of %d bytes ends with %s", len(markdown), markdown[len(markdown)-200:])
	}
}

func TestStoredPlans(t *testing.T) {
	ctx, table, blobs, p := t.Context(), &store.Memory{}, &blob.Memory{}, sample("demo")
	var key string
	var err error
	for i := range 25 {
		if key, err = p.Publish(ctx, table, blobs, fmt.Sprint("run-", i), plan.ForDryRun); err != nil {
			t.Fatal(err)
		}
	}
	t.Run("come back as they were", func(t *testing.T) {
		loaded, err := plan.Load(ctx, blobs, key)
		if diff := cmp.Diff(p, loaded); err != nil || diff != "" {
			t.Error(err, diff)
		}
	})
	t.Run("are listed newest first, also if the plan was quicker than its announcement", func(t *testing.T) {
		if err := plan.List(ctx, table, p.Cluster, plan.Entry{Run: "run-24"}); err != nil {
			t.Fatal(err)
		}
		if entries, _, err := plan.Lists.Get(ctx, table, p.Cluster); err != nil || len(entries) != 20 || entries[0].Run != "run-24" || entries[0].Key != key {
			t.Error(err, entries)
		}
	})
	t.Run("are refused if a later release wrote them", func(t *testing.T) {
		p.Format++
		if key, err = p.Save(ctx, blobs); err == nil {
			_, err = plan.Load(ctx, blobs, key)
		}
		if fault.ReasonOf(err) != "NewerFormat" {
			t.Error(err)
		}
	})
}
