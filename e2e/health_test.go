package e2e

import (
	"strings"
	"testing"
)

func TestARunIsReadyOnlyWhenItsWorkloadsAre(t *testing.T) {
	t.Parallel()
	s := newSite(t, "healthy").small()
	const file = "manifests/shop/web.yaml"
	web := unbudgeted("web", 1, "")
	crashing := strings.Replace(web, "start-after: 2s", `exit-code: "1"`, 1)

	t.Log("a first launch is judged at its end")
	s.files[file] = crashing
	s.push()
	s.write()
	s.fails("Deployment default/web", "pod web-", "CrashLoopBackOff")
	s.contains(s.condition("WorkloadsHealthy"), "CrashLoopBackOff")

	t.Log("the fix is not judged by the pods that it replaces")
	s.files[file] = web
	s.push()
	s.succeeds()

	t.Log("a later change is judged at once, and trying again does not make it pass")
	s.files[file] = crashing
	s.push()
	s.fails("CrashLoopBackOff")
	s.contains(s.condition("ManifestsApplied"), "CrashLoopBackOff")
	s.runAgain()
	s.fails("CrashLoopBackOff")

	t.Log("another change goes through, with a warning")
	s.files["manifests/shop/map.yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop, namespace: default}}"
	s.push()
	s.succeeds()
	s.contains(strings.Join(s.overview().State.Status.Warnings, "; "), "not changed by this run: Deployment default/web")
}
