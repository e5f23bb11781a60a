package step

import (
	"fmt"
	"slices"
	"sync"

	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/engine/redact"
)

// Forecast lets a plan read ahead. Each action's Explain adds what later steps would find after it, and those consult it in Plan.
type Forecast struct {
	// NewCluster says that there is no API server to ask yet, and MainStackChanges that the main stack's outputs are stand-ins.
	NewCluster, MainStackChanges bool
	// NewVPC says that the cluster's VPC is yet to be made, and NewSubnets that its subnets are not known.
	NewVPC, NewSubnets bool
	// Refused says that the run ends early, so that what is missing from then on is no further problem.
	Refused bool
	// Kubernetes is the version that the control plane was found to run.
	Kubernetes string

	// Redactor is nil outside Explain.
	Redactor *redact.Redactor
	// DetectDrift asks for what was changed outside CloudFormation too, which takes a while.
	DetectDrift bool
	// Detections, if set, spare the plan that wait: it is made again once they have ended.
	Detections *cloudformation.Detections
	// ChangeSets are given, and removed, by whoever asks for the plan.
	ChangeSets *cloudformation.ChangeSets

	planning bool
	mu       sync.Mutex
	later    []string
	changes  int
	// pools are those whose stacks change, with their groups as they will be, by name.
	pools map[string]map[string]nodegroup.Group
	// deleted are stacks and instances.
	deleted []string
	applied []source.Object
	// releases are by add-on.
	releases map[string]string
}

// IsPlan reports whether the actions are only collected.
func (f *Forecast) IsPlan() bool { return f.planning }

// Apply notes Kubernetes objects that are applied.
func (f *Forecast) Apply(objects []source.Object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.applied = append(f.applied, objects...)
}

// Applied returns what Apply was told.
func (f *Forecast) Applied() []source.Object {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.applied)
}

// MoveAddon notes that an EKS add-on, or a chart by the name of its set, gets a release ahead of its turn. Parallel stages must not call it.
func (f *Forecast) MoveAddon(name, release string) {
	if f.releases == nil {
		f.releases = map[string]string{}
	}
	f.releases[name] = release
}

// AddonRelease returns what MoveAddon was told, or "".
func (f *Forecast) AddonRelease(name string) string { return f.releases[name] }

// Later says what is known only once part of the plan has been carried out.
func (f *Forecast) Later(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.later = append(f.later, fmt.Sprintf(format, args...))
}

// ChangesAnything reports whether the plan has a change so far.
func (f *Forecast) ChangesAnything() bool { return f.changes > 0 }

// ChangePool notes that a pool's stack is created or updated, and what becomes of its present groups.
func (f *Forecast) ChangePool(pool string, groups map[string]nodegroup.Group) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pools == nil {
		f.pools = map[string]map[string]nodegroup.Group{}
	}
	f.pools[pool] = groups
}

// Pool returns what ChangePool was told.
func (f *Forecast) Pool(pool string) (groups map[string]nodegroup.Group, changes bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	groups, changes = f.pools[pool]
	return groups, changes
}

// Delete notes stacks or instances that go. Parallel stages must not call it.
func (f *Forecast) Delete(names ...string) { f.deleted = append(f.deleted, names...) }

// Deletes reports whether a stack or an instance goes.
func (f *Forecast) Deletes(name string) bool { return slices.Contains(f.deleted, name) }
