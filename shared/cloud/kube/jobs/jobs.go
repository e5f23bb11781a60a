// Package jobs runs pool services: in order within a pool, side by side across pools, and each only when it has changed.
package jobs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/keyring"
	"github.com/slipway-dev/slipway/shared/model/service"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Task is the services of one run.
type Task struct {
	Kube kubernetes.Interface
	// Cluster is the record without defaults, so that a pool has only its own items.
	Cluster      *cluster.Cluster
	Run, Version string
	Lists        []service.List
	Asked        workflow.ServiceOptions
	// Request is the serial number of the request that Asked came with.
	Request int64
	// Secret returns a generated secret by the name of its declaration.
	Secret func(ctx context.Context, name string) (keyring.Material, error)
	// JoinTimeouts say, by pool, how long a node that is not Ready is awaited.
	JoinTimeouts map[string]time.Duration
}

// Journal is what a pass reads and changes. The caller stores it afterwards; a pass whose journal is lost is only repeated.
type Journal struct {
	// Deployed outlasts the run. Its keys are those of the services.
	Deployed map[string]state.Service `json:"-"`
	// Jobs says that the cluster may hold Jobs or entries to clean up.
	Jobs bool `json:"-"`

	// Started marks the services whose Job has all it needs.
	Started map[string]bool `json:"started,omitempty"`
	// Settled keeps a service from running twice in a run, should its inputs change meanwhile.
	Settled map[string]Standing `json:"settled,omitempty"`
	// Unready is when a service first waited for nodes.
	Unready map[string]time.Time `json:"unready,omitempty"`
}

// Standing is how far a service or a pool is.
type Standing struct {
	Status  cluster.ConditionStatus `json:"status"`
	Reason  string                  `json:"reason"`
	Message string                  `json:"message,omitempty"`
}

// The reasons of a service that is done.
const (
	ran       = "Ran"
	unchanged = "Unchanged"
	noNodes   = "NoNodes"
)

func waiting(format string, args ...any) Standing {
	return Standing{cluster.Unknown, "Waiting", fmt.Sprintf(format, args...)}
}

func failed(reason, format string, args ...any) Standing {
	return Standing{cluster.False, reason, fault.Shorten(fmt.Sprintf(format, args...), 600)}
}

// Report has the standing of each pool that the run is for.
type Report struct {
	Pools map[string]Standing
	// Moved says that a Job was started or has ended.
	Moved bool
}

// Result is done once no pool can get further, and then fails if any pool has.
func (r Report) Result() (progress.Result, error) {
	lines := map[cluster.ConditionStatus][]string{}
	reason := ""
	for _, pool := range slices.Sorted(maps.Keys(r.Pools)) {
		standing := r.Pools[pool]
		lines[standing.Status] = append(lines[standing.Status], "pool "+pool+": "+standing.Message)
		if standing.Status == cluster.False && reason == "" {
			reason = standing.Reason
		}
	}
	switch {
	case len(lines[cluster.Unknown]) > 0:
		return progress.Result{Moving: r.Moved, Reason: strings.Join(slices.Concat(lines[cluster.Unknown], lines[cluster.False]), "; ")}, nil
	case reason != "":
		return progress.Result{}, fault.Failed(reason, "%s", strings.Join(lines[cluster.False], "; "))
	}
	return progress.Done("the services of %s are done", progress.Count(len(r.Pools), "pool")), nil
}

func (t *Task) selected() []service.List {
	return slices.DeleteFunc(slices.Clone(t.Lists), func(list service.List) bool {
		return len(t.Asked.Pools) > 0 && !slices.Contains(t.Asked.Pools, list.Pool)
	})
}

// Advance takes every pool as far as it can go without waiting.
func (t *Task) Advance(ctx context.Context, journal *Journal) (Report, error) {
	p, err := t.newPass(ctx, journal)
	if err != nil {
		return Report{}, err
	}
	lists := t.selected()
	at, pools := make([]int, len(lists)), map[string]Standing{}
	for further := true; further; {
		further = false
		for i, list := range lists {
			if status := pools[list.Pool].Status; status == cluster.True || status == cluster.False {
				continue
			}
			if at[i] == len(list.Services) {
				pools[list.Pool] = p.summary(list)
				continue
			}
			next := list.Services[at[i]]
			arrived, behind := whoIsAt(next, lists, at, pools)
			if len(behind) > 0 {
				pools[list.Pool] = waiting("global service %s waits for the earlier services of pool %s", next.Name, progress.Names(behind))
				continue
			}
			standing, err := p.standing(ctx, next, arrived)
			if err != nil {
				return Report{}, fmt.Errorf("running service %s: %w", next.Key(), err)
			}
			if further = further || standing.Status != cluster.Unknown; standing.Status == cluster.True {
				at[i]++
			} else {
				pools[list.Pool] = standing
			}
		}
	}
	report := Report{Pools: pools, Moved: p.moved}
	if slices.ContainsFunc(lists, func(list service.List) bool { return pools[list.Pool].Status == cluster.Unknown }) {
		return report, nil
	}
	return report, p.cleanUp(ctx)
}

// whoIsAt parts the pools that have yet to pass a service. Only a global one is in several lists, and a pool that has failed does not hold it up.
func whoIsAt(next *service.Service, lists []service.List, at []int, pools map[string]Standing) (arrived, behind []string) {
	for i, list := range lists {
		if index := slices.Index(list.Services, next); index == at[i] {
			arrived = append(arrived, list.Pool)
		} else if index > at[i] && pools[list.Pool].Status != cluster.False {
			behind = append(behind, list.Pool)
		}
	}
	return arrived, behind
}

func (p *pass) summary(list service.List) Standing {
	names := map[string][]string{}
	for _, s := range list.Services {
		reason := p.journal.Settled[s.Key()].Reason
		names[reason] = append(names[reason], s.Name)
	}
	var parts []string
	say := func(reason, format string) {
		if len(names[reason]) > 0 {
			parts = append(parts, fmt.Sprintf(format, progress.Names(names[reason])))
		}
	}
	say(ran, "ran %s")
	say(unchanged, "nothing changed for %s")
	say(noNodes, "there are no nodes for %s")
	return Standing{cluster.True, "Done", strings.Join(parts, "; ")}
}
