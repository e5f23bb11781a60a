package applier_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
)

func waiting(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	join(t)
	f.options.HealthTimeout = patience
	return f
}

func TestACertainFailureEndsTheWait(t *testing.T) {
	t.Parallel()
	web := deployment("", "image: web:1")
	for name, c := range map[string]struct{ manifest, says string }{
		"a crash loop":           {scripted("exit-code", "1", web), "has container web in CrashLoopBackOff"},
		"an image that is none":  {scripted("waiting", "InvalidImageName", web), "has container web in InvalidImageName"},
		"a Job that has failed":  {scripted("exit-code", "3", job("once:1")), "exited with 3"},
		"one that was removed":   {withSpec("ttlSecondsAfterFinished: 0", scripted("exit-code", "3", job("once:1"))), "it has failed"},
		"a StatefulSet OnDelete": {scripted("exit-code", "1", asKind("StatefulSet", "updateStrategy: {type: OnDelete}")), "pod web-0 has container"},
	} {
		t.Run(name, func(t *testing.T) {
			f := waiting(t)
			// A second try must not take the failure for old news.
			for range 2 {
				report := f.try(c.manifest)
				f.equal(len(report.Unhealthy) == 1 && report.Unhealthy[0].Final, true)
				f.expectText(report.Err().Error(), c.says)
			}
		})
	}
}

func asKind(kind, spec string) string {
	return strings.Replace(deployment(spec, "image: web:1"), "Deployment", kind, 1)
}

func TestWhatHealthHoldsBack(t *testing.T) {
	t.Parallel()
	web, broken := deployment("", "image: web:1"), scripted("exit-code", "1", deployment("", "image: web:1"))
	t.Run("an unchanged workload that is broken is reported, and blocks no fix", func(t *testing.T) {
		f := waiting(t)
		f.try(broken, configMap("old", ""))
		report := f.sync(broken, configMap("new", ""))
		f.expectSummary(report, "1 created, 1 unchanged, 1 pruned")
		f.expectText(applier.Describe(report.AlreadyUnhealthy), "Deployment NS/web", "CrashLoopBackOff")
		f.equal(f.sync(scripted("start-after", "3s", web), configMap("new", "")).AlreadyUnhealthy, []applier.Ailment(nil))
	})
	t.Run("nor does one that is only taken over, or that breaks later", func(t *testing.T) {
		f := waiting(t)
		f.kubectl(broken, "apply", "-f", "-")
		f.expectSummary(f.sync(broken), "1 updated")
		f.settled(broken)
		f.sync(web)
		f.patch("sidecar-injector", deployments, "web", `{"spec":{"template":{"spec":{"nodeSelector":{"no":"such"}}}}}`)
		f.equal(len(f.sync(web).AlreadyUnhealthy), 1)
		f.expectNoWrite()
	})
	t.Run("a verdict that is put off deletes nothing, and is still due", func(t *testing.T) {
		f := waiting(t)
		f.sync(configMap("old", ""))
		huge := deployment("", "image: web:1, resources: {requests: {cpu: '9000'}}")
		f.options.Defer = func(a applier.Ailment) bool { return a.Unplaced }
		f.equal(len(f.sync(huge).Deferred), 1)
		f.expectPresent(configMaps, map[string]bool{"old": true})
		f.options.Defer, f.options.HealthTimeout = nil, time.Millisecond
		f.expectText(f.try(huge).Err().Error(), "pod web-", "is Unschedulable", "Insufficient cpu")
	})
	t.Run("many workloads cost no request each", func(t *testing.T) {
		f := waiting(t)
		var set []string
		for _, name := range strings.Split("abcdefghijkl", "") {
			set = append(set, strings.ReplaceAll(scripted("start-after", "2s", web), "web", name))
		}
		f.sync(set...)
		f.equal(slices.ContainsFunc(f.requests, func(line string) bool {
			return strings.HasPrefix(line, "read ") && strings.Contains(line, "/deployments/")
		}), false)
		f.settled(set...)
	})
}

func TestHealthOfAwkwardKinds(t *testing.T) {
	t.Parallel()
	t.Run("a Job is awaited to its end, and runs again only when its file changes", func(t *testing.T) {
		f := waiting(t)
		f.sync(scripted("start-after", "2s", job("once:1")))
		f.equal(f.field(jobs, "once", "status.succeeded"), int64(1))
		for _, image := range []string{"once:2", "once:3"} {
			cleaned := withSpec("ttlSecondsAfterFinished: 0", job(image))
			f.equal(f.sync(cleaned).Changed(), true)
			f.eventually("it is removed", func() bool { return f.get(jobs, "once") == nil })
			f.settled(cleaned)
		}
	})
	for name, manifest := range map[string]string{
		"paused": deployment("paused: true", "image: web:1"), "at zero": deployment("replicas: 0", "image: web:1"), "suspended": withSpec("suspend: true", job("once:1")),
	} {
		t.Run("a workload that is "+name+" is healthy", func(t *testing.T) { waiting(t).sync(scripted("exit-code", "1", manifest)) })
	}
	for _, kind := range []string{"StatefulSet", "DaemonSet"} {
		t.Run("a "+kind+" does not wait for what OnDelete leaves to people", func(t *testing.T) {
			f, manifest := waiting(t), asKind(kind, "updateStrategy: {type: OnDelete}")
			f.sync(manifest)
			f.expectSummary(f.sync(strings.Replace(manifest, "web:1", "web:2", 1)), "1 updated")
		})
	}
	t.Run("only a claim that binds on first use may be unbound", func(t *testing.T) {
		f := waiting(t)
		class := func(mode string) string {
			return annotated("recreate", "true", "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: NS}, provisioner: example.com/disk, volumeBindingMode: "+mode+"}")
		}
		f.sync(class("WaitForFirstConsumer"), claim("NS"))
		f.options.HealthTimeout = time.Millisecond
		f.expectText(f.try(class("Immediate"), strings.Replace(claim("NS"), "name: data", "name: other", 1)).Err().Error(), "NS/other", "not Bound")
	})
	for _, limit := range []time.Duration{patience, time.Nanosecond} {
		t.Run(fmt.Sprint("a condition from before the change is not taken for the answer, in a wait of ", limit), func(t *testing.T) {
			f := waiting(t)
			f.options.HealthTimeout = 0
			f.sync(freeDefinition, widget)
			f.patch("operator", f.widgets(), "gear", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`, "status")
			f.options.HealthTimeout = limit
			// The operator objects only once the wait has begun.
			f.intercept = func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
				if request.URL.Query().Has("watch") {
					f.patch("operator", f.widgets(), "gear", `{"status":{"conditions":[{"type":"Stalled","status":"True","reason":"TooLarge"}]}}`, "status")
				}
				return next.RoundTrip(request)
			}
			f.expectText(applier.Describe(f.try(freeDefinition, strings.Replace(widget, "size: 3", "size: 9", 1)).Unhealthy), "TooLarge")
		})
	}
	t.Run("an APIService must be available, and does not prolong the wait for its broken pods", func(t *testing.T) {
		f := waiting(t)
		const api = `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.NS.example.com}, spec:
  {group: NS.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: NS, name: front}, insecureSkipTLSVerify: true}}`
		front, web := withSpec("selector: {app: web}", service(443)), deployment("", "image: web:1")
		defer f.sync(front)
		report := f.try(front, scripted("exit-code", "1", web), api)
		f.equal(len(report.Unhealthy) == 2 && report.Unhealthy[1].Final, true)
		f.expectText(report.Err().Error(), "CrashLoopBackOff", "APIService v1.NS.example.com (it is not Available")
		f.sync(front, web, api)
		f.options.Defer = func(a applier.Ailment) bool { return strings.Contains(a.Detail, "ServicePortError") }
		f.equal(len(f.sync(front, web, strings.Replace(api, "name: front", "name: front, port: 8443", 1)).Deferred), 1)
	})
	t.Run("a custom resource goes by its conditions, if it has any", func(t *testing.T) {
		f := waiting(t)
		f.sync(freeDefinition, widget)
		f.options.HealthTimeout = time.Millisecond
		for size, c := range []struct{ status, says string }{
			{`{"conditions":[{"type":"Ready","status":"False","reason":"NoLicence"}]}`, "not Ready: NoLicence"},
			{`{"conditions":[{"type":"Ready","status":"True","observedGeneration":1}]}`, "has not seen the change"},
			{`{"conditions":[{"type":"Available","status":"False"}]}`, "not Available"},
			{`{"observedGeneration":"hash","conditions":[{"type":"Degraded","status":"False"}]}`, ""},
		} {
			f.patch("operator", f.widgets(), "gear", `{"status":`+c.status+`}`, "status")
			said := applier.Describe(f.try(freeDefinition, strings.Replace(widget, "size: 3", "size: 1"+strings.Repeat("0", size), 1)).Unhealthy)
			f.expectText(said, c.says)
			f.equal(said == "", c.says == "")
		}
	})
}
