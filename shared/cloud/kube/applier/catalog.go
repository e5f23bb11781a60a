package applier

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/slipway-dev/slipway/shared/base/suggest"
)

// served is a kind at one version.
type served struct {
	resource       schema.GroupVersionResource
	kind, singular string
	namespaced     bool
}

func (s served) ref(namespace, name string) ref {
	if !s.namespaced {
		namespace = ""
	}
	return ref{ID: ID{Group: s.resource.Group, Kind: s.kind, Namespace: namespace, Name: name}, resource: s.resource}
}

// catalog is what the server offers.
type catalog struct {
	// all and each list of byKind are in the server's order of preference.
	all    []served
	byKind map[schema.GroupKind][]served
	// broken groups are registered and do not answer.
	broken map[string]bool
	// reporting are the resources that have a status for a controller to write.
	reporting map[schema.GroupVersionResource]bool
	// scalable are those that an autoscaler can target.
	scalable map[schema.GroupVersionResource]bool
}

func (c *client) discover(ctx context.Context) (*catalog, error) {
	_, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, fmt.Errorf("asking the API server for its kinds: %w", err)
	}
	found := &catalog{byKind: map[schema.GroupKind][]served{}, broken: map[string]bool{}, reporting: map[schema.GroupVersionResource]bool{}}
	found.scalable = map[schema.GroupVersionResource]bool{}
	for version := range failed {
		found.broken[version.Group] = true
	}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			continue
		}
		for _, resource := range list.APIResources {
			if parent, part, isPart := strings.Cut(resource.Name, "/"); isPart {
				switch part {
				case "status":
					found.reporting[version.WithResource(parent)] = true
				case "scale":
					found.scalable[version.WithResource(parent)] = true
				}
				continue
			}
			entry := served{version.WithResource(resource.Name), resource.Kind, resource.SingularName, resource.Namespaced}
			kind := schema.GroupKind{Group: version.Group, Kind: resource.Kind}
			found.all, found.byKind[kind] = append(found.all, entry), append(found.byKind[kind], entry)
		}
	}
	return found, nil
}

// find looks a kind up at one API version or, with that empty, at the preferred one.
func (c *catalog) find(kind schema.GroupKind, apiVersion string) (served, bool) {
	for _, entry := range c.byKind[kind] {
		if apiVersion == "" || entry.resource.GroupVersion().String() == apiVersion {
			return entry, true
		}
	}
	return served{}, false
}

// match looks up a name as deletions.yaml writes it.
func (c *catalog) match(text string) (served, bool) {
	at := slices.IndexFunc(c.all, func(entry served) bool { return entry.goesBy(text) })
	if at < 0 {
		return served{}, false
	}
	return c.all[at], true
}

func (s served) goesBy(text string) bool {
	name, scope, _ := strings.Cut(strings.ToLower(text), ".")
	inScope := scope == "" || scope == s.resource.Group || scope == strings.TrimSuffix(s.resource.Version+"."+s.resource.Group, ".")
	return inScope && (name == s.resource.Resource || name == s.singular || strings.EqualFold(name, s.kind))
}

// whyUnknown explains a kind that find does not know.
func (c *catalog) whyUnknown(kind schema.GroupKind, apiVersion string) string {
	problem := fmt.Sprintf("the cluster does not serve %s in %s", kind.Kind, apiVersion)
	if c.broken[kind.Group] {
		return problem + ": that API group does not answer; check its APIService"
	}
	for _, entry := range slices.Concat(c.byKind[kind], c.all) {
		if entry.kind == kind.Kind && (entry.resource.Group == kind.Group || builtIn(kind.Group)) {
			return fmt.Sprintf("%s: it serves %s", problem, entry.resource.GroupVersion())
		}
	}
	return problem + ": " + c.hint(kind.Kind)
}

func (c *catalog) hint(kind string) string {
	kinds := make([]string, len(c.all))
	for i, entry := range c.all {
		kinds[i] = entry.kind
	}
	if nearest, ok := suggest.Nearest(kind, kinds); ok && nearest != kind {
		return fmt.Sprintf("did you mean %s?", nearest)
	}
	return "check the spelling, or add its CustomResourceDefinition"
}
