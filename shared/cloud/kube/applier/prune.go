package applier

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/slipway-dev/slipway/shared/config/source"
)

// removal is a leftover on its way out.
type removal struct {
	leftover
	turn   turn
	change Change
}

// prune reports what has left the set and, after a clean apply, deletes it.
// It says whether a sweep remains that needs consent for its size.
func (p *pass) prune(ctx context.Context) (heldBack bool) {
	if len(p.report.With(Pending)) > 0 {
		return false
	}
	clean, rules, leftovers := p.report.clean(), p.sweepRules(), p.findLeftovers(ctx)
	if clean && p.options.Prune == PruneOn && p.failUnread(leftovers) {
		return true
	}
	plan := rules.decide(leftovers)
	needed := ""
	if clean && p.options.Prune == PruneOn {
		needed = p.awaitsFinalizer(ctx, leftovers, plan)
	}
	var removals []*removal
	for i, verdict := range plan.verdicts {
		l := leftovers[i]
		change := Change{ID: l.ID, File: l.File, Outcome: Skipped, Prunable: verdict.fate == fateDelete, NeedsConsent: verdict.needsConsent && !p.consents(l.ID)}
		heldBack = heldBack || change.NeedsConsent
		change.Consented = verdict.needsConsent && !change.NeedsConsent
		reason := verdict.detail
		switch {
		case verdict.fate == fateForget:
			p.inventory.forget(l.ID)
		case verdict.fate == fateKeep:
			// A finalizer that an earlier call left waiting still needs its controller.
			if l.live != nil && l.live.terminating && !l.isStorage() {
				removals = append(removals, &removal{leftover: l})
			}
		case p.options.Prune != PruneOn:
			reason = "pruning would delete it"
		case !clean:
			reason = "nothing is pruned until all is applied and healthy"
		case change.NeedsConsent:
			reason, p.report.Consent = "pruning it needs consent", plan.consent
		case needed != "" && turnOf(l) > turnNamespaces:
			reason = needed
		default:
			removals = append(removals, &removal{leftover: l, change: Change{ID: l.ID, File: l.File, Outcome: Pending, Consented: change.Consented}})
		}
		if reason != "" && p.options.Prune != PruneOff {
			change.Detail = "it left the set; " + reason
			p.report.Changes = append(p.report.Changes, change)
		}
	}
	p.remove(ctx, rules, removals)
	return plan.wholesale && (p.options.Prune != PruneOn || heldBack)
}

// failUnread holds back the whole sweep, whose size and order may depend on a leftover that the next try can read.
func (p *pass) failUnread(leftovers []leftover) (failed bool) {
	for _, l := range leftovers {
		if l.worthRereading {
			detail := "it left the set, and could not be read: " + strings.TrimSpace(l.unseen)
			p.report.Changes, failed = append(p.report.Changes, Change{ID: l.ID, File: l.File, Outcome: Failed, Detail: detail, Retryable: true}), true
		}
	}
	return failed
}

func (p *pass) sweepRules() sweepRules {
	rules := sweepRules{set: p.set.Name, namespaces: p.options.Namespaces, baseline: p.inventory.baseline, inventory: p.inventory.ID}
	rules.retire, rules.elsewhere = p.options.Retire, p.options.Elsewhere
	for _, it := range p.items {
		rules.wanted = append(rules.wanted, it.ref)
	}
	return rules
}

// findLeftovers leaves to deletions.yaml the objects that it names.
func (p *pass) findLeftovers(ctx context.Context) []leftover {
	wanted := make(map[ID]bool, len(p.items))
	for _, it := range p.items {
		if wanted[it.ID] = true; !it.known() {
			for _, namespace := range []string{"", cmp.Or(it.Namespace, source.DefaultNamespace)} {
				wanted[ID{Group: it.Group, Kind: it.Kind, Namespace: namespace, Name: it.Name}] = true
			}
		}
	}
	named := map[ID]bool{}
	for _, entry := range p.set.Deletions.PostApply {
		if kind, ok := p.catalog.match(entry.Kind); ok && entry.Name != "" {
			named[kind.ref(entry.Namespace, entry.Name).ID] = true
		}
	}
	var leftovers []leftover
	var refs []ref
	for _, entry := range p.inventory.sorted() {
		if wanted[entry.ID] || named[entry.ID] || (p.report.DryRun && p.removed[entry.ID]) {
			continue
		}
		l := leftover{record: entry, ref: ref{ID: entry.ID}}
		l.ref.resource.Resource = entry.Resource
		// A kind that discovery lacks is gone only if its definition is.
		probe := ref{ID{Name: entry.Resource + "." + entry.Group}, definitions}
		if kind, ok := p.catalog.find(entry.groupKind(), ""); ok {
			l.ref.resource = kind.resource
			probe = l.ref
		}
		leftovers, refs = append(leftovers, l), append(refs, probe)
	}
	for i, seen := range p.client.observe(ctx, refs...) {
		l := &leftovers[i]
		switch served := refs[i] == l.ref; {
		case seen.err != nil:
			l.unseen = p.sanitize(seen.err.Error())
			// A conversion webhook may have gone for good, and must not fail every later sync.
			l.worthRereading = mayPass(seen.err) && !strings.Contains(l.unseen, "conversion webhook") && outside(p.options.Namespaces, l.ID) == ""
		case served:
			l.live = seen.value
		case seen.value != nil || p.catalog.broken[l.Group]:
			l.unseen = "the cluster does not serve its kind at present"
		}
	}
	return leftovers
}

// remove deletes turn by turn, and stops at the first turn with a failure.
func (p *pass) remove(ctx context.Context, rules sweepRules, removals []*removal) {
	pending := func(r *removal) bool { return r.change.Outcome == Pending }
	assignTurns(removals)
	for current := turnExtensions; current <= turnLast && (rules.retire || slices.ContainsFunc(removals, pending)); current++ {
		batch := filter(removals, func(r *removal) bool { return r.turn == current })
		concurrently(filter(batch, pending), func(r *removal) {
			if !p.mayWrite(ctx) {
				return
			}
			// The server goes on calling a webhook for a moment after its deletion.
			p.poll(ctx, p.options.RetryFor, func() bool {
				p.removeOne(ctx, rules, r)
				return !r.change.Retryable
			})
		})
		// A finalizer needs the controller that a later turn may delete.
		holdsUp := func(r *removal) bool {
			return pending(r) && (current == turnFinalized || r.turn > turnNamespaces && r.turn < turnLast)
		}
		p.confirm(ctx, batch, rules.retire || current > turnExtensions && current <= turnNamespaces && slices.ContainsFunc(removals, holdsUp))
		if at := slices.IndexFunc(batch, func(r *removal) bool { return r.change.Outcome == Failed }); at >= 0 {
			for _, r := range filter(removals, pending) {
				r.change.Outcome, r.change.Prunable = Skipped, true
				r.change.Detail = "it left the set; " + batch[at].String() + " must go first"
			}
		}
	}
	for _, r := range removals {
		if r.change.Outcome == Failed {
			p.report.Changes = slices.DeleteFunc(p.report.Changes, func(c Change) bool { return c.ID == r.ID && c.Outcome == Skipped })
		}
		if r.change.Outcome != "" {
			p.report.Changes = append(p.report.Changes, r.change)
		}
	}
}

// removeOne deletes exactly the object that was judged. If that has changed since, it is judged again.
func (p *pass) removeOne(ctx context.Context, rules sweepRules, r *removal) {
	if r.change.Outcome, r.change.Detail, r.change.Retryable = Pruned, "", false; p.report.DryRun {
		return
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		err := p.client.metadataOf(r.ref).Delete(ctx, r.Name, metav1.DeleteOptions{
			Preconditions:     &metav1.Preconditions{UID: &r.live.uid, ResourceVersion: &r.live.resourceVersion},
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
		if !apierrors.IsConflict(err) {
			return err
		}
		seen := p.client.observe(ctx, r.ref)[0]
		if r.live = seen.value; r.live == nil {
			return seen.err
		}
		if verdict := rules.judge(r.leftover); verdict.fate != fateDelete {
			r.change.Outcome, r.change.Detail = Skipped, "it left the set; "+verdict.detail
			return nil
		}
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		r.change.Outcome, r.change.Detail, r.change.Retryable = Failed, "pruning it: "+p.sanitize(err.Error()), mayPass(err)
	}
}

// confirm strikes from the inventory what is really gone. With wait, what lingers is a failure.
func (p *pass) confirm(ctx context.Context, batch []*removal, wait bool) {
	if p.report.DryRun {
		return
	}
	lingering := filter(batch, func(r *removal) bool { return r.change.Outcome == Pruned || r.change.Outcome == "" })
	p.poll(ctx, p.options.RetryFor, func() bool {
		refs := make([]ref, len(lingering))
		for i, r := range lingering {
			refs[i] = r.ref
		}
		var left []*removal
		for i, seen := range p.client.observe(ctx, refs...) {
			r := lingering[i]
			if r.change.Detail = ""; seen.value == nil && seen.err == nil {
				p.inventory.forget(r.ID)
				continue
			}
			if left, r.change.Detail = append(left, r), "its removal is not confirmed yet"; seen.value != nil {
				r.change.Detail = terminatingDetail(seen.value)
			}
		}
		if lingering = left; wait && len(left) > 0 {
			p.say("waiting for %s: %s", left[0].ID, left[0].change.Detail)
		}
		return len(lingering) == 0 || !wait
	})
	if wait {
		for _, r := range lingering {
			r.change = Change{ID: r.ID, File: r.File, Outcome: Failed, Detail: r.change.Detail, Retryable: true}
		}
	}
}
