package apischema

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway-dev/slipway/shared/config/source"
)

// Lifetime says which minor versions of Kubernetes serve an API. Zero means that there is no such limit.
type Lifetime struct {
	Introduced, Removed uint
	// Instead is the API version to use after the removal, if there is one.
	Instead string
}

// unlisted are the removed APIs of which client-go has no types, by API version or with the kind.
var unlisted = map[string]Lifetime{
	"apiextensions.k8s.io/v1beta1":         {Removed: 22, Instead: "apiextensions.k8s.io/v1"},
	"apiregistration.k8s.io/v1beta1":       {Removed: 22, Instead: "apiregistration.k8s.io/v1"},
	"autoscaling/v2beta1":                  {Removed: 25, Instead: "autoscaling/v2"},
	"autoscaling/v2beta2":                  {Removed: 26, Instead: "autoscaling/v2"},
	"extensions/v1beta1 PodSecurityPolicy": {Removed: 16},
	"policy/v1beta1 PodSecurityPolicy":     {Removed: 25},
}

// LifetimeOf asks the object's Go type, from which the API server too learns when to stop serving it.
func LifetimeOf(object source.Object) (found Lifetime) {
	for _, key := range []string{object.APIVersion, object.APIVersion + " " + object.Kind} {
		if found, ok := unlisted[key]; ok {
			return found
		}
	}
	typed, _ := scheme.Scheme.New(kindOf(object)) // A custom resource has none.
	if api, ok := typed.(interface{ APILifecycleIntroduced() (major, minor int) }); ok {
		_, minor := api.APILifecycleIntroduced()
		found.Introduced = uint(minor)
	}
	if api, ok := typed.(interface{ APILifecycleRemoved() (major, minor int) }); ok {
		_, minor := api.APILifecycleRemoved()
		found.Removed = uint(minor)
	}
	if api, ok := typed.(interface {
		APILifecycleReplacement() schema.GroupVersionKind
	}); ok {
		found.Instead = api.APILifecycleReplacement().GroupVersion().String()
	}
	return found
}

// Covers reports whether a minor version of Kubernetes serves the API. Zero stands for the newest.
func (l Lifetime) Covers(minor uint) bool {
	minor = cmp.Or(minor, newestKnown)
	return l.Introduced <= minor && (l.Removed == 0 || minor < l.Removed)
}

// Served lists the built-in APIs of a minor version, as apps/v1 and as apps/v1/Deployment, and those of others that are not built in.
func Served(minor uint, others []string) []string {
	apis := slices.DeleteFunc(slices.Clone(others), func(api string) bool {
		group, _, _ := strings.Cut(api, "/")
		return builtIns().groups[group]
	})
	for kind := range builtIns().types {
		api := kind.GroupVersion().String()
		if !strings.Contains(kind.Version, "alpha") && LifetimeOf(source.Object{APIVersion: api, Kind: kind.Kind}).Covers(minor) {
			apis = append(apis, api, api+"/"+kind.Kind)
		}
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

// Remedy says what to do about an API that is removed.
func (l Lifetime) Remedy() string {
	if l.Instead == "" {
		return "move it to an API version that is still served, or remove it"
	}
	return "use " + l.Instead
}

func kindOf(object source.Object) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)
}
