package approval

import (
	"testing"

	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/settings"
	"github.com/slipway-dev/slipway/shared/model/state"
)

func TestAnAuthorIsKnownUnderAnotherName(t *testing.T) {
	const role, sso = "arn:aws:sts::111111111111:assumed-role/", "arn:aws:sts::111111111111:assumed-role/AWSReservedSSO_"
	for _, c := range []struct {
		author, approver string
		refused          bool
	}{
		{role + "ops/a", role + "ops/b", true},
		{role + "ops/a", role + "approvers/A", true},
		{role + "ops/a", role + "approvers/b", false},
		{role + "ops/a", "arn:aws:sts::222222222222:assumed-role/ops/b", false},
		{sso + "Admin_01/a@example.org", sso + "Admin_01/b@example.org", false},
		{sso + "Admin_01/a@example.org", sso + "Approver_02/a@example.org", true},
		{"arn:aws:iam::111111111111:user/team/a", role + "approvers/a", true},
		{"arn:aws:iam::111111111111:user/team/a", "arn:aws:iam::111111111111:user/team/b", false},
		{"arn:aws:sts::111111111111:federated-user/a", "arn:aws:sts::111111111111:federated-user/b", true},
		{"arn:aws:iam::111111111111:root", "arn:aws:iam::111111111111:root", true},
		{"1 (a@example.org)", "1 (changed@example.org)", true},
		{"1 (a@example.org)", "1", true},
		{"1 (a@example.org)", "2 (a@example.org)", true},
		{"1 (a@example.org)", "2 (b@example.org)", false},
	} {
		if err := refuseAuthor(&state.Proposal{Authors: []string{"another", c.author}}, c.approver); (err != nil) != c.refused {
			t.Errorf("%s after %s gave %v", c.approver, c.author, err)
		}
	}
}

func TestLiftingAGuardNeedsTheApprovalThatHeldBefore(t *testing.T) {
	const approval, protection, window = "slipway_require_approval", "slipway_deletion_protection", "slipway_maintenance_window"
	parse := func(items map[string]string) settings.Settings {
		parsed, err := settings.ForCluster(&cluster.Cluster{ConfigItems: items})
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	for _, c := range []struct {
		item, was, now  string
		rollback, waits bool
	}{
		{approval, "destructive", "never", false, true},
		{approval, "destructive", "", false, true},
		{approval, "always", "destructive", false, true},
		{approval, "destructive", "always", false, false},
		{approval, "destructive", "never", true, false},
		{protection, "true", "false", false, true},
		{protection, "false", "true", false, false},
		{protection, "true", "true", false, false},
		{protection, "true", "false", true, false},
		{window, "Mon-Fri 09:00-16:00 UTC", "", false, true},
		{window, "Mon-Fri 09:00-16:00 UTC", "Mon-Sun 00:00-23:00 UTC", true, true},
		{window, "Mon-Fri 09:00-16:00 UTC", "Mon-Fri  09:00-16:00 UTC", false, false},
		{window, "", "Mon-Fri 09:00-16:00 UTC", false, false},
		{"drain_grace_period", "", "1s", false, true},
		{"node_max_evict_timeout", "", "1s", false, true},
		{"node_max_evict_timeout", "1s", "", false, false},
	} {
		items := map[string]string{approval: "destructive"}
		items[c.item] = c.was
		was := parse(items)
		items[c.item] = c.now
		now := parse(items)
		known := &state.Cluster{
			Protected: was.DeletionProtection, Review: state.Review{Settings: was.Reviewed()},
			Lock: &state.Lock{Protected: now.DeletionProtection, Review: now.Reviewed(), Rollback: c.rollback},
		}
		if p := (&plan.Plan{Sections: []plan.Section{{Changes: Lifted(known)}}}); Needed(known.RequiredApproval(), p) != c.waits {
			t.Errorf("%+v gave %+v", c, p.Sections)
		}
	}
}
