package rolltest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

const (
	poolLabel, groupLabel = "pool", "group"
	masterPool            = "master"
)

func (g *Group) shape(version int, zone string) (labels map[string]string, taints []corev1.Taint) {
	labels = map[string]string{poolLabel: g.Pool, groupLabel: g.Name, corev1.LabelTopologyZone: zone}
	var keys []string
	if g.Shape != nil {
		further, tainted := g.Shape(version)
		maps.Copy(labels, further)
		keys = tainted
	}
	if g.Master {
		keys = append(keys, masterPool)
	}
	for _, key := range keys {
		taints = append(taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	return labels, taints
}

func (g *Group) cpu() int64 { return cmp.Or(g.CPU, 1<<30) }

// provision launches nodes for the pods that wait and that no booting node will have room for.
func (w *World) provision() {
	free := map[*Instance]int64{}
	for _, pod := range w.pending {
		for _, g := range w.groups {
			if pod.gone || !g.Autoscaled || g.Closed || g.Hindered != "" || !pod.workload.suits(g.shape(g.Version, g.Zones[0])) || pod.workload.CPU > g.cpu() {
				continue
			}
			i := slices.IndexFunc(g.Members, func(i *Instance) bool {
				return i.Node == nil && i.Version == g.Version && free[i]+g.cpu() >= pod.workload.CPU
			})
			if i < 0 && g.launch() {
				i, g.Desired = len(g.Members)-1, len(g.Members)
			}
			free[g.Members[i]] -= pod.workload.CPU
			break
		}
	}
}

// SetClosed implements nodegroup.Autoscaler.
func (w *World) SetClosed(_ context.Context, group string, closed bool) error {
	return w.change("SetClosed", group, func(g *Group) error {
		g.Closed = closed
		w.At(0, w.provision)
		return nil
	})
}

// SetSpare implements nodegroup.Autoscaler. No group is fixed here.
func (w *World) SetSpare(context.Context, string, bool) error { return errors.ErrUnsupported }

// Reserve implements drain.Cluster.
func (w *World) Reserve(_ context.Context, placeholder drain.Placeholder) error {
	return w.write("Reserve", func() error {
		if !slices.ContainsFunc(w.workloads, func(load *Workload) bool { return load.standsFor == placeholder.For && len(load.Pods) > 0 }) {
			load := &Workload{Namespace: drain.SystemNamespace, Name: "placeholder", Owner: drain.Bare, CPU: placeholder.Rules.Requests[corev1.ResourceCPU], rules: placeholder.Rules, standsFor: placeholder.For}
			w.workloads = append(w.workloads, load)
			w.create(load, nil)
		}
		return nil
	})
}

func (w *World) release(standsFor string) {
	for _, load := range w.workloads {
		for _, pod := range slices.Clone(load.Pods) {
			if pod.StandsFor == standsFor && pod.On != nil {
				w.remove(pod)
			} else if pod.StandsFor == standsFor {
				pod.gone = true
			}
		}
	}
	w.workloads = slices.DeleteFunc(w.workloads, func(load *Workload) bool { return load.standsFor == standsFor })
}

// Placeholders counts those that exist.
func (w *World) Placeholders() (n int) {
	for _, load := range w.workloads {
		if load.standsFor != "" {
			n += len(load.Pods)
		}
	}
	return n
}

// RemoveGroup ends all its instances, as the deletion of its stack does.
func (w *World) RemoveGroup(g *Group) {
	g.Closed, g.Size = true, nodegroup.Size{}
	for _, instance := range slices.Clone(g.Members) {
		w.end(instance, "deleting the group")
	}
	w.groups = slices.DeleteFunc(w.groups, func(other *Group) bool { return other == g })
}
