package rolltest

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
)

var errAPIDown = errors.New("connection refused")

// Connect is for a Roller.
func (w *World) Connect(context.Context) (drain.Cluster, error) { return w, nil }

func (w *World) ask(name string, call func()) error {
	return w.read(name, func() error {
		if w.APIDown {
			return errAPIDown
		}
		call()
		return nil
	})
}

// Ping implements drain.Cluster.
func (w *World) Ping(context.Context) error { return w.ask("Ping", func() {}) }

// Nodes implements drain.Cluster.
func (w *World) Nodes(context.Context) (nodes []drain.Node, err error) {
	err = w.ask("Nodes", func() {
		nodes = make([]drain.Node, len(w.nodes))
		for i, instance := range w.nodes {
			nodes[i] = *instance.Node
			nodes[i].Cordoned = instance.closed()
			nodes[i].HasVolumes = instance.Detaching() || slices.ContainsFunc(instance.Pods, func(p *Pod) bool { return p.workload.Zone != "" })
		}
	})
	return nodes, err
}

// SetMark implements drain.Cluster.
func (w *World) SetMark(_ context.Context, node drain.Node, mark drain.Mark) error {
	return w.write("SetMark", func() error {
		instance := w.instances[node.InstanceID]
		if instance == nil || instance.Node == nil {
			return nil
		}
		if w.OnDrain != nil && !instance.Terminated && mark.Stage == drain.Draining && instance.Node.Mark.Stage != drain.Draining {
			w.OnDrain(instance)
		}
		instance.Node.Mark, instance.Uncordoned = mark, false
		w.schedulePending()
		return nil
	})
}

func describePods(into []drain.Pod, pods []*Pod) []drain.Pod {
	for _, pod := range pods {
		into = append(into, pod.Pod)
	}
	return into
}

func (w *World) named(node string) *Instance {
	if instance := w.instances["i-"+node[len("node-"):]]; instance != nil {
		return instance
	}
	return &Instance{}
}

// PodsOn implements drain.Cluster.
func (w *World) PodsOn(_ context.Context, node string) (pods []drain.Pod, err error) {
	err = w.ask("PodsOn", func() { pods = describePods(nil, w.named(node).Pods) })
	return pods, err
}

// PodsIn implements drain.Cluster.
func (w *World) PodsIn(_ context.Context, namespace string) (pods []drain.Pod, err error) {
	err = w.ask("PodsIn", func() {
		for _, load := range w.workloads {
			if load.Namespace == namespace {
				pods = describePods(pods, load.Pods)
			}
		}
	})
	return pods, err
}

// Budgets implements drain.Cluster.
func (w *World) Budgets(_ context.Context, namespace string) (budgets []drain.Budget, err error) {
	err = w.ask("Budgets", func() {
		for _, load := range w.workloads {
			for _, name := range []string{load.Name, load.Name + "-too"}[:load.Budgets] {
				if load.Namespace == namespace {
					budgets = append(budgets, drain.Budget{
						Namespace: namespace, Name: name, Selector: labels.ValidatedSetSelector(load.labels),
						Spent: load.Healthy() <= load.Replicas-load.MaxUnavailable, Strict: load.MaxUnavailable == 0, Lenient: load.Healthy() >= load.Replicas-load.MaxUnavailable,
					})
				}
			}
		}
	})
	return budgets, err
}

func (w *World) withPod(call string, wanted drain.Pod, do func(*Pod) error) error {
	return w.write(call, func() error {
		for _, pod := range w.named(wanted.Node).Pods {
			if pod.UID == wanted.UID {
				return do(pod)
			}
		}
		return nil
	})
}

// Evict implements drain.Cluster.
func (w *World) Evict(_ context.Context, wanted drain.Pod) error {
	return w.withPod("Evict", wanted, func(pod *Pod) error {
		if pod.workload.Daemon {
			w.harm("pod %s of a DaemonSet was evicted", pod)
		}
		if !pod.workload.allows(pod) {
			return drain.ErrBudget
		}
		if load := pod.workload; load.irreplaceable() && !w.Forcing {
			w.harm("pod %s was evicted, which nothing brings back", pod)
		} else if pod.Ready && !pod.Terminating() && !w.Forcing {
			w.checkSpared(pod)
		}
		pod.workload.Evictions++
		w.stop(pod)
		return nil
	})
}

// Delete implements drain.Cluster.
func (w *World) Delete(_ context.Context, wanted drain.Pod) error {
	if wanted.StandsFor != "" {
		return w.write("Delete", func() error {
			w.release(wanted.StandsFor)
			return nil
		})
	}
	return w.withPod("Delete", wanted, func(pod *Pod) error {
		if !pod.workload.allows(pod) {
			w.harm("pod %s was deleted against its budget", pod)
		}
		pod.workload.Deletions++
		w.stop(pod)
		return nil
	})
}

// Attached implements drain.Cluster, for nodes that have only daemons left.
func (w *World) Attached(_ context.Context, node string, _ []drain.Pod) (volumes []string, err error) {
	err = w.ask("Attached", func() { volumes = slices.Clone(w.named(node).detaching) })
	return volumes, err
}

// Workloads implements drain.Cluster. It counts as the three listings that it takes of an API server.
func (w *World) Workloads(context.Context) (*drain.Workloads, error) {
	all := &drain.Workloads{Scales: map[drain.Workload]drain.Scale{}}
	return all, w.ask("Workloads", func() {
		w.Calls["Workloads"] += 2
		for _, load := range w.workloads {
			if all.Pods = describePods(all.Pods, load.Pods); !load.Daemon && !load.irreplaceable() {
				all.Scales[drain.Workload{Kind: "Deployment", Namespace: load.Namespace, Name: load.Name}] = drain.Scale{Replicas: load.Replicas, Selector: &metav1.LabelSelector{MatchLabels: load.labels}}
			}
		}
	})
}

// Retries implements drain.Cluster. No Job has any.
func (w *World) Retries(context.Context, drain.Pod) (int, error) {
	return 0, w.ask("Retries", func() {})
}

// checkSpared is for a ready pod that is about to be evicted.
func (w *World) checkSpared(pod *Pod) {
	load, left := pod.workload, pod.workload.Healthy()-1
	// A budget that allows it is a person's choice, if the other pods are past help.
	others := slices.ContainsFunc(load.Pods, func(other *Pod) bool { return other != pod && !other.Terminating() && !other.Unwell(w.now) })
	switch {
	case load.Replicas >= 2 && left == 0 && (load.Budgets == 0 || others):
		w.harm("the last ready pod %s was evicted", pod)
	case load.Budgets == 0 && left < load.Replicas-max(load.Replicas/4, 1):
		w.harm("evicting %s left %d of %d pods ready", pod, left, load.Replicas)
	case !load.Clinging && load.CPU == 0 && !slices.ContainsFunc(w.nodes, func(i *Instance) bool { return i.Serving() && load.suits(i.Node.Labels, i.Node.Taints) }):
		w.harm("pod %s was evicted with nowhere to go", pod)
	}
}
