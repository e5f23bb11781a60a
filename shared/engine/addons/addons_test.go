package addons_test

import (
	"testing"
)

func TestALifecycleThatOnlyComparesRunsNoHookAndRemovesNothing(t *testing.T) {
	f := newFixture(t, "compared")
	f.chart(password, job("both", "pre-install,pre-upgrade,pre-delete"))
	f.succeeds("both")
	f.options.LifecycleOverrides = "manifests=ExistsAndValidates"
	f.rests()
	f.put("values.yaml", "changed: true")
	f.fails("update add-on compared")
	f.drop()
	f.fails("delete add-on compared")
	f.equal("the writes", f.writes, []string{})
	f.options.LifecycleOverrides = "manifests=Ignore"
	f.rests()
}

func TestAPlanForApprovalIsSteadyAndAsksForTheConsentThatARemovalNeeds(t *testing.T) {
	f := newFixture(t, "approved")
	const settingsMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {token: {{ if .Values.random }}{{ randAlpha 12 | sha256sum }}{{ else }}none{{ end }} }}"
	f.chart(settingsMap)
	f.helm(true, "install")
	f.succeeds()
	f.record.ConfigItems["slipway_require_approval"] = "destructive"
	f.put("values.yaml", "random: true")
	f.equal("two plans with a new generated value", f.plan().Digest, f.plan().Digest)
	f.drop()
	f.plans("delete add-on approved", "delete ConfigMap approved/settings")
	f.equal("approval is needed", f.plan().NeedsApproval, true)
}
