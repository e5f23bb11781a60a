package jobs_test

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/sandbox/controlplane/controlplanetest"
	"github.com/slipway-dev/slipway/sandbox/kubelet"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/kube/jobs"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/keyring"
	"github.com/slipway-dev/slipway/shared/model/service"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

var (
	plane    = controlplanetest.Shared{Controllers: true}
	clusters atomic.Int64
)

func TestMain(m *testing.M) { plane.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site has two pools of one node. The tests share a control plane, and keep apart by their pools' names.
type site struct {
	jobs.Task
	t       *testing.T
	a, b    string
	journal jobs.Journal
}

func newSite(t *testing.T) *site {
	t.Parallel()
	id := fmt.Sprint("c", clusters.Add(1))
	s := &site{t: t, a: id + "-a", b: id + "-b"}
	s.Kube, s.Cluster = kubernetes.NewForConfigOrDie(plane.Config(t)), &cluster.Cluster{ID: id, NodePools: []cluster.NodePool{{Name: s.a}, {Name: s.b}}}
	s.JoinTimeouts = map[string]time.Duration{s.a: time.Hour, s.b: time.Hour}
	s.join(s.a, s.a)
	s.join(s.b, s.b)
	s.nextRun()
	return s
}

func (s *site) join(pool, name string) {
	machine := kubelet.Machine{Name: name, InstanceID: "i-" + name, Zone: "eu-central-1a", Labels: map[string]string{"node.kubernetes.io/node-pool": pool}}
	must(0, plane.Kubelets(s.t).Join(s.t.Context(), machine))
}

func (s *site) nextRun() {
	s.Run += "+"
	s.journal = jobs.Journal{Deployed: maps.Clone(s.journal.Deployed)}
}

const (
	slow    = `"` + kubelet.StartAfter + `": "1h"`
	brief   = `"` + kubelet.StartAfter + `": "3s"`
	failing = `"` + kubelet.ExitCode + `": "2"`
)

// job is a service for a pool, or a global one.
func job(pool, name, podAnnotations string, container ...string) *service.Service {
	text := fmt.Sprintf(`{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"namespace": "default"}, "spec": {"backoffLimit": 0, "template": {
		"metadata": {"annotations": {%s}}, "spec": {"containers": [{%s}]}}}}`,
		podAnnotations, strings.Join(append(container, `"name": "main", "image": "busybox"`), ","))
	return must(service.Parse(name, pool, []byte(text), keyring.Declarations{}))
}

func (s *site) list(ofA []*service.Service, ofB ...*service.Service) {
	s.Lists = []service.List{{Pool: s.a, Services: ofA}, {Pool: s.b, Services: ofB}}
}

func (s *site) only(one *service.Service) { s.list([]*service.Service{one}) }

func (s *site) look() jobs.Report { return must(s.Advance(s.t.Context(), &s.journal)) }

// finish looks until the run is over, and checks the reason of each pool.
func (s *site) finish(a, b string, between ...func()) {
	s.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		report := s.look()
		if result, err := report.Result(); result.Done || err != nil || time.Now().After(deadline) {
			if report.Pools[s.a].Reason != a || report.Pools[s.b].Reason != b {
				s.t.Fatalf("the pools are %+v, want %s and %s", report.Pools, a, b)
			}
			return
		}
		for _, do := range between {
			do()
		}
	}
}

func (s *site) jobs() []batchv1.Job {
	return must(s.Kube.BatchV1().Jobs("default").List(s.t.Context(), metav1.ListOptions{LabelSelector: "slipway.dev/pool=" + s.a})).Items
}

func (s *site) expectJobs(count int) {
	s.t.Helper()
	if got := len(s.jobs()); got != count {
		s.t.Fatalf("there are %d Jobs, want %d", got, count)
	}
}

func (s *site) expectCause(want string) {
	s.t.Helper()
	due, _, err := s.Preview(s.t.Context(), s.journal.Deployed)
	got := ""
	if len(must(due, err)) > 0 {
		got = "service " + due[0].Service.Key() + " must run, as " + due[0].Cause
	}
	if !strings.Contains(got, want) || (got == "") != (want == "") {
		s.t.Fatalf("the preview says %q, want %q", got, want)
	}
}

func TestNoKillStartsASecondJob(t *testing.T) {
	s := newSite(t)
	s.only(job(s.a, "tune", brief))
	forget := func() { s.journal = jobs.Journal{} }
	s.look()
	t.Log("as if it had died between the Job and its files")
	name := s.jobs()[0].Name
	must(0, s.Kube.CoreV1().ConfigMaps("default").Delete(t.Context(), name, metav1.DeleteOptions{}))
	forget()
	s.finish("Done", "Done", forget, s.nextRun)
	forget()
	s.nextRun()
	s.finish("Done", "Done")
	s.expectJobs(1)
	must(s.Kube.CoreV1().ConfigMaps("default").Get(t.Context(), name, metav1.GetOptions{}))
}

func TestANodeThatJoinsMeanwhileWaitsForTheNextRun(t *testing.T) {
	s := newSite(t)
	s.only(job(s.a, "tune", brief))
	s.look()
	s.join(s.a, s.a+"-late")
	s.finish("Done", "Done")
	s.expectJobs(1)
	s.expectCause("nodes have changed")
}

func TestOnlyAChangeRerunsAServiceAndThreeJobsStay(t *testing.T) {
	s := newSite(t)
	reads := `"envFrom": [{"configMapRef": {"name": "` + s.a + `"}}]`
	s.only(job(s.a, "tune", "", reads))
	s.finish("MissingReference", "Done")
	configMaps, settings := s.Kube.CoreV1().ConfigMaps("default"), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.a}}
	for _, step := range []struct {
		change func()
		cause  string
		jobs   int
	}{
		{func() { must(configMaps.Create(t.Context(), settings, metav1.CreateOptions{})) }, "not run yet", 1},
		{func() {
			s.Version, s.Cluster.NodePools[0].MaxSize, s.Cluster.NodePools[0].ConfigItems = "next", 9, map[string]string{"slipway_services": "tune"}
		}, "", 1},
		{func() {
			settings.Data = map[string]string{"a": "b"}
			must(configMaps.Update(t.Context(), settings, metav1.UpdateOptions{}))
		}, "ConfigMap or Secret", 2},
		{func() { s.Cluster.NodePools[0].ConfigItems["disk"] = "large" }, "pool's configuration", 3},
		{func() { s.only(job(s.a, "tune", "", reads, `"args": ["-v"]`)) }, "its Job has changed", 3},
		{func() { s.only(job(s.a, "other", "")) }, "not run yet", 1},
	} {
		step.change()
		s.nextRun()
		s.expectCause(step.cause)
		s.finish("Done", "Done")
		s.expectJobs(step.jobs)
		s.expectCause("")
	}
	if deployed := s.journal.Deployed; len(deployed) != 1 || deployed[s.a+"/other"].Version != "next" {
		t.Errorf("the record is %+v", deployed)
	}
}

func TestAFailedPoolDoesNotHoldUpAGlobalService(t *testing.T) {
	s := newSite(t)
	global := job("", "announce", "")
	s.list([]*service.Service{job(s.a, "first", failing), global, job(s.a, "never", "")}, global, job(s.b, "last", ""))
	if waits := s.look().Pools[s.b].Message; !strings.Contains(waits, "waits for the earlier services of pool "+s.a) {
		t.Errorf("the other pool says %q", waits)
	}
	s.finish("BackoffLimitExceeded", "Done")
	s.finish("BackoffLimitExceeded", "Done")
	s.expectJobs(1)
	s.nextRun()
	s.expectCause("its last Job did not succeed")
}

func TestAFixReplacesAJobThatNeverBegan(t *testing.T) {
	s := newSite(t)
	s.only(job(s.a, "tune", slow))
	s.look()
	s.nextRun()
	s.only(job(s.a, "tune", ""))
	s.finish("Done", "Done", func() {
		if len(s.jobs()) > 1 {
			t.Error("two Jobs of one service exist at once")
		}
	})
}

func TestARunThatTakesOverStartsNoServiceBesideAnEarlierJob(t *testing.T) {
	s := newSite(t)
	s.only(job(s.a, "second", slow))
	s.look()
	s.nextRun()
	s.list([]*service.Service{job(s.a, "first", ""), job(s.a, "second", "")})
	if waits := s.look().Pools[s.a].Message; !strings.Contains(waits, "service first waits for Job default/second-") {
		t.Errorf("the pool says %q", waits)
	}
	s.finish("Done", "Done")
	s.expectJobs(2)
}

func TestAPoolWithoutNodesHasNoCertificatesToRenew(t *testing.T) {
	s := newSite(t)
	empty := job(s.a+"-empty", "tune", "")
	s.only(empty)
	s.journal.Deployed = map[string]state.Service{empty.Key(): {RenewAt: time.Now()}}
	if s.finish("Done", "Done"); !s.journal.Deployed[empty.Key()].RenewAt.IsZero() {
		t.Error("runs stay due for it")
	}
}

func TestAJobThatIsDeletedOrRefusedFailsItsPool(t *testing.T) {
	s := newSite(t)
	s.list([]*service.Service{job(s.a, "tune", slow)}, job(s.b, "tune", "", `"imagePullPolicy": "Sometimes"`))
	s.look()
	must(0, s.Kube.BatchV1().Jobs("default").Delete(t.Context(), s.jobs()[0].Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
	s.finish("JobDeleted", "JobRefused")
	s.expectJobs(0)
}

func TestAServiceWaitsForItsOwnPoolOnly(t *testing.T) {
	s := newSite(t)
	must(0, plane.Kubelets(t).SetReady(t.Context(), s.a, false))
	s.list([]*service.Service{job(s.a, "tune", "")}, job(s.b, "tune", ""))
	if waits := s.look().Pools[s.a].Message; !strings.Contains(waits, s.a+" to be Ready") {
		t.Errorf("the pool says %q", waits)
	}
	s.JoinTimeouts[s.a] = 0
	s.finish("NodesNotReady", "Done")
	s.expectJobs(0)
}

func TestAPartialRunHappensOnceAndDeploysNothing(t *testing.T) {
	s := newSite(t)
	s.list([]*service.Service{job(s.a, "tune", "")}, job(s.b, "tune", failing))
	s.Asked, s.Request = workflow.ServiceOptions{Pools: []string{s.a}, Tags: []string{"disk"}}, 7
	for range 2 {
		s.nextRun()
		s.finish("Done", "")
		s.expectJobs(1)
	}
	s.Asked = workflow.ServiceOptions{Pools: []string{s.a}}
	s.expectCause("not run yet")
	s.nextRun()
	s.Asked.Nodes = []string{"typo"}
	s.Request++
	s.finish("UnknownNode", "")
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func TestAJobWhoseCreationTimedOutAndWasRepeatedIsAwaited(t *testing.T) {
	s := newSite(t)
	s.only(job(s.a, "tune", brief))
	config := *plane.Config(t)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTrip(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil && response.StatusCode == http.StatusCreated && path.Base(request.URL.Path) == "jobs" {
				response.StatusCode = http.StatusGatewayTimeout
				response.Header.Set("Retry-After", "0")
			}
			return response, err
		})
	})
	s.Kube = kubernetes.NewForConfigOrDie(&config)
	if report, err := s.Advance(t.Context(), &s.journal); !fault.IsTransient(err) {
		t.Fatalf("got %+v, %v", report, err)
	}
	s.finish("Done", "Done")
	s.expectJobs(1)
}
