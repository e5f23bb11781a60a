package applier

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/slipway-dev/slipway/shared/config/source"
)

const (
	lastApplied       = "kubectl.kubernetes.io/last-applied-configuration"
	clientSideManager = "kubectl-client-side-apply"
	// unknownManager is the server's name for whoever wrote an object before managers were tracked.
	unknownManager = "before-first-apply"

	helmRelease = "meta.helm.sh/release-name"

	kubectlApply, helm, argoCD, flux = "kubectl apply", "Helm", "Argo CD", "Flux"
)

var (
	replicasPath    = fieldpath.MakePathOrDie("spec", "replicas")
	lastAppliedPath = fieldpath.MakePathOrDie("metadata", "annotations", lastApplied)
	recreatePath    = fieldpath.MakePathOrDie("metadata", "annotations", source.RecreateAnnotation)
	metadataPath    = fieldpath.MakePathOrDie("metadata")

	// tools are the managers that declare whole objects, as Slipway does.
	tools = map[string]string{
		clientSideManager: kubectlApply, "kubectl-last-applied": kubectlApply,
		"kubectl-create": "kubectl create", "kubectl-run": "kubectl run", "kubectl-expose": "kubectl expose", "kubectl-autoscale": "kubectl autoscale",
		"helm": helm, "argocd-controller": argoCD, "argocd-application-controller": argoCD, "kustomize-controller": flux, "helm-controller": flux,
	}
	// neverTaken are not the file's to remove, whoever has set them. Without the last, pods would restart again.
	neverTaken = []fieldpath.Path{
		replicasPath, fieldpath.MakePathOrDie("status"),
		fieldpath.MakePathOrDie("metadata", "finalizers"), fieldpath.MakePathOrDie("metadata", "ownerReferences"),
		fieldpath.MakePathOrDie("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"),
	}
	helmName = regexp.MustCompile(`^helm\d*(\.exe)?$|^terraform-provider-helm`)
	// scalerName is for the autoscalers that do not use the scale subresource.
	scalerName = regexp.MustCompile(`(?i)scaler|keda|^pykube`)
)

// ownership is what an object's managed fields tell. Whoever changes or removes a field takes it from its
// manager, so an object is as we left it for as long as we own the same fields.
type ownership struct {
	// fields is a fingerprint of what we own.
	fields string
	// Replicas are kept out of the fingerprint, since autoscalers take them as a matter of course.
	ownsReplicas bool
	autoscaler   string
	ownsRecreate bool
	// ordered says that we own several items of a list whose order can change without a trace.
	ordered bool
	// noted are the labels and annotations that people have set.
	noted []fieldpath.Path
	// edited says that people have added fields that are to go.
	edited bool
	// tool names another that still owns fields.
	tool string
}

func ownershipOf(entries []metav1.ManagedFieldsEntry) ownership {
	var found ownership
	ours, scaled := fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range entries {
		switch tool := toolOf(entry); {
		case isOurs(entry):
			ours = fieldsOf(entry)
		case tool != "":
			found.tool = tool
		case isEditor(entry):
			found.edited = found.edited || !editsOf(entry).Empty()
			for path := range fieldsOf(entry).All() {
				if len(path) == 3 && within(path, metadataPath) {
					found.noted = append(found.noted, path.Copy())
				}
			}
		case byHand(entry):
		case entry.Subresource == "scale":
			found.autoscaler, scaled = entry.Manager, scaled.Union(fieldsOf(entry))
		case scalerName.MatchString(entry.Manager) && fieldsOf(entry).Has(replicasPath):
			found.autoscaler = entry.Manager
		}
	}
	found.ownsReplicas, found.ownsRecreate, found.ordered = ours.Has(replicasPath), ours.Has(recreatePath), hasSeveralItems(ours)
	if !ours.Empty() {
		// A custom resource may keep its size in another field, which counts as ours while an autoscaler has it.
		found.fields = fingerprint(ours.Union(scaled).Difference(fieldpath.NewSet(replicasPath)))
	}
	return found
}

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

func byHand(entry metav1.ManagedFieldsEntry) bool {
	return strings.HasPrefix(entry.Manager, "kubectl") || entry.Manager == "k9s"
}

func isEditor(entry metav1.ManagedFieldsEntry) bool {
	return entry.Subresource == "" && byHand(entry) && toolOf(entry) == ""
}

// toolOf knows kubectl apply in both its forms and under its former names.
func toolOf(entry metav1.ManagedFieldsEntry) string {
	switch applied := entry.Operation == metav1.ManagedFieldsOperationApply; {
	case entry.Subresource != "":
		return ""
	case entry.Manager == "kubectl" || entry.Manager == unknownManager:
		if applied || fieldsOf(entry).Has(lastAppliedPath) {
			return kubectlApply
		}
		return ""
	// Helm's manager is named after the program that it is part of.
	case tools[entry.Manager] == "" && !byHand(entry) && !isOurs(entry) && (helmName.MatchString(entry.Manager) || marksRelease(entry)):
		return helm
	// Flux's controllers also keep the finalizers of Flux's own objects.
	case tools[entry.Manager] == flux && takeable(fieldsOf(entry), nil).Empty():
		return ""
	default:
		return tools[entry.Manager]
	}
}

func marksRelease(entry metav1.ManagedFieldsEntry) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(helmRelease)) &&
		fieldsOf(entry).Has(fieldpath.MakePathOrDie("metadata", "annotations", helmRelease))
}

// editsOf leaves to people the object's labels and annotations, and a rollout that they have paused.
func editsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	return takeable(fieldsOf(entry), func(path fieldpath.Path) bool {
		return within(path, metadataPath) || entry.Manager == "kubectl-rollout" && lastName(path) == "paused"
	})
}

// takeable returns the fields without those that are never taken or that are to be spared, and without what holds those.
func takeable(fields *fieldpath.Set, spare func(fieldpath.Path) bool) *fieldpath.Set {
	stay := fieldpath.NewSet()
	for path := range fields.All() {
		if lastName(path) == caBundle || spare != nil && spare(path) || slices.ContainsFunc(neverTaken, func(root fieldpath.Path) bool { return within(path, root) }) {
			for i := range path {
				stay.Insert(path[:i+1])
			}
		}
	}
	return fields.Difference(stay)
}

// fieldsOf takes an unreadable entry as empty. The server refuses to store one.
func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 == nil || fields.FromJSON(entry.FieldsV1.GetRawReader()) != nil {
		return fieldpath.NewSet()
	}
	return fields
}

func setFields(entry *metav1.ManagedFieldsEntry, fields *fieldpath.Set) error {
	raw, err := fields.ToJSON()
	entry.FieldsType, entry.FieldsV1 = "FieldsV1", &metav1.FieldsV1{}
	entry.FieldsV1.SetRawBytes(raw)
	return err
}

const fingerprintBytes = 6

func fingerprint(fields *fieldpath.Set) string {
	if fields.Empty() {
		return ""
	}
	hash := sha256.New()
	_ = fields.ToJSONStream(hash) // A hash takes every write.
	return hex.EncodeToString(hash.Sum(nil)[:fingerprintBytes])
}
