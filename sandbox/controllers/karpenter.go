package controllers

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// KarpenterPool names the NodePool, as a tag on Karpenter's instances and as a label on their Nodes.
const KarpenterPool = "karpenter.sh/nodepool"

const (
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
	finalizer    = "karpenter.sh/termination"
	// schedulingTime is how long a pod may take to land on the node that was launched for it.
	schedulingTime = 20 * time.Second
)

var disrupted = corev1.Taint{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule}

// round is what Karpenter sees in one look at the cluster.
type round struct {
	*controllers
	pools   map[string]*object[poolSpec]
	classes map[string]*object[classSpec]
	// claims is nil where their CRD is missing. Karpenter then knows no drift, and writes no status.
	claims    map[string]*object[claimSpec]
	nodes     map[string]*corev1.Node
	instances []cloud.Instance
}

// karpenter launches instances for pods that fit nowhere, and removes those whose NodePool, NodeClaim or Node is gone.
func (c *controllers) karpenter(ctx context.Context) (err error) {
	if c.HasKarpenter() {
		return nil
	}
	r := round{controllers: c}
	if r.pools, err = list[poolSpec](ctx, c, "karpenter.sh", "nodepools"); r.pools == nil {
		return err
	}
	maps.DeleteFunc(r.pools, func(_ string, pool *object[poolSpec]) bool { return pool.DeletionTimestamp != nil })
	r.instances = slices.DeleteFunc(slices.Clone(c.Instances()), func(instance cloud.Instance) bool { return instance.Tags[KarpenterPool] == "" })
	errs := make([]error, 3)
	r.classes, errs[0] = list[classSpec](ctx, c, "karpenter.k8s.aws", "ec2nodeclasses")
	r.claims, errs[1] = list[claimSpec](ctx, c, "karpenter.sh", "nodeclaims")
	r.nodes, errs[2] = c.nodes(ctx)
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, instance := range r.instances {
		errs = append(errs, r.tend(ctx, instance))
	}
	if r.claims != nil {
		errs = append(errs, r.tendClaims(ctx))
	}
	return errors.Join(append(errs, r.provision(ctx))...)
}

func (r *round) tend(ctx context.Context, instance cloud.Instance) error {
	pool, claim, node := r.pools[instance.Tags[KarpenterPool]], r.claims[instance.ID], r.nodes[providerID(instance)]
	wanted := pool != nil && (claim == nil || claim.DeletionTimestamp == nil) && (node == nil || node.DeletionTimestamp == nil)
	switch {
	case node == nil && (r.registered[instance.ID] || !wanted):
		return r.terminate(ctx, instance, false)
	case node != nil && !wanted:
		return r.retire(ctx, instance, node)
	case node != nil && !r.registered[instance.ID]:
		return r.register(ctx, instance, node, pool.spec)
	}
	return nil
}

// register gives a new Node its pool's labels and taints.
func (r *round) register(ctx context.Context, instance cloud.Instance, node *corev1.Node, pool poolSpec) error {
	maps.Copy(node.Labels, pool.Template.Metadata.Labels)
	for _, taint := range slices.Concat(pool.Template.Spec.Taints, pool.Template.Spec.StartupTaints) {
		if !hasTaint(node, taint) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	if r.claims[instance.ID] != nil {
		node.Finalizers = append(node.Finalizers, finalizer)
	}
	err := r.update(ctx, node)
	r.registered[instance.ID] = err == nil
	return err
}

// retire taints a node, asks once to evict each pod that allows it, and ends the instance of an empty one.
func (r *round) retire(ctx context.Context, instance cloud.Instance, node *corev1.Node) error {
	if !hasTaint(node, disrupted) {
		node.Spec.Taints = append(node.Spec.Taints, disrupted)
		return r.update(ctx, node)
	}
	pods, err := tenants(ctx, r.core, node.Name)
	if err == nil && len(pods) == 0 {
		return r.terminate(ctx, instance, false)
	}
	for _, pod := range slices.DeleteFunc(pods, protected) {
		evict(ctx, r.core, &pod)
	}
	return err
}

func protected(pod corev1.Pod) bool { return pod.Annotations[doNotDisrupt] == "true" }

func hasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
}

func (r *round) update(ctx context.Context, node *corev1.Node) error {
	_, err := r.core.Nodes().Update(ctx, node, metav1.UpdateOptions{FieldManager: "karpenter"})
	return err
}

// size counts a pool's nodes by their claims, if there are any: the instance of one may be gone.
func (r *round) size(pool string) (n int) {
	if r.claims != nil {
		return len(r.claimsOf(pool))
	}
	for _, instance := range r.instances {
		if instance.Tags[KarpenterPool] == pool {
			n++
		}
	}
	return n
}

// expects reports whether a node of the pool is on its way. A claim passes for one even if its instance is gone.
func (r *round) expects(pool string, class classSpec) bool {
	if r.claims != nil {
		return slices.ContainsFunc(r.claimsOf(pool), func(claim *object[claimSpec]) bool { return !r.registered[claim.Name] })
	}
	return slices.ContainsFunc(r.instances, func(instance cloud.Instance) bool {
		return instance.Tags[KarpenterPool] == pool && instance.Image == class.image() && r.nodes[providerID(instance)] == nil
	})
}

// provision launches at most one instance for each pool. Like Karpenter, it tries the last name first.
func (r *round) provision(ctx context.Context) error {
	unplaced, err := r.unplaced(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(r.served, func(_ types.UID, at time.Time) bool { return time.Since(at) > schedulingTime })
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.pools))) {
		pool := r.pools[name].spec
		waiting := sharingANode(r.unserved(slices.DeleteFunc(slices.Clone(unplaced), func(pod corev1.Pod) bool {
			return pool.Replicas != nil || !pool.admits(name, &pod)
		})))
		class := r.classes[pool.Template.Spec.NodeClassRef.Name]
		short := pool.Replicas != nil && r.size(name) < *pool.Replicas
		if class == nil || !short && (len(waiting) == 0 || r.expects(name, class.spec)) || !pool.mayHave(r.size(name)+1) {
			continue
		}
		for _, pod := range waiting {
			r.served[pod.UID] = time.Now()
		}
		if _, err := r.launch(ctx, r.pools[name], class); err != nil {
			return err
		}
	}
	return nil
}

// unserved leaves out the pods that a node was launched for. Like Karpenter, it counts on that node for later ones that fit beside them.
func (r *round) unserved(pods []corev1.Pod) []corev1.Pod {
	isServed := func(pod corev1.Pod) bool { return !r.served[pod.UID].IsZero() }
	served := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !isServed(pod) })
	if pods = slices.DeleteFunc(pods, isServed); len(served) == 0 {
		return pods
	}
	for _, pod := range sharingANode(slices.Concat(served, pods)) {
		if !isServed(pod) {
			r.served[pod.UID] = r.served[served[0].UID]
		}
	}
	return slices.DeleteFunc(pods, isServed)
}

func (r *round) launch(ctx context.Context, pool *object[poolSpec], class *object[classSpec]) (id string, _ error) {
	tags := map[string]string{}
	maps.Copy(tags, class.spec.Tags)
	tags[KarpenterPool], tags[r.OwnerTag] = pool.Name, cluster.Owned
	instance, err := r.run(ctx, tags, pool.spec.instanceType(), class.spec)
	if err == nil && r.claims != nil {
		err = r.claim(ctx, instance, pool, class)
	}
	return instance.ID, err
}

func (c *controllers) run(ctx context.Context, tags map[string]string, instanceType string, class classSpec) (cloud.Instance, error) {
	tagging := ec2types.TagSpecification{ResourceType: ec2types.ResourceTypeInstance}
	for key, value := range tags {
		tagging.Tags = append(tagging.Tags, ec2types.Tag{Key: &key, Value: &value})
	}
	out, err := c.ec2.RunInstances(ctx, &ec2.RunInstancesInput{
		MinCount: aws.Int32(1), MaxCount: aws.Int32(1),
		ImageId: new(class.image()), InstanceType: ec2types.InstanceType(instanceType), SubnetId: class.subnet(),
		UserData:          new(base64.StdEncoding.EncodeToString([]byte(class.UserData))),
		TagSpecifications: []ec2types.TagSpecification{tagging},
	})
	if err != nil {
		return cloud.Instance{}, err
	}
	return cloud.Instance{ID: *out.Instances[0].InstanceId, Zone: *out.Instances[0].Placement.AvailabilityZone, Type: instanceType}, nil
}
