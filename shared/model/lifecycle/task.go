// Package lifecycle says which parts of a cluster a run may touch, and what it does about the others.
// It only decides: package step carries the decision out.
package lifecycle

import (
	"slices"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/suggest"
)

// Phase is a group of tasks that one team may own.
type Phase string

// The phases, in order.
const (
	Assets   Phase = "assets"
	Network  Phase = "network"
	Security Phase = "security"
	Cluster  Phase = "cluster"
	Addons   Phase = "addons"
)

// Phases lists the phases in order.
func Phases() []Phase { return []Phase{Assets, Network, Security, Cluster, Addons} }

// dependencies lists, for each phase, all that must exist before it.
var dependencies = map[Phase][]Phase{
	Security: {Network},
	Cluster:  {Assets, Network, Security},
	Addons:   {Assets, Network, Security, Cluster},
}

// Task is one kind of work.
type Task string

// The tasks.
const (
	Bucket         Task = "bucket"
	Files          Task = "files"
	NetworkStack   Task = "network-stack"
	SubnetTags     Task = "subnet-tags"
	Peering        Task = "peering"
	Secrets        Task = "secrets"
	SecurityStack  Task = "security-stack"
	EtcdStack      Task = "etcd-stack"
	ClusterStack   Task = "cluster-stack"
	ExtraStacks    Task = "extra-stacks"
	NodePools      Task = "node-pools"
	Roll           Task = "roll"
	KarpenterPools Task = "karpenter-pools"
	PoolRemoval    Task = "pool-removal"
	Manifests      Task = "manifests"
	Services       Task = "services"
)

// instances says what may follow a task's name and a slash.
type instances int

const (
	single instances = iota
	listedPools
	extraStacks
	// anyName is for what is no longer in the record.
	anyName
)

type kind struct {
	task      Task
	phase     Phase
	instances instances
	// partOf is the task whose overrides hold for this one too.
	partOf Task
	// alsoIn is a second phase that selects the task.
	alsoIn Phase
	// upkeep is work that no later phase depends on.
	upkeep bool
}

var kinds = []kind{
	{task: Bucket, phase: Assets},
	// A pool's files are rendered from the main stack's outputs, so the first ones cannot precede it.
	{task: Files, phase: Assets, alsoIn: Cluster, upkeep: true},
	{task: NetworkStack, phase: Network},
	{task: SubnetTags, phase: Network},
	// It runs late, when all route tables exist, but needs only the network.
	{task: Peering, phase: Network, upkeep: true},
	{task: Secrets, phase: Security},
	{task: SecurityStack, phase: Security},
	{task: EtcdStack, phase: Cluster},
	{task: ClusterStack, phase: Cluster},
	{task: ExtraStacks, phase: Cluster, instances: extraStacks},
	{task: NodePools, phase: Cluster, instances: listedPools},
	{task: Roll, phase: Cluster, instances: listedPools, partOf: NodePools, upkeep: true},
	{task: KarpenterPools, phase: Cluster, partOf: NodePools, upkeep: true},
	{task: PoolRemoval, phase: Cluster, instances: anyName, partOf: NodePools, upkeep: true},
	{task: Manifests, phase: Addons},
	{task: Services, phase: Addons},
}

// Tasks lists the tasks by phase.
func Tasks() []Task {
	tasks := make([]Task, len(kinds))
	for i, kind := range kinds {
		tasks[i] = kind.task
	}
	return tasks
}

func (t Task) kind() kind {
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.task == t }); i >= 0 {
		return kinds[i]
	}
	return kind{}
}

// Phase is the one that the task belongs to.
func (t Task) Phase() Phase { return t.kind().phase }

// Select checks the names of phases, and puts them in order. It returns nil for a run of all.
func Select(names []string) ([]Phase, error) {
	for _, name := range names {
		if !slices.Contains(Phases(), Phase(name)) {
			return nil, fault.Invalid("BadInput", "unknown phase %.64q: %s", name, choices(name, texts(Phases())))
		}
	}
	selected := slices.DeleteFunc(Phases(), func(p Phase) bool { return !slices.Contains(names, string(p)) })
	if len(selected) == 0 || len(selected) == len(Phases()) {
		return nil, nil
	}
	return selected, nil
}

// choices lists them all, even if one is near.
func choices(name string, all []string) string {
	list := "choose from " + Join(all, ", ")
	if nearest, ok := suggest.Nearest(name, all); ok {
		return "did you mean " + nearest + "? Or " + list
	}
	return list
}
