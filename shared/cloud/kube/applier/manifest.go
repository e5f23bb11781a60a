// Package applier makes a cluster hold a named set of Kubernetes objects: it applies them on the
// server's side, waits for their health, and prunes what has left the set.
//
// A call observes, does a bounded amount and reports. It may be killed at any point, because an object
// enters the inventory before it is first applied and leaves only once it is seen to be gone.
package applier

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// FieldManager owns the fields that are applied.
const FieldManager = "slipway"

// Set is what a cluster should hold.
type Set struct {
	// Name binds the marks and the inventory. Pruning deletes only objects that were applied under the same name.
	Name      string
	Objects   []source.Object
	Deletions source.Deletions
}

// PruneMode says what happens to objects that have left the set.
type PruneMode int

const (
	// PruneDryRun reports them.
	PruneDryRun PruneMode = iota
	// PruneOn deletes them.
	PruneOn
	// PruneOff only remembers them.
	PruneOff
)

// Options control a call. The zero value applies once, waits for nothing and prunes nothing.
type Options struct {
	Prune PruneMode
	// AllowPruneAll consents to an empty set, a large sweep, and the loss of namespaces, CRDs and volumes.
	AllowPruneAll bool
	// Consents, if set, gives the same consent for single objects.
	Consents func(ID) bool
	// Retire says that the set is meant to be empty. Its size then needs no consent, each deletion is awaited, and the inventory goes last.
	Retire bool
	// Elsewhere, if set, names the other sets that have an object too. It is not pruned then, nor taken from one of them.
	Elsewhere func(ID) []string
	// Namespaces, if any, are the only ones that are written to. Cluster-wide objects are not limited.
	Namespaces []string
	// Order lists components, each applied before the next. The rest go where * stands, or last.
	Order []string

	// RetryFor is how long unknown kinds and passing errors are tried again.
	RetryFor time.Duration
	// HealthTimeout, if set, is how long to wait for the objects that this edition of the set has changed to become healthy.
	HealthTimeout time.Duration
	// ToCompletion has a Pod count as healthy only once it has succeeded.
	ToCompletion bool
	// Revision tells two editions apart whose objects are the same.
	Revision string
	// Defer, if set, says whether later work of the caller may cure an ailment. The wait then ends without a
	// verdict, and nothing is deleted.
	Defer func(Ailment) bool
	// Alone says that nothing precedes the set, so that a plan may refuse a kind that nothing in the set could define.
	Alone bool
	// Earlier are the objects that other sets of the same change apply first. A plan counts their definitions, namespaces,
	// accounts, classes and roles as there.
	Earlier []source.Object
	// Budget, if set, is the time after which the call starts no more work. The next call resumes.
	Budget time.Duration

	// InventoryNamespace defaults to kube-system.
	InventoryNamespace string
	// Mask hides secret values in the text that the server returns.
	Mask func(string) string
	// Say hears, every few seconds, what a long call is doing.
	Say func(string)
	// Compare, if set, is given each object that a plan updates. Calls may overlap.
	Compare func(Comparison)
}

// Sync runs the pre_apply deletions, applies, waits for health, prunes and runs the post_apply deletions.
// What went wrong with single objects is in the report, not the error. There is a report even with an error.
func Sync(ctx context.Context, config *rest.Config, set Set, options Options) (*Report, error) {
	return run(ctx, config, set, options, false, (*pass).sync)
}

// Plan reports what Sync would do. Its client can send nothing but reads and server-side dry runs.
func Plan(ctx context.Context, config *rest.Config, set Set, options Options) (*Report, error) {
	return run(ctx, config, set, options, true, (*pass).sync)
}

// DeleteBefore runs only the pre_apply deletions, for a caller with work between them and Sync.
func DeleteBefore(ctx context.Context, config *rest.Config, set Set, options Options) (*Report, error) {
	return run(ctx, config, set, options, false, func(p *pass, ctx context.Context) error {
		return p.runDeletions(ctx, set.Deletions.PreApply, true)
	})
}

func run(ctx context.Context, config *rest.Config, set Set, options Options, dryRun bool, work func(*pass, context.Context) error) (*Report, error) {
	p := &pass{saidAt: time.Now(), set: set, options: options, report: &Report{Set: set.Name, DryRun: dryRun, Changes: []Change{}}}
	p.options.InventoryNamespace = cmp.Or(options.InventoryNamespace, "kube-system")
	if options.Mask == nil {
		p.options.Mask = func(text string) string { return text }
	}
	if options.Elsewhere == nil {
		p.options.Elsewhere = func(ID) []string { return nil }
	}
	if options.Budget > 0 {
		p.stopAt = time.Now().Add(options.Budget)
	}
	for _, name := range append([]string{set.Name, p.options.InventoryNamespace}, options.Namespaces...) {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return p.report, fault.Invalid("BadName", "%q cannot name a set or a namespace: use at most 63 lower-case letters, digits and hyphens", name)
		}
	}
	if err := p.open(ctx, config); err != nil {
		return p.report, err
	}
	err := work(p, ctx)
	for _, warning := range p.client.warnings.list() {
		p.report.Warnings = append(p.report.Warnings, p.sanitize(warning))
	}
	return p.report, cmp.Or(err, ctx.Err())
}
