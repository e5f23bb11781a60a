package applier

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-dev/slipway/shared/cloud/kube/health"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// recreate deletes and creates an object whose update was refused, if that would help and it has opted in. Otherwise the item fails.
func (p *pass) recreate(ctx context.Context, it *item, live *unstructured.Unstructured, refusal error) *liveObject {
	// An annotation that an earlier version of the file left on the object is not consent. A finished Job has nothing to lose.
	optedIn := it.object.Recreate || it.live.recreate && !it.live.ownsRecreate || health.Finished(live)
	fields := immutableFields(refusal)
	problem := strings.Join(narrow(it, live, fields), ", ") + " cannot be changed"
	if len(fields) == 0 {
		// Validation rules and webhooks have their own words for it.
		problem = "the change is refused (" + p.explain(refusal, it) + ")"
		byPolicy := strings.Contains(refusal.Error(), "denied")
		if !optedIn || mayPass(refusal) || byPolicy && !immutablePhrase.MatchString(refusal.Error()) || !byPolicy && !apierrors.IsInvalid(refusal) || p.tryCreating(ctx, it, live) != nil {
			p.fail(it, refusal)
			return nil
		}
	}
	switch precious := it.traits().precious; {
	case precious && (!optedIn || !p.consents(it.ID)):
		it.end(Failed, fmt.Sprintf("%s: restore the value; recreating a %s loses data, so it takes %s and --allow-prune-all", problem, it.Kind, source.RecreateAnnotation))
		return nil
	case !optedIn:
		it.end(Failed, fmt.Sprintf(`%s: restore the value, or add the annotation %s: "true" to have the object deleted and created again`, problem, source.RecreateAnnotation))
		return nil
	}
	if err := p.tryCreating(ctx, it, live); err != nil {
		p.fail(it, fmt.Errorf("%s, and a new object would be refused: %w", problem, err))
		return nil
	}
	if it.recreated = p.report.DryRun; it.recreated {
		it.end(Updated, "recreated, since "+problem)
		return nil
	}
	err := p.client.metadataOf(it.ref).Delete(ctx, it.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: new(live.GetUID())}, PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil && !apierrors.IsNotFound(err) {
		p.fail(it, err)
		return nil
	}
	it.replacing = true
	if seen := p.client.observe(ctx, it.ref)[0]; seen.value != nil {
		it.awaitRemoval(seen.value)
		return nil
	}
	body := it.body(p.set.Name, false)
	if replicas, scaled := lookup(live.Object, it.sizePath()); scaled && (it.decision.omitReplicas || it.object.Replicas == "") {
		put(body, it.sizePath(), replicas)
	}
	after, err := p.create(ctx, it, body)
	if err != nil {
		p.fail(it, err)
		return nil
	}
	it.end(Updated, "recreated, since "+problem)
	return after
}

// tryCreating makes sure that the object would be accepted once the live one is gone. The server checks a name's use last.
func (p *pass) tryCreating(ctx context.Context, it *item, live *unstructured.Unstructured) error {
	body := it.body(p.set.Name, false)
	// What only one object can have is the live one's until then.
	switch it.groupKind() {
	case serviceKind:
		dropAllocated(childMap(body, "spec"), childMap(live.Object, "spec"))
	case schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}:
		if live.Object["globalDefault"] == true {
			delete(body, "globalDefault")
		}
	}
	_, err := p.client.whole(it.ref).Create(ctx, &unstructured.Unstructured{Object: body}, metav1.CreateOptions{
		DryRun: []string{metav1.DryRunAll}, FieldManager: FieldManager, FieldValidation: metav1.FieldValidationStrict,
	})
	if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) && fitsQuota(err.Error()) {
		return nil
	}
	return err
}

// fitsQuota reports whether a quota would have room for an object in place of the live one.
func fitsQuota(refusal string) bool {
	_, rest, _ := strings.Cut(refusal, " used: ")
	used, limited, _ := strings.Cut(rest, ", limited: ")
	return quotaOfCounts.MatchString(refusal) && used == limited
}

// dropAllocated takes the addresses and node ports that a Service has already out of its new spec.
func dropAllocated(wanted, present map[string]any) {
	if wanted["clusterIP"] == present["clusterIP"] && wanted["clusterIP"] != "None" {
		delete(wanted, "clusterIP")
		delete(wanted, "clusterIPs")
	}
	held := nodePortsOf(present)
	dropNodePorts(wanted, func(port string) bool { return held[port] })
}

var nodePortKeys = []string{"nodePort", "healthCheckNodePort"}

// portHolders are the parts of a Service's spec that may have a node port.
func portHolders(spec map[string]any) []map[string]any {
	holders := []map[string]any{spec}
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		fields, _ := port.(map[string]any)
		holders = append(holders, fields)
	}
	return holders
}

func nodePortsOf(specs ...map[string]any) map[string]bool {
	found := map[string]bool{}
	for _, spec := range specs {
		for _, holder := range portHolders(spec) {
			for _, key := range nodePortKeys {
				found[fmt.Sprint(holder[key])] = true
			}
		}
	}
	return found
}

func dropNodePorts(spec map[string]any, drop func(port string) bool) {
	for _, holder := range portHolders(spec) {
		maps.DeleteFunc(holder, func(key string, port any) bool { return slices.Contains(nodePortKeys, key) && drop(fmt.Sprint(port)) })
	}
}

// mutableParts are the exceptions in the specs that the server refuses as a whole.
var mutableParts = map[string][]string{
	"StatefulSet":           {"replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit", "persistentVolumeClaimRetentionPolicy", "minReadySeconds"},
	"PersistentVolumeClaim": {"volumeAttributesClassName"},
}

// narrow names the fields that differ where the server only says "spec".
func narrow(it *item, live *unstructured.Unstructured, fields []string) []string {
	if !slices.Equal(fields, []string{"spec"}) {
		return fields
	}
	wanted, present := childMap(it.fields(), "spec"), childMap(live.Object, "spec")
	dropNulls(wanted, nil)
	var differing []string
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		// What the server has added, such as defaults, is no difference.
		if !slices.Contains(mutableParts[it.Kind], key) && !reflect.DeepEqual(wanted[key], only(present[key], wanted[key])) {
			differing = append(differing, "spec."+key)
		}
	}
	if len(differing) == 0 {
		return fields
	}
	return differing
}
