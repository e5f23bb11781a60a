package applier

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// turn orders deletions, so that a controller outlives all that needs it to go.
type turn int

const (
	turnExtensions turn = iota
	// turnFinalized has the custom resources, and whatever else has a finalizer.
	turnFinalized
	// A definition or a namespace takes along objects that others made, which may have finalizers too.
	turnDefinitions
	turnNamespaces
	turnWorkloads
	turnConfiguration
	turnIdentity
	turnLast
)

func turnOf(l leftover) turn {
	switch stage := l.traits().stage; {
	case stage == stageExtension:
		return turnExtensions
	case l.groupKind() == definitionKind:
		return turnDefinitions
	case stage == stageFoundation:
		return turnNamespaces
	// The finalizer of a volume waits for its pods, and not the reverse.
	case stage == stageCustom || !l.isStorage() && slices.ContainsFunc(l.live.finalizers, needsController):
		return turnFinalized
	default:
		return turnWorkloads + turn(stageWorkload-stage)
	}
}

func needsController(finalizer string) bool {
	return finalizer != metav1.FinalizerDeleteDependents && finalizer != metav1.FinalizerOrphanDependents
}

// assignTurns keeps a namespace for as long as any of the set's workloads in it.
func assignTurns(removals []*removal) {
	inhabited := map[string]bool{}
	for _, r := range removals {
		r.turn = turnOf(r.leftover)
		inhabited[r.Namespace] = inhabited[r.Namespace] || r.turn == turnWorkloads
	}
	for _, r := range removals {
		if r.turn == turnNamespaces && (inhabited[r.Name] || !slices.ContainsFunc(removals, func(other *removal) bool { return other.turn == turnWorkloads })) {
			r.turn = turnLast
		}
	}
}

// awaitsFinalizer says why the workloads must stay: a definition waits for consent, and deleting it will need its operator.
func (p *pass) awaitsFinalizer(ctx context.Context, leftovers []leftover, plan sweep) (why string) {
	for i, l := range leftovers {
		if l.groupKind() != definitionKind || !plan.verdicts[i].needsConsent || p.consents(l.ID) {
			continue
		}
		kind, served := p.catalog.match(l.Name)
		if !served {
			continue
		}
		// What cannot be listed holds nothing up.
		_ = p.client.metadataReader().each(ctx, kind.ref("", ""), "", func(object metav1.Object) {
			id := kind.ref(object.GetNamespace(), object.GetName()).ID
			if _, ours := p.inventory.records[id]; !ours && slices.ContainsFunc(object.GetFinalizers(), needsController) {
				why = fmt.Sprintf("it stays until %s is pruned, as the finalizer of %s may need it", l.ID, id)
			}
		})
	}
	return why
}

var deadWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)"`)

// dropDeadWebhooks prunes, ahead of its turn, a webhook that has left the set and that a failure says does not answer.
// Otherwise it would block the apply that pruning waits for. It reports whether that webhook is gone.
func (p *pass) dropDeadWebhooks(ctx context.Context, failure string) bool {
	match := deadWebhook.FindStringSubmatch(failure)
	if match == nil || p.options.Prune != PruneOn {
		return false
	}
	if dropped, asked := p.dead[match[1]]; asked {
		return dropped
	}
	p.dead[match[1]] = false
	rules, leftovers := p.sweepRules(), p.findLeftovers(ctx)
	for i, verdict := range rules.decide(leftovers).verdicts {
		l := leftovers[i]
		if verdict.fate != fateDelete || verdict.needsConsent && !p.consents(l.ID) || !strings.HasSuffix(l.Kind, "WebhookConfiguration") || !p.hasWebhook(ctx, l.ref, match[1]) {
			continue
		}
		r := &removal{leftover: l, change: Change{ID: l.ID, File: l.File, Consented: verdict.needsConsent}}
		if p.removeOne(ctx, rules, r); r.change.Outcome == Pruned {
			r.change.Detail, p.dead[match[1]], p.removed[l.ID] = "it does not answer, and so goes first", true, true
			p.report.Changes = append(p.report.Changes, r.change)
		}
	}
	return p.dead[match[1]]
}

func (p *pass) hasWebhook(ctx context.Context, r ref, name string) bool {
	configuration, err := p.client.whole(r).Get(ctx, r.Name, metav1.GetOptions{})
	if err != nil {
		return false
	}
	webhooks, _, _ := unstructured.NestedSlice(configuration.Object, "webhooks")
	return slices.ContainsFunc(webhooks, func(webhook any) bool {
		fields, _ := webhook.(map[string]any)
		return fields["name"] == name
	})
}
