package applier

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway-dev/slipway/shared/cloud/kube/health"
)

// stage orders kinds: applying goes up, pruning down.
type stage int

const (
	stageFoundation stage = iota
	// Bindings need their roles, and a token Secret without its account is removed.
	stageIdentity
	stageConfiguration
	stageWorkload
	stageCustom
	// A webhook that is registered before its server runs would block the rest.
	stageExtension
)

const (
	rbacGroup      = "rbac.authorization.k8s.io"
	admissionGroup = "admissionregistration.k8s.io"
)

var (
	namespaceKind    = schema.GroupKind{Kind: "Namespace"}
	secretKind       = schema.GroupKind{Kind: "Secret"}
	serviceKind      = schema.GroupKind{Kind: "Service"}
	configMapKind    = schema.GroupKind{Kind: "ConfigMap"}
	definitionKind   = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	clusterRoleKind  = schema.GroupKind{Group: rbacGroup, Kind: "ClusterRole"}
	jobKind          = schema.GroupKind{Group: "batch", Kind: "Job"}
	claimKind        = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind       = schema.GroupKind{Kind: "PersistentVolume"}
	scaledObjectKind = schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}
	autoscalerKind   = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}

	replicaSets = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "replicasets"}
	definitions = schema.GroupVersionResource{Group: definitionKind.Group, Version: "v1", Resource: "customresourcedefinitions"}
)

type traits struct {
	stage stage
	// precious kinds take data with them when they are deleted.
	precious bool
}

var knownKinds = map[schema.GroupKind]traits{
	namespaceKind:  {stage: stageFoundation, precious: true},
	definitionKind: {stage: stageFoundation, precious: true},

	{Kind: "ServiceAccount"}:                            {stage: stageIdentity},
	{Kind: "ResourceQuota"}:                             {stage: stageIdentity},
	{Kind: "LimitRange"}:                                {stage: stageIdentity},
	{Group: rbacGroup, Kind: "Role"}:                    {stage: stageIdentity},
	clusterRoleKind:                                     {stage: stageIdentity},
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}: {stage: stageIdentity},
	{Group: "storage.k8s.io", Kind: "StorageClass"}:     {stage: stageIdentity},
	{Group: "storage.k8s.io", Kind: "CSIDriver"}:        {stage: stageIdentity},
	{Group: "node.k8s.io", Kind: "RuntimeClass"}:        {stage: stageIdentity},
	{Group: "networking.k8s.io", Kind: "IngressClass"}:  {stage: stageIdentity},

	{Group: rbacGroup, Kind: "RoleBinding"}:        {stage: stageConfiguration},
	{Group: rbacGroup, Kind: "ClusterRoleBinding"}: {stage: stageConfiguration},
	configMapKind: {stage: stageConfiguration},
	secretKind:    {stage: stageConfiguration},
	serviceKind:   {stage: stageConfiguration},
	volumeKind:    {stage: stageConfiguration, precious: true},
	claimKind:     {stage: stageConfiguration, precious: true},

	{Group: "apiregistration.k8s.io", Kind: "APIService"}: {stage: stageExtension},
}

func (id ID) groupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

func (id ID) traits() traits {
	if known, ok := knownKinds[id.groupKind()]; ok {
		return known
	}
	switch {
	case id.Group == admissionGroup:
		return traits{stage: stageExtension}
	case builtIn(id.Group):
		return traits{stage: stageWorkload}
	}
	return traits{stage: stageCustom}
}

// IsPrecious reports whether deleting the object takes data along.
func (id ID) IsPrecious() bool { return id.traits().precious }

// builtIn groups come with Kubernetes, so no operator will add a kind to them.
func builtIn(group string) bool {
	return group == definitionKind.Group || scheme.Scheme.IsGroupRegistered(group)
}

// mayAil is false for an object that works as soon as it exists.
func (id ID) mayAil() bool { return id.traits().stage == stageCustom || health.Judges(id.groupKind()) }

func (id ID) isStorage() bool { return id.groupKind() == claimKind || id.groupKind() == volumeKind }
