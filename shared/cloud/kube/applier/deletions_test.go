package applier_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

func TestDeletions(t *testing.T) {
	t.Parallel()
	t.Run("entries surround the apply, in order, and cost no write once they are done", func(t *testing.T) {
		f := newFixture(t)
		for _, name := range []string{"a", "b", "c", "other"} {
			f.create(configMaps, configMap(name, ""))
		}
		f.create(deployments, deployment("replicas: 0", "image: web:1"))
		f.deletions = `
pre_apply:
- {kind: configmaps, namespace: NS, name: b}
- {kind: CONFIGMAP, namespace: NS, name: a}
post_apply:
- {kind: deployments.v1.apps, namespace: NS, name: web}
- {kind: ConfigMap, namespace: NS, name: c}
- {kind: Deployment.apps, namespace: NS, name: never-was}
- {kind: ConfigMap, name: other}`
		f.expectSummary(f.plan(service(80)), "1 created, 1 skipped, 4 deleted")
		report := f.sync(service(80))
		f.equal(f.expect(report, "c", applier.Deleted).Source(), "deletions.yaml:7")
		f.expect(report, "other", applier.Skipped, "without a namespace")
		var names []string
		for _, line := range f.writes() {
			if !strings.Contains(line, "/secrets") {
				names = append(names, line[strings.LastIndex(line, "/")+1:])
			}
		}
		f.equal(names, []string{"b", "a", "front", "web", "c"})
		f.settled(service(80))
	})
	t.Run("labels, selectors and has_owner choose what goes, in every namespace if none is named", func(t *testing.T) {
		f := newFixture(t)
		owner := "ownerReferences: [{apiVersion: v1, kind: Namespace, name: NS, uid: " + string(f.get(namespaces, "NS").GetUID()) + "}]"
		f.create(configMaps, with("labels: {app: NS-a}, "+owner, configMap("a-owned", "")))
		f.create(configMaps, with("labels: {app: NS-a}", configMap("a-free", "")))
		f.create(configMaps, with("labels: {app: NS-b}, "+owner, configMap("b-owned", "")))
		f.create(configMaps, with("labels: {app: NS-b}", configMap("b-free", "")))
		f.create(configMaps, annotated("ignore", "true", with("labels: {app: NS-b}", configMap("b-ignored", ""))))
		f.deletions = `post_apply:
- {kind: ConfigMap, namespace: NS, labels: {app: NS-a}, has_owner: true}
- {kind: ConfigMap, selector: "app in (NS-b)", has_owner: false}`
		f.sync()
		f.expectPresent(configMaps, map[string]bool{"a-owned": false, "a-free": true, "b-owned": true, "b-free": false, "b-ignored": true})
	})
	t.Run("the policy and grace period reach the server, and a namespace passes its guard", func(t *testing.T) {
		f := newFixture(t)
		f.create(namespaces, with("finalizers: [example.com/hold]", namespace("NS-old")))
		f.deletions = "post_apply: [{kind: namespace, name: NS-old, propagation_policy: Foreground, grace_period_seconds: 7}]"
		var sent []byte
		f.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			if isWrite(request) {
				body, _ := request.GetBody()
				text, _ := io.ReadAll(body)
				sent = append(sent, text...)
			}
			return next.RoundTrip(request)
		}
		f.sync()
		f.expectText(string(sent), `"zalando.org/delete-namespace":"NS-old"`, time.Now().UTC().Format(time.DateOnly), `"Foreground"`, `"gracePeriodSeconds":7`)
		f.settled()
	})
	t.Run("an unknown kind fails before anything is deleted or applied, unless the set defines it", func(t *testing.T) {
		f := newFixture(t)
		f.create(configMaps, configMap("a", ""))
		f.deletions = "pre_apply:\n- {kind: ConfigMap, namespace: NS, name: a}\n- {kind: Deploymnt, namespace: NS, name: b}"
		f.expectText(f.try(service(80)).Err().Error(), "deletions.yaml:3", "did you mean Deployment?")
		f.expectNoWrite()
		f.deletions = "pre_apply: [{kind: widgets.NS.example.com, namespace: NS, name: old}]"
		f.sync(widgetDefinition)
	})
	t.Run("post_apply waits for a clean apply", func(t *testing.T) {
		f := newFixture(t)
		f.create(configMaps, configMap("a", ""))
		f.deletions = "post_apply: [{kind: ConfigMap, namespace: NS, name: a}]"
		f.try(service(70000))
		f.expectPresent(configMaps, map[string]bool{"a": true})
	})
	t.Run("pre_apply makes way for a new version once", func(t *testing.T) {
		f := newFixture(t)
		f.sync(job("once:1"))
		f.deletions = "pre_apply: [{kind: Job, namespace: NS, name: once, propagation_policy: Background}]"
		f.expectSummary(f.plan(job("once:2")), "1 created, 1 deleted")
		f.expectSummary(f.sync(job("once:2")), "1 created, 1 deleted")
		f.settled(job("once:2"))
	})
	t.Run("ignore in the file protects from both lists", func(t *testing.T) {
		f := newFixture(t)
		f.sync(configMap("before", ""), configMap("after", ""))
		f.deletions = "{pre_apply: [{kind: ConfigMap, namespace: NS, name: before}], post_apply: [{kind: ConfigMap, namespace: NS, name: after}]}"
		f.sync(annotated("ignore", "true", configMap("before", "")), annotated("ignore", "true", configMap("after", "")))
		f.expectPresent(configMaps, map[string]bool{"before": true, "after": true})
	})
	t.Run("what post_apply deletes is neither applied first nor held for consent", func(t *testing.T) {
		f := newFixture(t)
		set := []string{numbered(0, 2), with("labels: {old: 'true'}", configMap("selected", ""))}
		f.sync(append(set, claim("slow"))...)
		f.deletions = `post_apply:
- {kind: ConfigMap, namespace: NS, name: c1}
- {kind: ConfigMap, namespace: NS, selector: old}
- {kind: PersistentVolumeClaim, namespace: NS, name: data}`
		report := f.sync(set...)
		f.expectSummary(report, "1 unchanged, 2 skipped, 3 deleted")
		f.equal(report.Consent, "")
		f.eventually("the claim is gone", func() bool {
			_, err := f.in(claims).Get(t.Context(), "data", metav1.GetOptions{})
			return err != nil
		})
		f.sync(set...)
		f.settled(set...)
	})
}
