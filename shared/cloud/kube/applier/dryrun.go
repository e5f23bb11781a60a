package applier

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// This file makes up for the writes that a dry run leaves out.

const notYetCheckable = "not yet checkable: "

// references are the fields that admission looks up, by the kind of the object that has them.
var references = map[schema.GroupKind][]struct {
	path  []string
	group string
	// kind is empty if it stands beside the name.
	kind string
}{
	{Kind: "Pod"}: {
		{[]string{"spec", "serviceAccountName"}, "", "ServiceAccount"}, {[]string{"spec", "serviceAccount"}, "", "ServiceAccount"},
		{[]string{"spec", "priorityClassName"}, "scheduling.k8s.io", "PriorityClass"}, {[]string{"spec", "runtimeClassName"}, "node.k8s.io", "RuntimeClass"},
	},
	{Group: rbacGroup, Kind: "RoleBinding"}:        {{[]string{"roleRef", "name"}, rbacGroup, ""}},
	{Group: rbacGroup, Kind: "ClusterRoleBinding"}: {{[]string{"roleRef", "name"}, rbacGroup, ""}},
}

// excuse says, as the item's detail, why a dry run's error may be due only to the writes that it left out. Otherwise it returns what is wrong with the object.
func (p *pass) excuse(ctx context.Context, it *item, err error) (string, error) {
	namespace, _ := p.containers(it)
	newNamespace := namespace != nil && namespace.outcome == Created || apierrors.IsNotFound(err) && p.ahead.has(ID{Kind: namespaceKind.Kind, Name: it.Namespace})
	body := it.body(p.set.Name, false)
	awaited := p.dropComing(it, body)
	switch {
	case it.foreseen != "" && (refusedBySchema(err) || apierrors.IsNotFound(err) && newNamespace):
		return it.foreseen, nil
	case apierrors.IsNotFound(err) && newNamespace:
		// A binding without its role is malformed, and the server does not look a role up for those who may bind any.
		if awaited = "its namespace"; it.Group == rbacGroup {
			body = it.body(p.set.Name, false)
		}
	case p.removed[it.ID]:
		if err := p.tryCreating(ctx, it, &unstructured.Unstructured{}); apierrors.IsInvalid(err) && it.Kind != "Service" {
			return "", err
		}
		return notYetCheckable + "pre_apply deletes it first", nil
	case awaited == "" || it.live != nil || !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err):
		return "", err
	case it.Group == rbacGroup:
		return notYetCheckable + awaited + " comes with this change", nil
	}
	// The rest of it can still be checked, if need be in a namespace that exists.
	standIn, object := it.ref, &unstructured.Unstructured{Object: body}
	if newNamespace {
		standIn.Namespace = metav1.NamespaceDefault
		object.SetNamespace(standIn.Namespace)
	}
	_, err = p.client.whole(standIn).Create(ctx, object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict})
	switch {
	case err == nil || apierrors.IsAlreadyExists(err):
	case apierrors.IsInvalid(err) && !strings.Contains(err.Error(), "AdmissionPolicy"), strings.Contains(err.Error(), "strict decoding error"),
		// The account that stands in for the pod's own may be missing too.
		standIn == it.ref && !strings.Contains(err.Error(), `serviceaccount "default" not found`), strings.Contains(err.Error(), "no PriorityClass"):
		return "", err
	}
	return notYetCheckable + awaited + " comes with this change", nil
}

// dropComing takes out of the body its references to objects that the set creates first, and names one of those.
func (p *pass) dropComing(it *item, body map[string]any) (awaited string) {
	for _, field := range references[it.groupKind()] {
		id := ID{Group: field.group, Kind: field.kind}
		if id.Name, _, _ = unstructured.NestedString(body, field.path...); id.Kind == "" {
			id.Kind, _, _ = unstructured.NestedString(body, field.path[0], "kind")
		}
		if kind, known := p.catalog.find(id.groupKind(), ""); known {
			id = kind.ref(it.Namespace, id.Name).ID
			if target := p.byID[id]; target != nil && target.outcome == Created || p.ahead.has(id) {
				unstructured.RemoveNestedField(body, field.path...)
				awaited = id.String()
			}
		}
	}
	return awaited
}

// refuseKindsThatCannotCome fails the objects of an unknown kind if the set starts nothing that could define it.
func (p *pass) refuseKindsThatCannotCome() {
	starts := func(it *item) bool {
		return (it.outcome == Created || it.outcome == Updated) && it.known() && it.traits().stage >= stageWorkload
	}
	if !p.report.DryRun || !p.options.Alone || slices.ContainsFunc(p.items, starts) {
		return
	}
	for _, it := range p.items {
		if !it.known() && it.outcome == Created && it.foreseen == "" {
			it.end(Failed, strings.TrimPrefix(it.detail, notYetCheckable))
		}
	}
}
