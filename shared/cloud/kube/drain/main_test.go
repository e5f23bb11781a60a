package drain_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/sandbox/controlplane/controlplanetest"
	"github.com/slipway-dev/slipway/sandbox/kubelet"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

var (
	plane = controlplanetest.Shared{Controllers: true}
	bare  controlplanetest.Shared
)

func TestMain(m *testing.M) {
	defer bare.Stop()
	plane.Main(m)
}

var sites atomic.Int32

// site is one test's namespace and nodes on a real API server.
type site struct {
	kubernetes.Interface
	t    *testing.T
	kube *drain.Kube
	name string
}

func siteOn(t *testing.T, config *rest.Config) *site {
	s := &site{t: t, Interface: kubernetes.NewForConfigOrDie(config), name: fmt.Sprint("site", sites.Add(1))}
	var err error
	s.kube, err = drain.NewKube(config)
	s.must(err)
	_, err = s.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}, metav1.CreateOptions{})
	s.must(err)
	return s
}

// newSite is on the server with controllers.
func newSite(t *testing.T) *site {
	t.Parallel()
	s := siteOn(t, plane.Config(t))
	s.eventually("there is a service account", func() bool {
		_, err := s.CoreV1().ServiceAccounts(s.name).Get(t.Context(), "default", metav1.GetOptions{})
		return err == nil
	})
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	eventually(s.t, what, holds)
}

func (s *site) join(suffix string) drain.Node {
	s.t.Helper()
	name := s.name + "-" + suffix
	s.must(plane.Kubelets(s.t).Join(s.t.Context(), kubelet.Machine{
		Name: name, InstanceID: "i-" + name, Zone: "eu-central-1a", Labels: map[string]string{"site": s.name, drain.StatusLabel: "ready"},
	}))
	s.eventually(name+" is Ready", func() bool { return nodeOf(s.t, s.kube, name).Ready })
	return nodeOf(s.t, s.kube, name)
}

func nodeOf(t *testing.T, cluster drain.Cluster, name string) drain.Node {
	t.Helper()
	nodes, err := cluster.Nodes(t.Context())
	i := slices.IndexFunc(nodes, func(node drain.Node) bool { return node.Name == name })
	if err != nil || i < 0 {
		t.Fatalf("there is no node %s; error %v", name, err)
	}
	return nodes[i]
}

func cordon(t *testing.T, cluster drain.Cluster, node drain.Node) drain.Node {
	t.Helper()
	now := time.Now().UTC().Truncate(time.Second)
	if err := cluster.SetMark(t.Context(), node, drain.Mark{Stage: drain.Draining, Started: now, Attempt: now}); err != nil {
		t.Fatal(err)
	}
	return nodeOf(t, cluster, node.Name)
}

func (s *site) template(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{NodeSelector: map[string]string{"site": s.name}, Containers: []corev1.Container{{Name: "main", Image: "app"}}},
	}
}

func selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// run starts a StatefulSet of one pod, and waits for it.
func (s *site) run(template corev1.PodTemplateSpec) drain.Pod {
	s.t.Helper()
	app := template.Labels["app"]
	_, err := s.AppsV1().StatefulSets(s.name).Create(s.t.Context(), &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: appsv1.StatefulSetSpec{Selector: selector(app), Template: template},
	}, metav1.CreateOptions{})
	s.must(err)
	return s.readyPod(app, "")
}

func (s *site) runDaemon(template corev1.PodTemplateSpec) drain.Pod {
	s.t.Helper()
	app := template.Labels["app"]
	_, err := s.AppsV1().DaemonSets(s.name).Create(s.t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: appsv1.DaemonSetSpec{Selector: selector(app), Template: template},
	}, metav1.CreateOptions{})
	s.must(err)
	return s.readyPod(app, "")
}

func (s *site) readyPod(app, notUID string) (found drain.Pod) {
	s.t.Helper()
	s.eventually("a pod of "+app+" is ready", func() bool {
		pods, err := s.kube.PodsIn(s.t.Context(), s.name)
		s.must(err)
		return slices.ContainsFunc(pods, func(pod drain.Pod) bool {
			found = pod
			return pod.Labels["app"] == app && pod.Ready && !pod.Terminating() && pod.UID != notUID
		})
	})
	return found
}

func (s *site) guard(name, app string, minAvailable int) {
	s.t.Helper()
	budgets := s.PolicyV1().PodDisruptionBudgets(s.name)
	_, err := budgets.Create(s.t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector(app), MinAvailable: new(intstr.FromInt(minAvailable))},
	}, metav1.CreateOptions{})
	s.must(err)
	s.eventually("budget "+name+" has a status", func() bool {
		budget, err := budgets.Get(s.t.Context(), name, metav1.GetOptions{})
		return err == nil && budget.Status.CurrentHealthy > 0
	})
}
