// Package drain marks nodes and moves their pods away. It knows nothing of what made a node.
package drain

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/shared/cloud/kube/placement"
)

// The answers to an eviction that mean "ask again later".
var (
	ErrBudget    = errors.New("a disruption budget forbids the eviction")
	ErrThrottled = errors.New("the API server is throttling evictions")
)

// ErrDenied is wrapped around an admission check's refusal to let a pod go, or a placeholder in.
var ErrDenied = errors.New("denied")

// Cluster is what replacing nodes needs from Kubernetes. Changing something that is gone succeeds.
type Cluster interface {
	// Ping fails unless the API server is ready and accepts a write.
	Ping(ctx context.Context) error
	Nodes(ctx context.Context) ([]Node, error)
	// SetMark replaces a node's mark in one write. The zero Mark puts back all that marks changed.
	SetMark(ctx context.Context, node Node, mark Mark) error

	PodsOn(ctx context.Context, node string) ([]Pod, error)
	PodsIn(ctx context.Context, namespace string) ([]Pod, error)
	Workloads(ctx context.Context) (*Workloads, error)
	// Retries is how many more pods the Job of this one can lose without failing.
	Retries(ctx context.Context, pod Pod) (int, error)
	// Reserve makes a placeholder, which is listed among the pods until it is deleted.
	Reserve(ctx context.Context, placeholder Placeholder) error
	Budgets(ctx context.Context, namespace string) ([]Budget, error)
	// Evict asks once, and only for the pod with this UID.
	Evict(ctx context.Context, pod Pod) error
	// Delete overrides budgets. The pod still gets its grace period.
	Delete(ctx context.Context, pod Pod) error
	// Attached names the persistent volumes that are attached to a node, but for those of the given pods.
	Attached(ctx context.Context, node string, except []Pod) ([]string, error)
}

// Node is a Kubernetes Node.
type Node struct {
	Name string
	// InstanceID comes from the provider ID. Names are reused; this is not.
	InstanceID string
	Labels     map[string]string
	// Kubelet is its version, such as v1.34.3.
	Kubelet string
	// Ready says that the kubelet is healthy and that no start-up taint keeps pods away.
	Ready bool
	// Since is when the Ready condition last changed.
	Since time.Time
	// Trouble says why the node is not Ready.
	Trouble    string
	Cordoned   bool
	HasVolumes bool
	// Disrupted says that Karpenter has begun to remove the node.
	Disrupted bool
	// Protected says that someone other than Slipway has told Karpenter to leave the node alone.
	Protected bool
	// Taints leave out those of the Mark.
	Taints      []corev1.Taint
	Allocatable placement.Resources
	Mark        Mark
}

// Open reports whether the scheduler may put pods on the node.
func (n *Node) Open() bool { return n.Ready && !n.Cordoned && !n.Disrupted && n.Mark.Stage != Draining }

func (n *Node) host() placement.Node {
	host := placement.Node{Name: n.Name, Labels: n.Labels, Taints: n.Taints, Allocatable: n.Allocatable, Leaving: n.Mark.Stage == Draining}
	if n.Mark.Repel {
		host.Taints = slices.Concat(n.Taints, n.Mark.taints())
	}
	return host
}

// Bare is the OwnerKind of a pod without a controller.
const Bare = "Pod"

// Pod is a Kubernetes Pod.
type Pod struct {
	Namespace, Name, UID string
	Node                 string
	Labels               map[string]string
	// OwnerKind and Owner name the workload: the Deployment rather than its ReplicaSet.
	OwnerKind, Owner string
	Created          time.Time
	// Deadline is when the grace period of a terminating pod ends. It is zero for the others.
	Deadline                time.Time
	Ready, Finished, Mirror bool
	ToleratesCordon         bool
	ReadySince              time.Time
	// Unstarted says that its phase is Pending, and Task that it runs to completion.
	Unstarted, Task bool
	// Failure says what keeps it from becoming ready, if that is more than time.
	Failure string
	// Claims name its volumes, and Ephemeral those among them that go with it.
	Claims, Ephemeral []string
	Rules             placement.Rules
	// ProtectedUntil comes from karpenter.sh/do-not-disrupt.
	ProtectedUntil time.Time
	// IndexFailures counts how often its index of a Job has failed.
	IndexFailures int
	// StandsFor is set for a Placeholder.
	StandsFor string
}

// Workload is the pod's owner.
func (p Pod) Workload() Workload { return Workload{p.OwnerKind, p.Namespace, p.Owner} }

// Replicated reports whether the pod is meant to keep running, and is made again elsewhere if it is evicted.
func (p Pod) Replicated() bool { return !p.Stays() && !p.Task && p.OwnerKind != Bare }

func (p Pod) String() string { return p.Namespace + "/" + p.Name }

// Stays reports whether a drain leaves the pod alone.
func (p Pod) Stays() bool {
	return p.Mirror || p.Finished || p.OwnerKind == "DaemonSet" || p.StandsFor != ""
}

// Terminating reports whether the pod has been told to stop.
func (p Pod) Terminating() bool { return !p.Deadline.IsZero() }

// Budget is a PodDisruptionBudget.
type Budget struct {
	Namespace, Name string
	Selector        labels.Selector
	// Spent says that it allows no disruption now, and Strict that it would not even with all its pods healthy.
	Spent, Strict bool
	// Short says that it has pods, and too few healthy ones to spare any.
	Short bool
	// Lenient says that it lets a pod go which is not ready.
	Lenient bool
}

func (b Budget) String() string { return b.Namespace + "/" + b.Name }

// Selects reports whether the budget covers the pod.
func (b Budget) Selects(pod Pod) bool {
	return b.Namespace == pod.Namespace && b.Selector.Matches(labels.Set(pod.Labels))
}

func selecting(budgets []Budget, pod Pod) []Budget {
	return slices.DeleteFunc(slices.Clone(budgets), func(b Budget) bool { return !b.Selects(pod) })
}

// holds reports whether the API server would refuse the pod's eviction now.
func holds(budgets []Budget, pod Pod) bool {
	return !pod.Unstarted && (len(budgets) > 1 || len(budgets) == 1 && budgets[0].Spent && (pod.Ready || !budgets[0].Lenient))
}
