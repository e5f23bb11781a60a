package roll

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
)

const (
	// readLag is how long Auto Scaling may take to show a write.
	readLag = 5 * time.Second
	// mostRounds bounds how often one poll goes back for more observations.
	mostRounds = 50
)

// write is a change of the roll's own that a listing has yet to show. Deciding without it would do it twice.
type write struct {
	at          time.Time
	group, what string
	shown       func(*nodegroup.Group) bool
}

func (r *Roller) observe(ctx context.Context) (*Observed, error) {
	groups, err := r.freshGroups(ctx)
	if err != nil {
		return nil, err
	}
	r.groups = map[string]*nodegroup.Group{}
	for i := range groups {
		r.groups[groups[i].Name] = &groups[i]
	}
	seen := &Observed{Groups: groups, Owned: r.owned, LaunchFailures: r.failures}
	if r.Task.needsNodes(groups) || r.Memory.Baseline != nil {
		if err := r.connect(ctx); err != nil {
			return nil, err
		}
		if seen.Nodes, err = r.cluster.Nodes(ctx); err != nil {
			return nil, fmt.Errorf("listing nodes: %w", err)
		}
	}
	// A node whose pods are all stopping may be found empty, and then goes in this very poll.
	r.recall, seen.Loads = &recalling{Cluster: r.cluster}, r.loads.current(seen.Nodes)
	stopping := slices.DeleteFunc(slices.Clone(seen.Nodes), func(node drain.Node) bool {
		load := seen.Loads[node.InstanceID]
		return load.Pods == 0 || load.Asked < load.Pods
	})
	err = r.sweep(ctx, stopping, drain.Drainer.Remaining)
	seen.Now, seen.Loads, r.hurry = time.Now(), r.loads.current(seen.Nodes), false
	return seen, err
}

func (r *Roller) freshGroups(ctx context.Context) ([]nodegroup.Group, error) {
	for {
		groups, err := r.Kinds.Groups(ctx)
		if err != nil {
			return nil, err
		}
		r.unseen = slices.DeleteFunc(r.unseen, func(w write) bool {
			i := slices.IndexFunc(groups, func(g nodegroup.Group) bool { return g.Name == w.group })
			return i < 0 || w.shown(&groups[i]) || time.Since(w.at) > readLag
		})
		if len(r.unseen) == 0 {
			return groups, nil
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause / 2):
		}
	}
}

// needsNodes is false for a stack update that drops nothing, which must get past a dead API server.
func (t *Task) needsNodes(groups []nodegroup.Group) bool {
	return t.Goal != Fit && (len(groups) > 0 || !t.Partial) || slices.ContainsFunc(groups, func(g nodegroup.Group) bool {
		most := g.Max
		if l, _ := readLedger(&g); l != nil {
			most = l.stack.Max
		}
		return t.covers(g.Pool) && g.Scaler != nil && max(g.Desired, len(g.Instances)) > t.maximum(&g, most)
	})
}

func (r *Roller) decide(ctx context.Context, seen *Observed) (Plan, error) {
	for range mostRounds {
		plan := Decide(&r.Task, seen, &r.Memory)
		if !plan.Needs.any() {
			return plan, plan.Err
		}
		if err := r.supply(ctx, seen, plan.Needs); err != nil {
			return Plan{}, err
		}
	}
	// Only a long run of blocked nodes gets here. The rest are taken as they come.
	for _, node := range seen.Nodes {
		if _, known := seen.Inspected[node.InstanceID]; !known {
			seen.Inspected[node.InstanceID] = drain.Load{Pods: 1}
		}
	}
	plan := Decide(&r.Task, seen, &r.Memory)
	if plan.Needs.any() {
		return Plan{}, fault.Transient("Unsettled", "the cluster could not be observed in full")
	}
	return plan, plan.Err
}

func (r *Roller) supply(ctx context.Context, seen *Observed, needs Needs) error {
	if seen.Inspected == nil {
		seen.Inspected, seen.Targets = map[string]drain.Load{}, map[nodegroup.Balancer]map[string]nodegroup.TargetState{}
	}
	var mutex sync.Mutex
	// Which nodes are fit decides what else is needed.
	if len(needs.Targets) > 0 {
		return parallel.Each(r.Parallel, needs.Targets, func(_ int, balancer nodegroup.Balancer) error {
			states, err := r.Balancers.Targets(ctx, balancer)
			mutex.Lock()
			defer mutex.Unlock()
			seen.Targets[balancer] = states
			return err
		})
	}
	if needs.Workloads {
		return r.observeWorkloads(ctx, seen)
	}
	if needs.Ping {
		seen.APIFailure = new("")
		if err := r.cluster.Ping(ctx); err != nil {
			*seen.APIFailure = fault.Shorten(err.Error(), 200)
		}
	}
	if needs.Owned {
		owned, err := r.Balancers.OwnedBalancers(ctx)
		if err != nil {
			return err
		}
		r.owned, seen.Owned = &owned, &owned
	}
	return parallel.Each(r.Parallel, needs.Inspect, func(_ int, node drain.Node) error {
		load, err := r.drainer(node).Inspect(ctx, node)
		mutex.Lock()
		defer mutex.Unlock()
		seen.Inspected[node.InstanceID] = load
		return err
	})
}

func (r *Roller) observeWorkloads(ctx context.Context, seen *Observed) (err error) {
	if err := r.connect(ctx); err != nil {
		return err
	}
	if seen.Workloads, err = r.cluster.Workloads(ctx); err != nil {
		return err
	}
	r.recall.Cluster, r.recall.workloads = r.cluster, seen.Workloads
	if r.Memory.Baseline == nil {
		r.Memory.Baseline, r.saved = baseline(&r.Task, seen), false
		r.Harms.holdTo(r.Memory.Baseline, &r.Task, seen)
	}
	return nil
}

// loads are what the latest tries found on the nodes that are being drained.
type loads struct {
	mutex sync.Mutex
	found map[string]drain.Load
	// final holds the nodes whose last check before termination found a pod that had come back.
	final map[string]bool
}

// current forgets the nodes that are no longer being drained.
func (l *loads) current(nodes []drain.Node) map[string]drain.Load {
	kept := make(map[string]drain.Load, len(l.found))
	for i := range nodes {
		if node := &nodes[i]; node.Mark.Stage == drain.Draining {
			if load, known := l.found[node.InstanceID]; known {
				kept[node.InstanceID] = load
			}
		}
	}
	l.found = kept
	return maps.Clone(kept)
}

// record returns what was known before.
func (l *loads) record(instance string, load drain.Load, final bool) (before drain.Load, known bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.final == nil {
		l.final = map[string]bool{}
	}
	before, known = l.found[instance]
	l.found[instance], l.final[instance] = load, final && load.Stuck()
	return before, known
}

func (l *loads) isFinal(instance string) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.final[instance]
}
