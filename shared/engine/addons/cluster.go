package addons

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/addon/chart"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// cluster answers what charts ask about the API server. It looks once.
type cluster struct {
	in *step.Inputs

	once    sync.Once
	err     error
	version string
	lists   []*metav1.APIResourceList
	client  dynamic.Interface
	// earlier are the objects that a plan has had applied by then.
	earlier []source.Object
}

// wantedKubernetes is the minor version that the run aims at, or empty.
func wantedKubernetes(in *step.Inputs) string {
	known := in.State()
	return cmp.Or(known.Lock.Kubernetes, known.Kubernetes)
}

func (c *cluster) lookOnce(ctx context.Context) error {
	c.once.Do(func() { c.err = c.look(ctx) })
	return c.err
}

func (c *cluster) look(ctx context.Context) error {
	config, err := c.in.KubeConfig(ctx)
	if err != nil {
		return err
	}
	config.QPS, c.earlier = -1, c.in.Ahead.Applied()
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	version, err := server.ServerVersionWithContext(ctx)
	if err != nil {
		return fmt.Errorf("asking the API server for its version: %w", err)
	}
	// A plan looks ahead to the upgrade that precedes the add-ons.
	if c.version = version.GitVersion; c.in.Ahead.MainStackChanges && !strings.HasPrefix(c.version, "v"+wantedKubernetes(c.in)+".") {
		c.version = cmp.Or(wantedKubernetes(c.in), c.version)
	}
	_, c.lists, err = server.ServerGroupsAndResourcesWithContext(ctx)
	// A group whose server is down is still the cluster's. Without it, a chart would drop objects.
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return fmt.Errorf("asking the API server for its kinds: %w", err)
	}
	for groupVersion := range failed {
		c.lists = append(c.lists, &metav1.APIResourceList{GroupVersion: groupVersion.String()})
	}
	c.client, err = dynamic.NewForConfig(config)
	return err
}

// describe fills in a chart's .Capabilities and lookup.
func (c *cluster) describe(ctx context.Context, input *chart.Input) error {
	if err := c.lookOnce(ctx); err != nil {
		return err
	}
	input.KubeVersion, input.Lookup = c.version, c.lookup
	for _, list := range c.lists {
		input.APIVersions = append(input.APIVersions, list.GroupVersion)
		for _, resource := range list.APIResources {
			input.APIVersions = append(input.APIVersions, list.GroupVersion+"/"+resource.Kind)
		}
	}
	expect(input, c.earlier)
	return nil
}

// expect adds the kinds of definitions that are applied first, and reports whether any is new.
func expect(input *chart.Input, objects []source.Object) (added bool) {
	for _, object := range objects {
		if object.Definition == nil || slices.ContainsFunc(input.APIVersions, func(known string) bool {
			return strings.HasPrefix(known, object.Definition.Group+"/") && strings.HasSuffix(known, "/"+object.Definition.Kind)
		}) {
			continue
		}
		var definition struct {
			Spec struct {
				Versions []struct {
					Name   string
					Served bool
				}
			}
		}
		_ = json.Unmarshal(object.JSON, &definition) // The server refuses one that is malformed.
		for _, version := range definition.Spec.Versions {
			if groupVersion := object.Definition.Group + "/" + version.Name; version.Served {
				input.APIVersions, added = append(input.APIVersions, groupVersion, groupVersion+"/"+object.Definition.Kind), true
			}
		}
	}
	slices.Sort(input.APIVersions)
	input.APIVersions = slices.Compact(input.APIVersions)
	return added
}

// lookup gives what Helm's does: an object, a list if there is no name, or nothing.
func (c *cluster) lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	resource := c.resourceOf(apiVersion, kind, namespace)
	if resource == nil {
		return map[string]any{}, nil
	}
	var err error
	var found interface{ UnstructuredContent() map[string]any }
	if name == "" {
		found, err = resource.List(ctx, metav1.ListOptions{})
	} else {
		found, err = resource.Get(ctx, name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return map[string]any{}, nil
	} else if err != nil {
		return nil, err
	}
	return found.UnstructuredContent(), nil
}

// serves reports whether the cluster had the kind, in any version, when it was looked at.
func (c *cluster) serves(id applier.ID) (served, namespaced bool) {
	for _, list := range c.lists {
		for _, resource := range list.APIResources {
			if resource.Kind == id.Kind && !strings.Contains(resource.Name, "/") && schema.FromAPIVersionAndKind(list.GroupVersion, id.Kind).Group == id.Group {
				return true, resource.Namespaced
			}
		}
	}
	return false, false
}

// resourceOf is nil for a kind that is not served.
func (c *cluster) resourceOf(apiVersion, kind, namespace string) dynamic.ResourceInterface {
	wanted := schema.FromAPIVersionAndKind(apiVersion, kind)
	for _, list := range c.lists {
		for _, resource := range list.APIResources {
			if list.GroupVersion != apiVersion || resource.Kind != kind || strings.Contains(resource.Name, "/") {
				continue
			}
			if !resource.Namespaced {
				namespace = ""
			}
			return c.client.Resource(wanted.GroupVersion().WithResource(resource.Name)).Namespace(namespace)
		}
	}
	return nil
}
