// Package health says whether a Kubernetes object works, and if not, why. It makes no call.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// Verdict is how an object fares. The zero value is healthy.
type Verdict struct {
	// Trouble is empty for a healthy object.
	Trouble string
	// Hopeless says that only a change to the object can help. Stuck says that its pods keep failing, perhaps for want of something else.
	Hopeless, Stuck bool
	// Unplaced says that one of its pods fits no node.
	Unplaced bool
	// Secondary says that it only waits for the pods of some other object.
	Secondary bool
	// Updated counts the pods that have its present template.
	Updated int
}

type object struct{ *unstructured.Unstructured }

func (o object) number(path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(o.Object, path...)
	return value
}

func (o object) text(path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

func (o object) flag(path ...string) bool {
	value, _, _ := unstructured.NestedBool(o.Object, path...)
	return value
}

// condition has no fields if the object has none of that type.
func (o object) condition(kind string) object {
	found, _, _ := unstructured.NestedFieldNoCopy(o.Object, "status", "conditions")
	conditions, _ := found.([]any)
	for _, condition := range conditions {
		if fields, _ := condition.(map[string]any); fields["type"] == kind {
			return object{&unstructured.Unstructured{Object: fields}}
		}
	}
	return object{&unstructured.Unstructured{}}
}

func (o object) holds() bool { return o.text("status") == string(metav1.ConditionTrue) }

func (o object) cause() string {
	return strings.Trim(o.text("reason")+": "+o.text("message"), ": ")
}

func (o object) unobserved() bool {
	return o.number("status", "observedGeneration") < o.GetGeneration()
}

const unobserved = "its controller has not seen the change yet"

var judges = map[schema.GroupKind]func(o object, changed time.Time) Verdict{
	{Group: "apps", Kind: "Deployment"}:                               deployment,
	{Group: "apps", Kind: "StatefulSet"}:                              statefulSet,
	{Group: "apps", Kind: "DaemonSet"}:                                daemonSet,
	{Group: "apps", Kind: "ReplicaSet"}:                               replicaSet,
	{Kind: "ReplicationController"}:                                   replicaSet,
	{Group: "batch", Kind: "Job"}:                                     job,
	{Kind: "Pod"}:                                                     pod,
	{Kind: "PersistentVolumeClaim"}:                                   byKstatus,
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: byKstatus,
	{Group: "apiregistration.k8s.io", Kind: "APIService"}:             apiService,
}

// Judges reports whether a kind of Kubernetes' own can be unhealthy. Objects of the others work as soon as they exist.
func Judges(kind schema.GroupKind) bool { return judges[kind] != nil }

// Of judges an object that was last applied at the given time, by its own status. Explain adds what its pods tell.
func Of(whole *unstructured.Unstructured, changed time.Time) Verdict {
	o := object{whole}
	if o.flag("spec", "paused") || o.flag("spec", "suspend") {
		return Verdict{}
	}
	if judge := judges[o.GroupVersionKind().GroupKind()]; judge != nil {
		return judge(o, changed)
	}
	return custom(o)
}

// Finished reports whether a Job or a Pod has run to its end, well or not.
func Finished(whole *unstructured.Unstructured) bool {
	o := object{whole}
	switch o.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Group: "batch", Kind: "Job"}:
		return o.condition("Complete").holds() || o.condition("Failed").holds()
	case schema.GroupKind{Kind: "Pod"}:
		return slices.Contains([]string{"Succeeded", "Failed"}, o.text("status", "phase"))
	default:
		return false
	}
}

func byKstatus(o object, _ time.Time) Verdict {
	result, err := status.Compute(o.Unstructured)
	switch {
	case err != nil:
		return Verdict{Trouble: "its status cannot be read"}
	case result.Status == status.CurrentStatus:
		return Verdict{}
	default:
		return Verdict{Trouble: result.Message}
	}
}

func ready(has, wants int64) Verdict {
	if has >= wants {
		return Verdict{}
	}
	return Verdict{Trouble: fmt.Sprintf("%d of %d pods are ready", has, wants)}
}

func replicaSet(o object, _ time.Time) Verdict {
	switch refused, wants := o.condition("ReplicaFailure"), o.number("spec", "replicas"); {
	case wants == 0:
		return Verdict{}
	case o.unobserved():
		return Verdict{Trouble: unobserved}
	case refused.holds():
		return Verdict{Trouble: refused.cause()}
	default:
		return ready(o.number("status", "readyReplicas"), wants)
	}
}

func deployment(o object, changed time.Time) Verdict {
	verdict := replicaSet(o, changed)
	if o.number("spec", "replicas") == 0 || o.unobserved() {
		return verdict
	}
	verdict.Trouble, verdict.Updated = cmp.Or(verdict.Trouble, byKstatus(o, changed).Trouble), int(o.number("status", "updatedReplicas"))
	progress := o.condition("Progressing")
	at, _ := time.Parse(time.RFC3339, progress.text("lastUpdateTime"))
	verdict.Stuck = progress.text("reason") == "ProgressDeadlineExceeded" && at.After(changed)
	return verdict
}

func statefulSet(o object, changed time.Time) Verdict {
	verdict := replicaSet(o, changed)
	if o.number("spec", "replicas") > 0 && o.text("spec", "updateStrategy", "type") != "OnDelete" {
		verdict.Trouble, verdict.Updated = cmp.Or(verdict.Trouble, byKstatus(o, changed).Trouble), int(o.number("status", "updatedReplicas"))
	}
	return verdict
}

func daemonSet(o object, _ time.Time) Verdict {
	wants, updated := o.number("status", "desiredNumberScheduled"), o.number("status", "updatedNumberScheduled")
	verdict := ready(o.number("status", "numberAvailable"), wants)
	switch verdict.Updated = int(updated); {
	case o.unobserved():
		return Verdict{Trouble: unobserved}
	case updated < wants && o.text("spec", "updateStrategy", "type") != "OnDelete":
		verdict.Trouble = fmt.Sprintf("%d of %d pods are updated", updated, wants)
	}
	return verdict
}

func job(o object, _ time.Time) Verdict {
	switch failed := o.condition("Failed"); {
	case o.condition("Complete").holds():
		return Verdict{}
	case failed.holds():
		return Verdict{Trouble: "it has failed: " + failed.cause(), Hopeless: true}
	default:
		return Verdict{Trouble: "it has not finished", Updated: int(o.number("status", "succeeded"))}
	}
}

func pod(o object, _ time.Time) Verdict {
	switch phase := o.text("status", "phase"); {
	case phase == "Succeeded" || o.condition("Ready").holds():
		return Verdict{}
	case phase == "Failed":
		return Verdict{Trouble: "it has failed", Hopeless: true}
	default:
		return Verdict{Trouble: "it is not ready"}
	}
}

// apiService matters beyond its own API: while one is unavailable, no namespace can be deleted.
func apiService(o object, _ time.Time) Verdict {
	available := o.condition("Available")
	if available.Object == nil {
		return Verdict{Trouble: unobserved}
	}
	verdict := custom(o)
	verdict.Secondary = slices.Contains([]string{"EndpointsNotFound", "MissingEndpoints"}, available.text("reason"))
	return verdict
}

// Undated reports whether a custom resource or an APIService has conditions that do not say which generation they are about.
// Just after a change, they may still be about the last.
func Undated(whole *unstructured.Unstructured) bool {
	o := object{whole}
	summary := o.summary()
	return summary.Object != nil && summary.number("observedGeneration") == 0 && o.number("status", "observedGeneration") == 0
}

func (o object) summary() object {
	if ready := o.condition("Ready"); ready.Object != nil {
		return ready
	}
	return o.condition("Available")
}

// custom goes by the conventions that operators share. A resource that follows none is healthy.
func custom(o object) Verdict {
	behind := func(part object, path ...string) bool {
		seen, says, _ := unstructured.NestedInt64(part.Object, path...)
		return says && seen < o.GetGeneration()
	}
	summary := o.summary()
	switch stalled, busy := o.condition("Stalled"), o.condition("Reconciling"); {
	case behind(o, "status", "observedGeneration") || behind(summary, "observedGeneration"):
		return Verdict{Trouble: unobserved}
	case stalled.holds():
		return Verdict{Trouble: "it is Stalled: " + stalled.cause(), Hopeless: true}
	case summary.Object != nil && !summary.holds():
		return Verdict{Trouble: strings.TrimSuffix("it is not "+summary.text("type")+": "+summary.cause(), ": ")}
	case busy.holds():
		return Verdict{Trouble: strings.TrimSuffix("it is Reconciling: "+busy.cause(), ": ")}
	default:
		return Verdict{}
	}
}
