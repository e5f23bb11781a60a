package teardown

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/shared/base/progress"
)

// workloads is the shared API server with one node, for a test that does not run in parallel.
type workloads struct {
	kubernetes.Interface
	t *testing.T
}

func newWorkloads(t *testing.T, instance string) workloads {
	t.Helper()
	w := workloads{must(kubernetes.NewForConfig(plane.Config(t))), t}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: instance}, Spec: corev1.NodeSpec{ProviderID: "aws:///eu-central-1a/" + instance}}
	must(w.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{}))
	t.Cleanup(func() {
		if err := w.CoreV1().Nodes().Delete(context.Background(), instance, metav1.DeleteOptions{}); err != nil {
			t.Error(err)
		}
	})
	return w
}

func (w workloads) connect(context.Context) (kubernetes.Interface, error) { return w.Interface, nil }

func (w workloads) createService(name string, kind corev1.ServiceType, finalizers ...string) {
	must(w.CoreV1().Services("default").Create(w.t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Finalizers: finalizers},
		Spec:       corev1.ServiceSpec{Type: kind, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{}))
	w.t.Cleanup(func() {
		if err := w.CoreV1().Services("default").Delete(context.Background(), name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			w.t.Error(err)
		}
	})
}

func (w workloads) hasService(name string) bool {
	service, err := w.CoreV1().Services("default").Get(w.t.Context(), name, metav1.GetOptions{})
	return !apierrors.IsNotFound(err) && must(service, err).DeletionTimestamp == nil
}

func (w workloads) dropFinalizers(service string) {
	must(w.CoreV1().Services("default").Patch(w.t.Context(), service, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}))
}

// createDeployment makes two replicas, with a budget that allows no disruption.
func (w workloads) createDeployment(namespace, name string) {
	labels := map[string]string{"app.kubernetes.io/name": name}
	meta, selector := metav1.ObjectMeta{Name: name, Labels: labels}, &metav1.LabelSelector{MatchLabels: labels}
	must(w.AppsV1().Deployments(namespace).Create(w.t.Context(), &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)), Selector: selector,
		Template: corev1.PodTemplateSpec{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: name}}}},
	}}, metav1.CreateOptions{}))
	must(w.PolicyV1().PodDisruptionBudgets(namespace).Create(w.t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector, MaxUnavailable: new(intstr.FromInt32(0))},
	}, metav1.CreateOptions{}))
}

func (w workloads) replicas(namespace, name string) int32 {
	return *must(w.AppsV1().Deployments(namespace).Get(w.t.Context(), name, metav1.GetOptions{})).Spec.Replicas
}

func (w workloads) createPersistentVolume(id string, policy corev1.PersistentVolumeReclaimPolicy, inTree bool) {
	source := corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "ebs.csi.aws.com", VolumeHandle: id}}
	if inTree {
		source = corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "aws://eu-central-1a/" + id}}
	}
	must(w.CoreV1().PersistentVolumes().Create(w.t.Context(), &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: id}, Spec: corev1.PersistentVolumeSpec{
		PersistentVolumeSource: source, PersistentVolumeReclaimPolicy: policy,
		Capacity:    corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
	}}, metav1.CreateOptions{}))
}

func (a *account) releaseThrough(connect func(context.Context) (kubernetes.Interface, error)) string {
	var notes Release
	return must(a.finish(func(ctx context.Context) (progress.Result, error) { return a.Release(ctx, connect, &notes) }))
}

func (a *account) releaseWithDeadAPIServer() string {
	dead := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer dead.Close()
	return a.releaseThrough(func(context.Context) (kubernetes.Interface, error) {
		return kubernetes.NewForConfig(&rest.Config{Host: dead.URL})
	})
}

func (a *account) wantVolumes(want ...string) {
	a.t.Helper()
	var got []string
	for _, volume := range must(a.ec2.DescribeVolumes(a.t.Context(), &ec2.DescribeVolumesInput{})).Volumes {
		if len(volume.Attachments) == 0 {
			got = append(got, *volume.VolumeId)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		a.t.Error(diff)
	}
}

func TestOnlyOwnedVolumesThatNobodyAskedToRetainAreDeleted(t *testing.T) {
	a := newAccount(t)
	a.createMain()
	w := newWorkloads(t, a.launch(a.owned))
	deleted, unclaimed := a.createVolume(a.owned), a.createVolume(a.owned)
	retained, retainedInTree := a.createVolume(a.owned), a.createVolume(a.owned)
	shared, both, theirs := a.createVolume(a.cluster.IDTag()+"=shared"), a.createVolume(a.owned, a.theirs), a.createVolume(a.theirs)
	for _, id := range []string{deleted, shared, both, theirs} {
		w.createPersistentVolume(id, corev1.PersistentVolumeReclaimDelete, false)
	}
	w.createPersistentVolume(retained, corev1.PersistentVolumeReclaimRetain, false)
	w.createPersistentVolume(retainedInTree, corev1.PersistentVolumeReclaimRetain, true)
	a.releaseThrough(w.connect)

	// The next attempt has neither the first one's notes nor an API server.
	late := a.createVolume(a.owned)
	wantText(t, a.releaseWithDeadAPIServer(), "went on without the API server")

	wantText(t, must(a.remove(false)), "3 volumes (--remove-volumes was not given)")
	a.wantVolumes(deleted, unclaimed, retained, retainedInTree, shared, both, theirs, late)

	wantText(t, must(a.remove(true)), "2 volumes (reclaim policy Retain)", retained, "1 volume (reclaim policy unknown): "+late, "2 volumes (shared)")
	a.wantVolumes(retained, retainedInTree, shared, both, theirs, late)
}

func TestLoadBalancersGoWhileTheirControllersRunAndNoBudgetDelaysTheRest(t *testing.T) {
	a := newAccount(t)
	a.createMain()
	w := newWorkloads(t, a.launch(a.owned))
	w.createDeployment("kube-system", "dns")
	w.createDeployment("default", "karpenter")
	w.createDeployment("default", "shop")
	w.createService("shop", corev1.ServiceTypeLoadBalancer, "service.kubernetes.io/load-balancer-cleanup")
	w.createService("internal", corev1.ServiceTypeClusterIP)
	a.createBalancer("a1b2", a.owned)

	var notes Release
	stillWaits := func(reason string) {
		t.Helper()
		result := must(a.Release(t.Context(), w.connect, &notes))
		wantText(t, result.Reason, reason)
		if result.Done || w.replicas("kube-system", "dns") != 2 {
			t.Fatal("the controllers were stopped before they had removed the load balancer")
		}
		notes.Noted = time.Now().Add(time.Hour) // However slow the machine, no limit is reached.
	}
	stillWaits("Service default/shop, load balancer a1b2")
	if w.hasService("shop") || !w.hasService("internal") {
		t.Error("exactly the Service with a load balancer should be going")
	}
	w.dropFinalizers("shop")
	stillWaits("to remove load balancer a1b2")

	must(a.elb.DeleteLoadBalancer(t.Context(), &elb.DeleteLoadBalancerInput{LoadBalancerName: new("a1b2")}))
	if result := must(a.Release(t.Context(), w.connect, &notes)); !result.Done {
		t.Fatal(result.Reason)
	}
	if got := []int32{w.replicas("kube-system", "dns"), w.replicas("default", "karpenter"), w.replicas("default", "shop")}; !slices.Equal(got, []int32{0, 0, 2}) {
		t.Errorf("replicas: %v", got)
	}
}

func TestADeadControllerDelaysTheTeardownOnlyForAWhile(t *testing.T) {
	a := newAccount(t)
	a.createMain()
	w := newWorkloads(t, a.launch(a.owned))
	w.createService("stuck", corev1.ServiceTypeLoadBalancer, "service.k8s.aws/resources")
	defer w.dropFinalizers("stuck")
	result := must(a.Release(t.Context(), w.connect, &Release{Noted: time.Now().Add(-finalizerLimit)}))
	if wantText(t, result.Reason, "had not removed Service default/stuck"); !result.Done {
		t.Error("it still waits")
	}
}

func TestAnAddressThatLeadsToAnotherClusterIsLeftAlone(t *testing.T) {
	a := newAccount(t)
	a.createMain()
	a.launch(a.owned)
	w := newWorkloads(t, a.launch(a.theirs))
	w.createDeployment("kube-system", "successor")
	w.createService("successor", corev1.ServiceTypeLoadBalancer)
	wantText(t, a.releaseThrough(w.connect), "left the API server alone")
	if !w.hasService("successor") || w.replicas("kube-system", "successor") != 2 {
		t.Error("the other cluster was changed")
	}
}
