package apischema

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/slipway-dev/slipway/shared/base/suggest"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// newestKnown is the minor version of Kubernetes whose types client-go has.
const newestKnown = 37

// apiService stands for a type that is in a module of its own.
type apiService struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Service               apiextensionsv1.ServiceReference `json:"service"`
		Group                 string                           `json:"group"`
		Version               string                           `json:"version"`
		InsecureSkipTLSVerify bool                             `json:"insecureSkipTLSVerify"`
		CABundle              []byte                           `json:"caBundle"`
		GroupPriorityMinimum  int32                            `json:"groupPriorityMinimum"`
		VersionPriority       int32                            `json:"versionPriority"`
	} `json:"spec"`
	Status any `json:"status"`
}

type catalog struct {
	types  map[schema.GroupVersionKind]reflect.Type
	groups map[string]bool
	// best has the most mature API of each kind's name.
	best map[string]schema.GroupVersion
}

var builtIns = sync.OnceValue(func() catalog {
	all := catalog{types: maps.Clone(scheme.Scheme.AllKnownTypes()), groups: map[string]bool{}, best: map[string]schema.GroupVersion{}}
	all.types[apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")] = reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]()
	all.types[schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}] = reflect.TypeFor[apiService]()
	for kind, goType := range all.types {
		if !reflect.PointerTo(goType).Implements(reflect.TypeFor[metav1.Object]()) {
			delete(all.types, kind)
			continue
		}
		all.groups[kind.Group] = true
		if best, seen := all.best[kind.Kind]; !seen || cmp.Or(version.CompareKubeAwareVersionStrings(kind.Version, best.Version), cmp.Compare(best.Group, kind.Group)) > 0 {
			all.best[kind.Kind] = kind.GroupVersion()
		}
	}
	return all
})

func (b *batch) checkBuiltIn(ctx context.Context, object source.Object) (found []Finding) {
	minor, life := b.cluster.Minor, LifetimeOf(object)
	atVersion := func(format string, args ...any) []Finding {
		return []Finding{{Path: []any{"apiVersion"}, Message: fmt.Sprintf(format, args...), Warning: minor == 0}}
	}
	switch {
	case life.Removed != 0 && life.Removed <= cmp.Or(minor, newestKnown):
		// Without a version to go by, the rest is still checked.
		if found = atVersion("Kubernetes serves no %s in %s since 1.%d: %s", object.Kind, object.APIVersion, life.Removed, life.Remedy()); minor != 0 {
			return found
		}
	case minor != 0 && minor < life.Introduced:
		return atVersion("%s in %s comes with Kubernetes 1.%d, and the cluster has 1.%d: upgrade it first", object.Kind, object.APIVersion, life.Introduced, minor)
	}
	if goType, known := builtIns().types[kindOf(object)]; known {
		found = append(found, b.remember(ctx, object, digest{}, func() []Finding { return checkFields(fieldsOf(object), goType, nil) })...)
	} else if life.Removed == 0 {
		found = unknownKind(kindOf(object))
	}
	for i, f := range found {
		// Alpha APIs leave client-go as soon as the newest Kubernetes has dropped them.
		mayExist := minor > newestKnown || strings.Contains(kindOf(object).Version, "alpha")
		if f.cause == mistakenName && minor > newestKnown || f.cause == strangeName && (minor == 0 || mayExist) {
			found[i].Warning = true
		}
	}
	return found
}

// unknownKind explains a kind that is not built in, unless it could be a custom resource. Their groups have a dot.
func unknownKind(kind schema.GroupVersionKind) []Finding {
	all := builtIns()
	best, elsewhere := all.best[kind.Kind]
	if !all.groups[kind.Group] && strings.Contains(kind.Group, ".") && (!elsewhere || !suggest.IsSlip(kind.Group, best.Group)) {
		return nil
	}
	found := Finding{Path: []any{"kind"}, Message: fmt.Sprintf("Kubernetes has no %s in %s: ", kind.Kind, kind.GroupVersion()), cause: strangeName}
	if elsewhere {
		// Another version of the right group may be one that client-go does not know.
		if best.Group != kind.Group {
			found.cause = mistakenName
		}
		found.Path, found.Message = []any{"apiVersion"}, found.Message+"use "+best.String()
	} else if nearest, ok := suggest.Nearest(kind.Kind, slices.Sorted(maps.Keys(all.best))); ok {
		if found.Message += fmt.Sprintf("did you mean %q?", nearest); suggest.IsSlip(kind.Kind, nearest) {
			found.cause = mistakenName
		}
	} else {
		found.Message += "check its kind and apiVersion"
	}
	return []Finding{found}
}
