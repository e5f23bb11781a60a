package applier

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/health"
)

const (
	// firstWord is how long the operator of a new or changed custom resource gets to say that it is not ready.
	firstWord = 3 * time.Second
	// podPause is the time between two looks at the pods of workloads that are not healthy.
	podPause = 2 * time.Second
	// mostExplained bounds the namespaces whose pods are listed.
	mostExplained = 8
)

// awaitHealth waits for the items that this edition has changed, and reports the others that are not healthy.
func (p *pass) awaitHealth(ctx context.Context, items []*item) {
	if p.options.HealthTimeout == 0 || p.report.DryRun {
		return
	}
	due := func(it *item) bool { return p.inventory.records[it.ID].Unproven == p.edition }
	// A definition is large, and does not fall ill by itself.
	items = filter(items, func(it *item) bool {
		return it.mayAil() && it.outcome != Skipped && (due(it) || it.groupKind() != definitionKind)
	})
	watched := p.client.observeWhole(ctx, filter(items, func(it *item) bool { return it.whole == nil || due(it) }))
	for _, it := range items {
		if it.whole != nil && !due(it) {
			watched.seen[it.ID] = observation[unstructured.Unstructured]{value: it.whole}
		}
	}
	defer func() { watched.stop() }()
	earlier := p.examine(ctx, watched, filter(items, func(it *item) bool { return !due(it) }), false)
	p.report.AlreadyUnhealthy = append(p.report.AlreadyUnhealthy, p.explainAll(ctx, watched, earlier)...)

	items = filter(items, due)
	deadline, explained := time.Now().Add(p.options.HealthTimeout), time.Now().Add(-podPause*3/4)
	for _, it := range items {
		// However short the wait, silence must not pass for health sooner.
		if live, heard := watched.seen[it.ID].value, it.appliedAt.Add(firstWord); live != nil && heard.After(deadline) && p.awaitsFirstWord(it, live) {
			deadline = heard
		}
	}
	for {
		over := p.outOfTime(ctx) || !time.Now().Before(deadline)
		ailments := p.examine(ctx, watched, items, !over)
		items = p.keepAiling(items, ailments)
		settled := len(ailments) == 0 || slices.ContainsFunc(ailments, func(a Ailment) bool { return a.Hopeless })
		if !over && !settled && time.Since(explained) < podPause {
			watched.await(ctx, items, min(time.Until(deadline), podPause-time.Since(explained)))
			continue
		}
		ailments, explained = p.explainAll(ctx, watched, ailments), time.Now()
		if p.conclude(ailments, over) {
			return
		}
		for _, ailment := range ailments {
			p.dropDeadWebhooks(ctx, ailment.Detail)
		}
		p.say("waiting for %s to become healthy, such as %s: %s", progress.Count(len(ailments), "object"), ailments[0].ID, ailments[0].Detail)
	}
}

// keepAiling notes in the inventory that the other items have worked.
func (p *pass) keepAiling(items []*item, ailments []Ailment) []*item {
	ailing := map[ID]bool{}
	for _, ailment := range ailments {
		ailing[ailment.ID] = true
	}
	return filter(items, func(it *item) bool {
		if !ailing[it.ID] {
			p.inventory.amend(it.ID, func(entry *record) { entry.Unproven = "" })
		}
		return ailing[it.ID]
	})
}

// conclude reports whether the wait is over, and then puts the ailments in the report.
func (p *pass) conclude(ailments []Ailment, over bool) bool {
	// Pods that keep failing may only be waiting for another of the objects.
	anyStuck := slices.ContainsFunc(ailments, func(a Ailment) bool { return a.Stuck })
	allStuck := !slices.ContainsFunc(ailments, func(a Ailment) bool { return !a.Stuck && (!a.Secondary || !anyStuck) })
	for i := range ailments {
		if ailments[i].Final = ailments[i].Hopeless || allStuck; ailments[i].Hopeless {
			p.inventory.amend(ailments[i].ID, func(entry *record) { entry.Ran = "" }) // A Job that failed is not done.
		}
	}
	slices.SortStableFunc(ailments, func(a, b Ailment) int { return severity(b) - severity(a) })
	switch hopeless := len(ailments) > 0 && ailments[0].Hopeless; {
	case !hopeless && p.options.Defer != nil && slices.ContainsFunc(ailments, p.options.Defer):
		p.report.Deferred = append(p.report.Deferred, ailments...)
	case hopeless || allStuck || over:
		p.report.Unhealthy = ailments
	default:
		return false
	}
	return true
}

func severity(a Ailment) int {
	return slices.Index([]bool{!a.Hopeless && !a.Stuck && !a.Unplaced, !a.Hopeless, true}, true)
}

// examine judges the items by their own status. While it is patient, one that has just been applied is given time to report.
func (p *pass) examine(ctx context.Context, watched *watched, items []*item, patient bool) (ailments []Ailment) {
	for _, it := range items {
		var verdict health.Verdict
		switch seen := watched.seen[it.ID]; {
		case seen.err != nil:
			verdict.Trouble = seen.err.Error()
		case seen.value == nil && p.inventory.records[it.ID].Ran != "":
			verdict = p.lastWordOn(ctx, it)
		case seen.value == nil:
			verdict.Trouble = "it has disappeared"
		case it.groupKind() == claimKind && p.bindsOnFirstUse(ctx, seen.value):
		case patient && time.Since(it.appliedAt) < firstWord && p.awaitsFirstWord(it, seen.value):
			verdict.Trouble = "it has no status for this change yet"
		default:
			verdict = health.Of(seen.value, appliedAt(seen.value))
			if phase, _, _ := unstructured.NestedString(seen.value.Object, "status", "phase"); p.options.ToCompletion && it.Kind == "Pod" && phase != string(corev1.PodSucceeded) {
				verdict.Trouble = cmp.Or(verdict.Trouble, "it is still running")
			}
		}
		if verdict.Trouble != "" {
			ailments = append(ailments, Ailment{ID: it.ID, Verdict: verdict})
		}
	}
	return ailments
}

// awaitsFirstWord is for the kinds whose status need not say whether it is about the present spec.
func (p *pass) awaitsFirstWord(it *item, object *unstructured.Unstructured) bool {
	if it.traits().stage < stageCustom {
		return false
	}
	return p.catalog.reporting[it.resource] && object.Object["status"] == nil || it.outcome == Updated && health.Undated(object)
}

// appliedAt is by the server's clock.
func appliedAt(object metav1.Object) time.Time {
	for _, entry := range object.GetManagedFields() {
		if isOurs(entry) && entry.Time != nil {
			return entry.Time.Time
		}
	}
	return time.Time{}
}

func (p *pass) bindsOnFirstUse(ctx context.Context, claim *unstructured.Unstructured) bool {
	phase, _, _ := unstructured.NestedString(claim.Object, "status", "phase")
	if phase != string(corev1.ClaimPending) || claim.GetAnnotations()["volume.kubernetes.io/selected-node"] != "" {
		return false
	}
	name, _, _ := unstructured.NestedString(claim.Object, "spec", "storageClassName")
	classes, _ := p.neighbours(ctx, schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}, "")
	return slices.ContainsFunc(classes, func(class unstructured.Unstructured) bool {
		return class.GetName() == name && class.Object["volumeBindingMode"] == "WaitForFirstConsumer"
	})
}

// lastWordOn a Job that the cluster removed before its end was seen is in its events.
func (p *pass) lastWordOn(ctx context.Context, it *item) (verdict health.Verdict) {
	if p.inventory.records[it.ID].Unproven != p.edition {
		return verdict
	}
	events, err := p.client.core.Events(it.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.kind=Job,involvedObject.name=" + it.Name})
	if err != nil || len(events.Items) == 0 {
		return verdict
	}
	latest := slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	for _, event := range events.Items {
		if event.InvolvedObject.UID == latest.InvolvedObject.UID && slices.Contains([]string{"BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy"}, event.Reason) {
			verdict = health.Verdict{Trouble: "it has failed: " + event.Reason + ": " + event.Message, Hopeless: true}
		}
	}
	return verdict
}

// explainAll adds what the workloads' pods tell, with a list for each namespace. Pods that cannot be listed tell nothing.
func (p *pass) explainAll(ctx context.Context, watched *watched, ailments []Ailment) []Ailment {
	var workloads []*Ailment
	for i := range ailments {
		if ailments[i].traits().stage == stageWorkload && watched.seen[ailments[i].ID].value != nil && ailments[i].HasPods() {
			workloads = append(workloads, &ailments[i])
		}
	}
	namespaces := groupBy(workloads, func(a *Ailment) string { return a.Namespace })
	concurrently(namespaces[:min(len(namespaces), mostExplained)], func(group []*Ailment) {
		pods, podsErr := p.client.core.Pods(group[0].Namespace).List(ctx, metav1.ListOptions{})
		sets, setsErr := p.client.metadata.Resource(replicaSets).Namespace(group[0].Namespace).List(ctx, metav1.ListOptions{})
		for _, ailment := range group {
			if object := watched.seen[ailment.ID].value; podsErr == nil && setsErr == nil {
				ailment.Verdict = ailment.Explain(object, appliedAt(object), pods.Items, sets.Items)
			}
		}
	})
	for i := range ailments {
		ailments[i].Detail = p.sanitize(ailments[i].Trouble)
	}
	return ailments
}
