package build

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/shared/config/addon/chart"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// Manifests stands for the channel's manifests where an add-on's name would.
const Manifests = ""

// Claims says which parts of a channel define each object.
type Claims map[claimKey][]claim

// claimKey has no namespace, since only an API server knows which kinds have one.
type claimKey struct{ group, kind, name string }

type claim struct {
	by     string
	object source.Object
	// fallback is set for a chart's crds/, which Helm installs only where nothing else has.
	fallback bool
}

func claimsOf(manifests []source.Object, outputs map[string]*chart.Output) Claims {
	claims := Claims{}
	add := func(by string, objects []source.Object, fallback bool) {
		for _, object := range objects {
			if !object.Ignore {
				key := claimKey{object.Group(), object.Kind, object.Name}
				claims[key] = append(claims[key], claim{by, object, fallback})
			}
		}
	}
	add(Manifests, manifests, false)
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		add(name, outputs[name].Objects, false)
		add(name, outputs[name].CRDs, true)
	}
	return claims
}

func (c Claims) to(group, kind, namespace, name string) []claim {
	return slices.DeleteFunc(slices.Clone(c[claimKey{group, kind, name}]), func(other claim) bool {
		return namespace != "" && namespace != cmp.Or(other.object.Namespace, source.DefaultNamespace)
	})
}

// Has reports whether any part defines an object.
func (c Claims) Has(group, kind, namespace, name string) bool {
	return len(c.to(group, kind, namespace, name)) > 0
}

// Rivals names the parts other than own that have as good a claim to an object. The namespace is empty if its kind has none.
func (c Claims) Rivals(own, group, kind, namespace, name string) (rivals []string) {
	claims := c.to(group, kind, namespace, name)
	firm := slices.ContainsFunc(claims, func(other claim) bool { return other.by == own && !other.fallback })
	for _, other := range claims {
		if other.by != own && (!firm || !other.fallback) {
			rivals = append(rivals, other.by)
		}
	}
	return rivals
}

// conflicts are the objects that are defined twice, and differently.
func (c Claims) conflicts() (problems render.Problems) {
	clusterWide := map[[2]string]bool{}
	for _, claims := range c {
		if defined := claims[0].object.Definition; defined != nil {
			clusterWide[[2]string{defined.Group, defined.Kind}] = !defined.Namespaced
		}
	}
	for key, claims := range c {
		first := map[string]source.Object{}
		for _, claim := range slices.DeleteFunc(slices.Clone(claims), func(claim claim) bool { return claim.fallback }) {
			namespace := cmp.Or(claim.object.Namespace, source.DefaultNamespace)
			if clusterWide[[2]string{key.group, key.kind}] || isClusterWide(claim.object) {
				namespace, claim.object.Namespace = "", ""
			}
			if earlier, seen := first[namespace]; !seen {
				first[namespace] = claim.object
			} else if !bytes.Equal(earlier.JSON, claim.object.JSON) && claim.by != Manifests {
				problem := source.DefinedTwice(earlier, claim.object)
				problems = append(problems, render.Problem{File: problem.File, Line: problem.Line, Message: problem.Message})
			}
		}
	}
	slices.SortFunc(problems, func(a, b render.Problem) int { return cmp.Compare(a.Error(), b.Error()) })
	return problems
}

func isClusterWide(object source.Object) bool {
	return object.Definition != nil || slices.Contains([]string{
		"Namespace", "ClusterRole", "ClusterRoleBinding", "PriorityClass", "StorageClass", "IngressClass", "RuntimeClass", "CSIDriver", "PersistentVolume",
		"APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	}, object.Kind)
}
