package applier

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/config/source"
)

// definitionLag bounds how long the server takes to serve a CRD that was just applied.
const definitionLag = 15 * time.Second

// prepare decides about each item, and lists in the inventory those that are about to be applied.
// They are left pending.
func (p *pass) prepare(ctx context.Context, items []*item) error {
	var refs []ref
	var observed []*item
	for _, it := range items {
		if twin := p.resolve(it); twin != nil {
			it.end(Failed, source.DefinedTwice(twin.object, it.object).Message)
		} else if reason := p.exclusion(it); reason != "" {
			it.end(Skipped, reason)
		} else if !it.known() {
			p.unknownKind(it)
		} else {
			refs, observed = append(refs, it.ref), append(observed, it)
		}
	}
	listed := false
	for i, seen := range p.inspect(ctx, observed, p.client.observe(ctx, refs...)) {
		it := observed[i]
		if seen.err != nil {
			p.fail(it, seen.err)
			continue
		}
		if it.live = seen.value; p.report.DryRun && p.removed[it.ID] {
			it.live = nil
		}
		if holder := p.holderOf(it); holder != "" {
			it.end(Unchanged, "set "+holder+" has it too, and applies it")
			p.inventory.forget(it.ID)
			continue
		}
		recorded, wasListed := p.inventory.records[it.ID]
		it.decision = decide(situation{
			id: it.ID, set: p.set.Name, checksum: it.checksum, replicas: it.object.Replicas, recorded: recorded, live: it.live,
			autoscaled: p.isAutoscaled(ctx, it, recorded), reconciler: p.reconcilerOf(ctx, it),
			undoEdits: it.live != nil && it.live.edited && undoesEdits(it.ID, it.fields()),
		})
		switch d := it.decision; {
		case d.outcome == Created || d.outcome == Updated:
			it.end(Pending, "")
			if !wasListed {
				recorded, listed = record{ID: it.ID, Resource: it.resource.Resource, File: it.object.File}, true
			}
			// Noted first, so that a call that is killed after the apply leaves the wait to the next.
			if it.proven = recorded.Unproven != p.edition; it.proven && it.mayAil() && p.options.HealthTimeout > 0 {
				recorded.Unproven, listed = p.edition, true
			}
			p.inventory.put(recorded)
		case d.outcome == Failed && d.detail == "":
			it.awaitRemoval(it.live)
		default:
			it.end(it.decision.outcome, it.decision.detail)
		}
	}
	if p.report.DryRun {
		p.foresee(ctx, items)
	}
	if !listed {
		return nil
	}
	if p.inventory.resourceVersion == "" {
		p.inventory.rebase()
	}
	return p.saveInventory(ctx)
}

// holdDoomed keeps open the items that look fine only because their namespace or definition has not gone yet.
func (p *pass) holdDoomed(items []*item) {
	for _, it := range items {
		namespace, definer := p.containers(it)
		for _, container := range []*item{namespace, definer} {
			if container != nil && container.vanishing && it.outcome != Skipped {
				it.retryLater(container.String() + " is still being deleted")
			}
		}
	}
}

// exclusion says why an item is not applied whatever the cluster holds, or returns "".
func (p *pass) exclusion(it *item) string {
	if it.object.Ignore {
		// The live object never gets the annotation, so only this keeps it from being pruned later.
		p.inventory.forget(it.ID)
		return ignoredFile
	}
	if it.ID == p.inventory.ID {
		return "it is this set's inventory"
	}
	if entry, ok := p.doomedBy(it); ok {
		return "post_apply deletes it, at " + entry.String()
	}
	return outside(p.options.Namespaces, it.ID)
}

func (p *pass) unknownKind(it *item) {
	why := p.catalog.whyUnknown(it.groupKind(), it.object.APIVersion)
	definer := p.definers[it.groupKind()]
	_, comes := p.comingDefinition(it)
	switch {
	case builtIn(it.Group) && !p.catalog.broken[it.Group]:
		it.end(Failed, why)
	case definer != nil && definer.outcome == Failed && !definer.retryable:
		it.end(Failed, "its definition, "+definer.Name+", failed")
	case p.report.DryRun && comes:
		it.end(Created, "") // foresee judges it.
	case p.report.DryRun && !p.catalog.broken[it.Group]:
		it.end(Created, notYetCheckable+why)
	default:
		it.retryLater(why)
	}
}

// justDefined says whether the server may still be catching up with the item's CRD.
func (p *pass) justDefined(it *item) bool {
	definer := p.definers[it.groupKind()]
	return definer != nil && time.Since(definer.appliedAt) < definitionLag
}

// awaitDefinitions waits until the CRDs just applied are established, which is when discovery lists them.
func (p *pass) awaitDefinitions(ctx context.Context, items []*item) error {
	unknown := filter(items, func(it *item) bool { return it.open() && !it.known() })
	expected := func(it *item) bool {
		_, served := p.catalog.find(it.groupKind(), it.object.APIVersion)
		return !served && p.justDefined(it)
	}
	var err error
	p.poll(ctx, definitionLag, func() bool {
		if slices.ContainsFunc(unknown, expected) {
			err = p.rediscover(ctx)
		}
		return err != nil || !slices.ContainsFunc(unknown, expected)
	})
	if err != nil {
		return err
	}
	return p.prepare(ctx, unknown)
}

func (p *pass) rediscover(ctx context.Context) error {
	fresh, err := p.client.discover(ctx)
	if err == nil {
		p.catalog = fresh
	}
	return err
}
