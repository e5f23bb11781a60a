package upgrade

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway-dev/slipway/shared/cloud/controlplane"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// removal is the first version that does not serve an API, and the API version to use instead, if there is one.
type removal struct {
	in      controlplane.Version
	instead string
}

// unlisted are the removed APIs of which client-go has no types, by API version or with the kind.
var unlisted = map[string]removal{
	"apiextensions.k8s.io/v1beta1":     {22, "apiextensions.k8s.io/v1"},
	"apiregistration.k8s.io/v1beta1":   {22, "apiregistration.k8s.io/v1"},
	"autoscaling/v2beta1":              {25, "autoscaling/v2"},
	"autoscaling/v2beta2":              {26, "autoscaling/v2"},
	"policy/v1beta1 PodSecurityPolicy": {25, ""},
}

// removalOf asks the object's Go type, from which the API server too learns when to stop serving it.
func removalOf(object source.Object) (found removal) {
	for _, key := range []string{object.APIVersion, object.APIVersion + " " + object.Kind} {
		if found, ok := unlisted[key]; ok {
			return found
		}
	}
	typed, _ := scheme.Scheme.New(schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)) // A custom resource has none.
	if api, ok := typed.(interface{ APILifecycleRemoved() (major, minor int) }); ok {
		_, minor := api.APILifecycleRemoved()
		found.in = controlplane.Version(minor)
	}
	if api, ok := typed.(interface {
		APILifecycleReplacement() schema.GroupVersionKind
	}); ok {
		found.instead = api.APILifecycleReplacement().GroupVersion().String()
	}
	return found
}
