package health

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func controlledBy(owner types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{UID: owner, Controller: new(true)}}
}

// waitingPod was made after the change, and belongs to the object web.
func waitingPod(reason, message string, age time.Duration, restarts int32) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web-0", CreationTimestamp: metav1.NewTime(changed), OwnerReferences: controlledBy("web")},
		Status: corev1.PodStatus{StartTime: new(metav1.NewTime(time.Now().Add(-age))), ContainerStatuses: []corev1.ContainerStatus{{
			Name: "main", RestartCount: restarts, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}},
		}}},
	}
}

func TestWhyAContainerWaitsDecidesWhetherToWaitForIt(t *testing.T) {
	const (
		missing = `rpc error: code = NotFound desc = failed to pull and unpack image "r.example.com/web:9": failed to resolve reference "r.example.com/web:9": r.example.com/web:9: not found`
		denied  = `failed to resolve reference "r.example.com/web:9": unexpected status from HEAD request: 403 Forbidden`
		backOff = `Back-off pulling image "r.example.com/web:9"`
	)
	for name, c := range map[string]struct {
		reason, message string
		age             time.Duration
		restarts        int32
		hopeless, stuck bool
	}{
		"a name that is none":            {reason: "InvalidImageName", hopeless: true},
		"an image that is never pulled":  {reason: "ErrImageNeverPull", hopeless: true},
		"a tag that does not exist":      {reason: "ErrImagePull", message: missing, hopeless: true},
		"the same, between two tries":    {reason: "ImagePullBackOff", message: backOff + ": ErrImagePull: " + missing, hopeless: true},
		"the same, in CRI-O's words":     {reason: "ErrImagePull", message: "reading manifest 9 in r.example.com/web: manifest unknown", hopeless: true},
		"a denial, which may pass":       {reason: "ErrImagePull", message: denied},
		"a registry that is not found":   {reason: "ErrImagePull", message: "dial tcp: lookup r.example.com: no such host"},
		"a first back-off":               {reason: "ImagePullBackOff", message: backOff},
		"a lasting back-off":             {reason: "ImagePullBackOff", message: backOff, age: stuckAfter, stuck: true},
		"a first crash":                  {reason: "CrashLoopBackOff", restarts: 1},
		"a third crash":                  {reason: "CrashLoopBackOff", restarts: 3, stuck: true},
		"lasting crashes":                {reason: "CrashLoopBackOff", restarts: 2, age: stuckAfter, stuck: true},
		"a Secret that others may bring": {reason: "CreateContainerConfigError", message: `secret "keys" not found`, age: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			pod := waitingPod(c.reason, c.message, c.age, c.restarts)
			want := Verdict{Trouble: strings.TrimSuffix("; pod web-0 has container main in "+c.reason+": "+c.message, ": "), Hopeless: c.hopeless, Stuck: c.stuck}
			set := objectOf(t, "StatefulSet", "", "")
			expect(t, Verdict{}.Explain(set, changed, []corev1.Pod{pod}, nil), want)

			pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = pod.Status.ContainerStatuses, waitingPod("PodInitializing", "", 0, 0).Status.ContainerStatuses
			expect(t, Verdict{}.Explain(set, changed, []corev1.Pod{pod}, nil), want)
		})
	}
}

func TestOnlyAPodOfTheChangeMakesAFailureCertain(t *testing.T) {
	const says = "; pod web-0 has container main in CrashLoopBackOff"
	sets := []metav1.PartialObjectMetadata{
		{ObjectMeta: metav1.ObjectMeta{UID: "old", OwnerReferences: controlledBy("web"), Annotations: map[string]string{revisionAnnotation: "1"}}},
		{ObjectMeta: metav1.ObjectMeta{UID: "new", OwnerReferences: controlledBy("web"), Annotations: map[string]string{revisionAnnotation: "2"}}},
	}
	for name, c := range map[string]struct {
		kind   string
		change func(*corev1.Pod)
		want   Verdict
	}{
		"of the new ReplicaSet":  {"Deployment", func(p *corev1.Pod) { p.OwnerReferences = controlledBy("new") }, Verdict{Trouble: says, Stuck: true}},
		"of the old one":         {"Deployment", func(p *corev1.Pod) { p.OwnerReferences = controlledBy("old") }, Verdict{Trouble: says}},
		"of someone else's":      {"Deployment", func(p *corev1.Pod) { p.OwnerReferences = controlledBy("other") }, Verdict{}},
		"of another revision":    {"StatefulSet", func(p *corev1.Pod) { p.Labels = map[string]string{appsv1.StatefulSetRevisionLabel: "old"} }, Verdict{Trouble: says}},
		"of another generation":  {"DaemonSet", func(p *corev1.Pod) { p.Labels = map[string]string{"pod-template-generation": "1"} }, Verdict{Trouble: says}},
		"from before the change": {"StatefulSet", func(p *corev1.Pod) { p.CreationTimestamp.Time = changed.Add(-time.Second) }, Verdict{Trouble: says}},
		"on its way out":         {"StatefulSet", func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, Verdict{}},
		"that a Job tries again": {"Job", func(*corev1.Pod) {}, Verdict{Trouble: says}},
		"that fits no node": {"StatefulSet", func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "no room"}}
		}, Verdict{Trouble: "; pod web-0 is Unschedulable: no room", Unplaced: true}},
	} {
		t.Run(name, func(t *testing.T) {
			owner, pod := objectOf(t, c.kind, "", ""), waitingPod("CrashLoopBackOff", "", 0, stuckRestarts)
			owner.SetAnnotations(map[string]string{revisionAnnotation: "2"})
			c.change(&pod)
			expect(t, Verdict{}.Explain(owner, changed, []corev1.Pod{pod}, sets), c.want)
		})
	}
}

func TestThePodThatTellsMostIsNamed(t *testing.T) {
	pods := []corev1.Pod{waitingPod("ContainerCreating", "", 0, 0), waitingPod("InvalidImageName", "", 0, 0), waitingPod("CrashLoopBackOff", "", 0, 1)}
	pods[1].Name = "web-1"
	got := Verdict{Trouble: "0 of 3 pods are ready"}.Explain(objectOf(t, "StatefulSet", "", ""), changed, pods, nil)
	expect(t, got.Trouble, "0 of 3 pods are ready; pod web-1 has container main in InvalidImageName")
}
