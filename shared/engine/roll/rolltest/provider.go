package rolltest

import (
	"context"
	"errors"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
)

// The failures of a provider's roll.
var (
	ErrPodEviction  = errors.New("PodEvictionFailure")
	ErrNodeCreation = errors.New("NodeCreationFailure")
)

// Lend implements drain.Lender.
func (w *World) Lend(_ context.Context, namespace, _ string, spec policyv1.PodDisruptionBudgetSpec) error {
	return w.write("Lend", func() error {
		for _, load := range w.workloads {
			if load.Namespace == namespace && load.Name == spec.Selector.MatchLabels["app"] {
				load.Budgets, load.lent = load.Budgets+1, true
				load.MaxUnavailable = spec.MaxUnavailable.IntValue()
			}
		}
		return nil
	})
}

// RecallBudgets takes back those that were lent.
func (w *World) RecallBudgets() {
	for _, load := range w.workloads {
		if load.lent {
			load.Budgets, load.lent = load.Budgets-1, false
		}
	}
}

// RollByProvider replaces a group's outdated nodes as EKS does, so many at once: it launches as many, cordons all old ones, and
// evicts whatever budgets allow. It looks at no pod's fate. When it gives up, the old nodes take pods again.
func (w *World) RollByProvider(g *Group, atOnce int) error {
	var old []*Instance
	w.Do(func() {
		old = slices.DeleteFunc(slices.Clone(g.Members), func(i *Instance) bool { return i.Version == g.Version })
	})
	cordon := func(cordoned bool) {
		for _, instance := range old {
			instance.Cordoned = cordoned
		}
		w.schedulePending()
	}
	defer w.Do(func() { cordon(false) })
	for batch := range slices.Chunk(old, atOnce) {
		w.Do(func() {
			for range batch {
				g.launch()
			}
		})
		if !w.await(func() bool { return !slices.ContainsFunc(g.Members, func(i *Instance) bool { return i.Node == nil }) }) {
			return ErrNodeCreation
		}
		w.Do(func() { cordon(true) })
		if !w.await(func() bool { return w.evictFrom(batch) }) {
			return ErrPodEviction
		}
		time.Sleep(time.Minute)
		w.Do(func() {
			for _, instance := range batch {
				w.end(instance, "the provider")
			}
		})
	}
	return nil
}

// await has the patience of EKS.
func (w *World) await(reached func() bool) (done bool) {
	for end := time.Now().Add(15 * time.Minute); time.Now().Before(end); time.Sleep(10 * time.Second) {
		if w.Do(func() { done = reached() }); done {
			break
		}
	}
	return done
}

// evictFrom reports whether the instances were empty.
func (w *World) evictFrom(instances []*Instance) (empty bool) {
	empty = true
	for _, instance := range instances {
		for _, pod := range slices.Clone(instance.Pods) {
			if pod.workload.Daemon {
				continue
			}
			if empty = false; pod.Terminating() || !pod.workload.allows(pod) {
				continue
			}
			if pod.workload.irreplaceable() {
				w.harm("the provider evicted pod %s, which nothing brings back", pod)
			} else if pod.Ready && pod.workload.Replicas == 1 {
				w.checkSpared(pod)
			}
			w.stop(pod)
		}
	}
	return empty
}
