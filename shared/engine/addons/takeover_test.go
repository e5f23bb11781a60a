package addons_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestAFailedUpgradeIsTakenOverWithTheValuesThatAreInUse(t *testing.T) {
	t.Parallel()
	for name, hook := range map[string]string{"failed-early": "before", "failed-late": "after"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, name)
			f.chart(password, job("before", "pre-upgrade"), job("after", "post-upgrade"))
			f.helm(true, "install")
			f.helm(false, "upgrade", "--set", hook+"=1")
			generated := f.secret("password")
			f.succeeds("before", "after")
			f.equal("the password", f.secret("password"), generated)
		})
	}
}

func TestAFailedInstallIsTakenOverAsAnInstall(t *testing.T) {
	f := newFixture(t, "never-deployed")
	f.chart(password, job("install", "pre-install"), job("upgrade", "pre-upgrade"))
	f.helm(false, "install", "--set", "install=1")
	f.succeeds("install")
}

func TestARemovedReleaseNeedsConsentAndLeavesItsNameFree(t *testing.T) {
	f := newFixture(t, "uninstalled")
	f.chart(password)
	f.helm(true, "install")
	f.succeeds()
	files := f.drop()
	f.rests()
	f.options.AllowPruneAll = true
	f.succeeds()
	f.files = files
	f.helm(true, "install")
}

func TestAClientSideReleaseIsTakenOverAndGivenBackAsTheManualSays(t *testing.T) {
	f := newFixture(t, "given-back")
	f.chart(password, job("upgrade", "pre-upgrade"))
	f.helm(true, "install", "--server-side=false")
	f.helm(true, "upgrade", "--server-side=false")
	generated := f.secret("password")
	f.succeeds()
	f.equal("the password", f.secret("password"), generated)
	f.put("values.yaml", "changed: true")
	f.succeeds("upgrade")

	f.record.ConfigItems["slipway_prune"] = "off"
	files := f.drop()
	f.rests()
	for _, name := range []string{"slipway-addon-given-back", "slipway-inventory-addon-given-back", "slipway-inventory-hooks-given-back"} {
		must(0, f.kube.CoreV1().Secrets(metav1.NamespaceSystem).Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	secrets := f.kube.CoreV1().Secrets(f.name)
	for _, secret := range must(secrets.List(t.Context(), metav1.ListOptions{LabelSelector: "owner=slipway,name=" + f.name})).Items {
		must(secrets.Patch(t.Context(), secret.Name, types.MergePatchType, []byte(`{"metadata": {"labels": {"owner": "helm"}}}`), metav1.PatchOptions{}))
	}
	f.files = files
	f.helm(true, "upgrade", "--take-ownership", "--server-side=true", "--force-conflicts")
}
