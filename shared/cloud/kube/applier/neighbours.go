package applier

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// This file finds the controllers that have a say in an object of the set.

// tracker is the Application, Kustomization or HelmRelease whose marks an object bears. Argo CD's may lack a namespace.
type tracker struct {
	ID
	tool string
}

// trackerOf goes by the marks that others have set, and not by those that came with the file.
func trackerOf(object metav1.Object, tool string) tracker {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	foreign := func(section, key string) bool {
		for _, entry := range object.GetManagedFields() {
			if isOurs(entry) && tool != argoCD && tool != flux {
				return !fieldsOf(entry).Has(fieldpath.MakePathOrDie("metadata", section, key))
			}
		}
		return true
	}
	for _, kind := range []ID{{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}, {Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}} {
		kind.Name, kind.Namespace = labels[kind.Group+"/name"], labels[kind.Group+"/namespace"]
		released := cmp.Or(annotations[kind.Group+"/reconcile"], labels[kind.Group+"/reconcile"]) == "disabled"
		if kind.Name != "" && !released && foreign("labels", kind.Group+"/name") {
			return tracker{kind, flux}
		}
	}
	const trackingID, instance = "argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"
	// The annotation names its object, as controllers copy it to others.
	application, tracked, _ := strings.Cut(annotations[trackingID], ":")
	switch {
	case strings.HasSuffix(tracked, "/"+object.GetName()) && foreign("annotations", trackingID):
	case labels[instance] != "" && foreign("labels", instance):
		application = labels[instance]
	case tool == argoCD && labels["app.kubernetes.io/instance"] != "":
		application = labels["app.kubernetes.io/instance"]
	default:
		return tracker{}
	}
	found := tracker{ID{Group: "argoproj.io", Kind: "Application", Name: application}, argoCD}
	if namespace, name, qualified := strings.Cut(application, "_"); qualified {
		found.Namespace, found.Name = namespace, name
	}
	return found
}

// reconcilerOf names what still applies an item for another tool. That may run in another cluster, so it
// counts unless this cluster has its kind and shows that it is gone or suspended.
func (p *pass) reconcilerOf(ctx context.Context, it *item) string {
	if it.live == nil || it.live.tracker.tool == "" || it.live.takeover || it.object.Takeover {
		return ""
	}
	tracker := it.live.tracker
	active, listed := p.neighbours(ctx, tracker.groupKind(), tracker.Namespace)
	for _, found := range active {
		suspended, _, _ := unstructured.NestedBool(found.Object, "spec", "suspend")
		listed = listed && (found.GetName() != tracker.Name || suspended)
	}
	if listed {
		return ""
	}
	return p.sanitize(fmt.Sprintf("%s's %s", tracker.tool, tracker.ID))
}

// isAutoscaled asks the cluster only when the answer matters: an autoscaler has set the size, and the file names a new one.
func (p *pass) isAutoscaled(ctx context.Context, it *item, recorded record) bool {
	if p.autoscaled[it.ID] || it.live == nil || it.live.autoscaler == "" || it.object.Replicas == recorded.Replicas {
		return p.autoscaled[it.ID]
	}
	autoscalers, _ := p.neighbours(ctx, autoscalerKind, it.Namespace)
	for _, autoscaler := range autoscalers {
		if scaleTarget(autoscaler.Object, it.Namespace) == it.ID {
			return true
		}
	}
	return false
}

// scaleTarget reads a HorizontalPodAutoscaler, or a ScaledObject, which may leave out that its target is a Deployment.
func scaleTarget(autoscaler map[string]any, namespace string) ID {
	target, _, _ := unstructured.NestedStringMap(autoscaler, "spec", "scaleTargetRef")
	version, _ := schema.ParseGroupVersion(cmp.Or(target["apiVersion"], "apps/v1"))
	return ID{Group: version.Group, Kind: cmp.Or(target["kind"], "Deployment"), Namespace: namespace, Name: target["name"]}
}

// neighbours lists a kind once for each namespace. It reports whether it could.
func (p *pass) neighbours(ctx context.Context, kind schema.GroupKind, namespace string) ([]unstructured.Unstructured, bool) {
	served, known := p.catalog.find(kind, "")
	scope := served.ref(namespace, "")
	list, asked := p.listed[scope]
	if known && !asked {
		list, _ = p.client.whole(scope).List(ctx, metav1.ListOptions{})
		p.listed[scope] = list
	}
	if list == nil {
		return nil, false
	}
	return list.Items, true
}
