package jobs

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/service"
	"github.com/slipway-dev/slipway/shared/model/settings"
	"github.com/slipway-dev/slipway/shared/model/state"
)

const (
	nodePoolLabel    = "node.kubernetes.io/node-pool"
	missingReference = "MissingReference"
	pageSize         = 500
)

type node struct {
	name, pool, zone, providerID string
	addresses                    []string
	ready                        bool
}

// inputs are what a service would run with now.
type inputs struct {
	nodes  []node
	hashes state.ServiceHashes
}

func (p *pass) inputs(ctx context.Context, s *service.Service) (found inputs, err error) {
	if found.nodes, err = p.members(ctx, s); err != nil || len(found.nodes) == 0 {
		return found, err
	}
	if p.hashKey == nil {
		// Only those who can read the cluster know this key. A cluster that is made anew has another.
		system, err := p.Kube.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		if err != nil {
			return found, fmt.Errorf("reading the cluster's identity: %w", err)
		}
		p.hashKey = []byte(system.UID)
	}
	mounts, err := p.mounts(ctx, s)
	var members []string
	for _, n := range found.nodes {
		members = append(members, n.name+" "+n.providerID)
	}
	var pools []cluster.NodePool
	for _, pool := range p.pools(s) {
		// Sizes count through the members, and Slipway's own settings mean nothing to a node.
		pool.MinSize, pool.MaxSize, pool.ConfigItems = 0, 0, maps.Clone(pool.ConfigItems)
		maps.DeleteFunc(pool.ConfigItems, func(name, _ string) bool { return strings.HasPrefix(name, settings.Prefix) })
		pools = append(pools, pool)
	}
	found.hashes = state.ServiceHashes{Job: p.hash(s.Text), Mounts: p.hash(mounts), Pool: p.hash(pools), Members: p.hash(members)}
	return found, err
}

func (p *pass) hash(value any) string {
	sum := hmac.New(sha256.New, p.hashKey)
	_ = json.NewEncoder(sum).Encode(value) // These are plain values, and a hash takes every write.
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

func (t *Task) pools(s *service.Service) []cluster.NodePool {
	return slices.DeleteFunc(slices.Clone(t.Cluster.NodePools), func(pool cluster.NodePool) bool { return s.Pool != "" && pool.Name != s.Pool })
}

func (p *pass) members(ctx context.Context, s *service.Service) ([]node, error) {
	if p.nodes == nil {
		if err := p.readNodes(ctx); err != nil {
			return nil, err
		}
	}
	var members []node
	for _, pool := range p.pools(s) {
		members = append(members, p.nodes[pool.Name]...)
	}
	return members, nil
}

func (p *pass) readNodes(ctx context.Context) error {
	nodes, unknown := map[string][]node{}, slices.Clone(p.Asked.Nodes)
	options := metav1.ListOptions{LabelSelector: nodePoolLabel, Limit: pageSize}
	for more := true; more; more = options.Continue != "" {
		page, err := p.Kube.CoreV1().Nodes().List(ctx, options)
		if err != nil {
			return fmt.Errorf("listing nodes: %w", err)
		}
		for _, found := range page.Items {
			if found.DeletionTimestamp == nil && (len(p.Asked.Nodes) == 0 || slices.Contains(p.Asked.Nodes, found.Name)) {
				n := nodeOf(found)
				nodes[n.pool] = append(nodes[n.pool], n)
				unknown = slices.DeleteFunc(unknown, func(name string) bool { return name == n.name })
			}
		}
		options.Continue = page.Continue
	}
	if len(unknown) > 0 {
		return fault.Invalid("UnknownNode", "no pool has the node %.253q: ask for the run again with a name from `kubectl get nodes`", unknown[0])
	}
	p.nodes = nodes
	return nil
}

func nodeOf(found corev1.Node) node {
	n := node{
		name: found.Name, providerID: found.Spec.ProviderID,
		pool: found.Labels[nodePoolLabel], zone: found.Labels[corev1.LabelTopologyZone],
	}
	for _, address := range found.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			n.addresses = append(n.addresses, address.Address)
		}
	}
	n.ready = slices.ContainsFunc(found.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	return n
}

type reference struct{ kind, name string }

const (
	configMapKind = "ConfigMap"
	secretKind    = "Secret"
)

// references says, of each ConfigMap and Secret that a pod reads, whether it is required. Pull secrets are left out: they expire daily.
func references(pod corev1.PodSpec) map[reference]bool {
	found := map[reference]bool{}
	add := func(kind, name string, optional *bool) {
		found[reference{kind, name}] = found[reference{kind, name}] || optional == nil || !*optional
	}
	inVolumes(pod, add)
	inVariables(pod, add)
	return found
}

func inVolumes(pod corev1.PodSpec, add func(kind, name string, optional *bool)) {
	for _, volume := range pod.Volumes {
		if from := volume.ConfigMap; from != nil {
			add(configMapKind, from.Name, from.Optional)
		}
		if from := volume.Secret; from != nil {
			add(secretKind, from.SecretName, from.Optional)
		}
		for _, source := range cmp.Or(volume.Projected, new(corev1.ProjectedVolumeSource)).Sources {
			if from := source.ConfigMap; from != nil {
				add(configMapKind, from.Name, from.Optional)
			}
			if from := source.Secret; from != nil {
				add(secretKind, from.Name, from.Optional)
			}
		}
	}
}

func inVariables(pod corev1.PodSpec, add func(kind, name string, optional *bool)) {
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, source := range container.EnvFrom {
			if from := source.ConfigMapRef; from != nil {
				add(configMapKind, from.Name, from.Optional)
			}
			if from := source.SecretRef; from != nil {
				add(secretKind, from.Name, from.Optional)
			}
		}
		for _, variable := range container.Env {
			source := cmp.Or(variable.ValueFrom, new(corev1.EnvVarSource))
			if from := source.ConfigMapKeyRef; from != nil {
				add(configMapKind, from.Name, from.Optional)
			}
			if from := source.SecretKeyRef; from != nil {
				add(secretKind, from.Name, from.Optional)
			}
		}
	}
}

// mounts returns the content of all that the Job reads, its generated secrets included.
func (p *pass) mounts(ctx context.Context, s *service.Service) (map[string]any, error) {
	content, namespace := map[string]any{}, s.Job.Namespace
	for ref, required := range references(s.Job.Spec.Template.Spec) {
		data, err := p.read(ctx, namespace, ref)
		switch {
		case apierrors.IsNotFound(err) && required:
			return nil, fault.Invalid(missingReference, "it reads the %s %s/%s, which does not exist: add it to the manifests, or mark it optional",
				ref.kind, namespace, ref.name)
		case err == nil:
			content[ref.kind+"/"+ref.name] = data
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("reading the %s %s/%s: %w", ref.kind, namespace, ref.name, err)
		}
	}
	for _, name := range []string{s.SSHKey, s.CA} {
		if name != "" {
			material, err := p.Secret(ctx, name)
			if err != nil {
				return nil, err
			}
			content[name] = material.PrivateKey + material.Certificate
		}
	}
	return content, nil
}

func (p *pass) read(ctx context.Context, namespace string, ref reference) (any, error) {
	if ref.kind == secretKind {
		found, err := p.Kube.CoreV1().Secrets(namespace).Get(ctx, ref.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return found.Data, nil
	}
	found, err := p.Kube.CoreV1().ConfigMaps(namespace).Get(ctx, ref.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return []any{found.Data, found.BinaryData}, nil
}
