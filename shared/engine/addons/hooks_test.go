package addons_test

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/model/state"
)

func TestHooksRunOnceThoughEveryInvocationIsKilledAfterOneWrite(t *testing.T) {
	f := newFixture(t, "killed")
	f.chart(password, jobWith("both", "helm.sh/hook: 'pre-install,post-install,pre-upgrade,pre-delete', helm.sh/hook-delete-policy: hook-succeeded", "", "0s"), job("last", "post-delete"))
	f.killing = true
	f.succeeds("both", "both")
	generated := f.secret("password")
	f.put("values.yaml", "changed: true")
	f.succeeds("both")
	f.equal("the password", f.secret("password"), generated)
	f.drop()
	f.succeeds("both", "last")
	f.rests()
}

func TestAFailedHookIsNoticedAndTriedAgainThoughItIsCleanedUp(t *testing.T) {
	f := newFixture(t, "failing")
	f.chart(password,
		"{apiVersion: v1, kind: Pod, metadata: {name: check, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed, "+podOf("check", "0s")+"}",
		jobWith("fleeting", "helm.sh/hook: pre-install", "ttlSecondsAfterFinished: 0, ", "0s"), job("never", "pre-delete"))
	f.put("values.yaml", "check: 1")
	f.fails("pre-install hook", "Pod failing/check")
	f.equal("the failed Pod was deleted", slices.Contains(f.writes, "delete pods/check"), true)
	f.put("values.yaml", "fleeting: 1")
	f.fails("Job failing/fleeting")
	f.fails("Job failing/fleeting")
	f.equal("the Job ran again", slices.Contains(f.writes, "create jobs/fleeting"), true)
	f.drop()
	f.succeeds()
	f.rests()
}

func TestEachHookHasItsOwnTimeout(t *testing.T) {
	f := newFixture(t, "slow")
	var jobs []string
	names := []string{"a", "b", "c", "d"}
	for _, name := range names {
		jobs = append(jobs, jobWith(name, "helm.sh/hook: pre-install", "", "2s"))
	}
	f.chart(jobs...)
	f.hurry, f.record.ConfigItems["slipway_health_timeout"] = true, "10s"
	f.succeeds(names...)
}

func TestAHookWaitsForTheDefinitionOfItsKind(t *testing.T) {
	f := newFixture(t, "early")
	f.chart("{apiVersion: early.example.org/v1, kind: Issuer, metadata: {name: first, annotations: {helm.sh/hook: post-install}}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: early, annotations: {helm.sh/hook: pre-install}}}")
	f.plans("create add-on early", "create ClusterRole early", "create Issuer early/first", "create Namespace early")
	f.record.ConfigItems["slipway_apply_timeout"] = "1s"
	f.fails("after 1s", "does not serve Issuer")
}

func TestACertificateThatOnlyAHookHoldsIsRenewed(t *testing.T) {
	f := newFixture(t, "renewed")
	f.chart(job("install", "pre-install"),
		`{apiVersion: v1, kind: Secret, metadata: {name: tls, annotations: {helm.sh/hook: pre-install}}, data: {value: {{ (genSelfSignedCert "a" nil nil 30).Cert | b64enc }}}}`)
	f.succeeds("install")
	first := f.secret("tls")
	f.rests()
	f.later = 25 * 24 * time.Hour
	known := f.update(func(*state.Cluster) {})
	known.Applied = &state.Applied{}
	f.equal("a run is due now, and later", []bool{known.RenewalDue(time.Now()), known.RenewalDue(time.Now().Add(f.later))}, []bool{false, true})
	f.equal("two plans", f.plan().Digest, f.plan().Digest)
	f.succeeds()
	if f.secret("tls") == first {
		t.Error("the certificate is still the first")
	}
	f.rests()
}

func TestAFailingHookDoesNotHoldARemovalForEver(t *testing.T) {
	f := newFixture(t, "clinging")
	f.chart(password, job("install", "pre-install"), job("upgrade", "pre-upgrade"), job("drain", "pre-delete"))
	f.put("values.yaml", "drain: 1")
	f.succeeds("install")
	files := f.drop()
	f.fails("pre-delete hook", "--allow-prune-all")

	t.Log("nothing was deleted, so the add-on comes back as an upgrade")
	f.files = files
	f.succeeds("upgrade")

	t.Log("consent skips only hooks that have failed")
	f.drop()
	f.options.AllowPruneAll = true
	f.fails("pre-delete hook")
	f.succeeds()
	f.equal("the password", f.secret("password"), "")
}

func TestNothingIsWrittenToANamespaceThatIsNotAllowed(t *testing.T) {
	f := newFixture(t, "forbidden")
	f.chart(password, job("upgrade", "pre-upgrade"))
	f.helm(true, "install")
	f.record.ConfigItems["slipway_allowed_namespaces"] = "kube-system"
	f.succeeds()
	f.rests()
	f.equal("Helm's revisions", len(must(f.kube.CoreV1().Secrets(f.name).List(t.Context(), metav1.ListOptions{LabelSelector: "owner=helm"})).Items), 1)
}
