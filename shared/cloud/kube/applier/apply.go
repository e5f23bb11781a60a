package applier

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/shared/base/progress"
)

// converge applies the items, and tries again those whose failure may pass.
func (p *pass) converge(ctx context.Context, items []*item) (err error) {
	retrying := false
	p.poll(ctx, p.options.RetryFor, func() bool {
		items = filter(items, (*item).open)
		if retrying && slices.ContainsFunc(items, func(it *item) bool { return !it.known() }) {
			err = p.rediscover(ctx)
		}
		if retrying = true; err == nil {
			err = p.attempt(ctx, items)
		}
		if err != nil && p.dropDeadWebhooks(ctx, err.Error()) {
			err = nil
			return false
		}
		open := filter(items, (*item).open)
		for _, it := range open {
			if p.dropDeadWebhooks(ctx, it.detail) && p.report.DryRun {
				it.end(it.decision.outcome, notYetCheckable+"a webhook that does not answer is pruned first")
			}
		}
		if len(open) > 0 && open[0].retryable {
			p.say("retrying %s, such as %s: %s", progress.Count(len(open), "object"), open[0].ID, open[0].detail)
		}
		return err != nil || len(open) == 0
	})
	return err
}

// attempt gives each item one try, a stage at a time.
func (p *pass) attempt(ctx context.Context, items []*item) error {
	if err := p.prepare(ctx, items); err != nil {
		return err
	}
	var mu sync.Mutex
	tried, due := 0, len(filter(items, (*item).open))
	for current := stageFoundation; current <= stageExtension; current++ {
		batch := filter(items, func(it *item) bool { return it.traits().stage == current })
		if current == stageCustom && ctx.Err() == nil {
			if err := p.awaitDefinitions(ctx, batch); err != nil {
				return err
			}
		}
		p.holdDoomed(batch)
		concurrently(filter(batch, func(it *item) bool { return it.outcome == Pending }), func(it *item) {
			if !p.mayWrite(ctx) {
				return
			}
			after := p.apply(ctx, it)
			mu.Lock()
			defer mu.Unlock()
			tried++
			p.say("applying: %d of %d", tried, due)
			if after != nil {
				p.inventory.put(p.recordOf(it, after))
			} else if it.proven && it.outcome == Failed && !it.retryable {
				p.inventory.amend(it.ID, func(entry *record) { entry.Unproven = "" })
			}
		})
	}
	return nil
}

func (p *pass) recordOf(it *item, after *liveObject) record {
	entry := record{ID: it.ID, Resource: it.resource.Resource, File: it.object.File, Fields: after.fields, Replicas: it.object.Replicas}
	if !it.intact || !it.proven {
		entry.Unproven = p.inventory.records[it.ID].Unproven
	}
	if it.groupKind() == jobKind && childMap(it.fields(), "spec")["ttlSecondsAfterFinished"] != nil {
		entry.Ran = it.checksum
	}
	return entry
}

// apply carries out the item's decision. It returns the object as it then is, or nil if nothing was applied.
func (p *pass) apply(ctx context.Context, it *item) *liveObject {
	it.whole = nil
	d, err := it.decision, p.readDefinition(ctx, it)
	var after *liveObject
	var before *unstructured.Unstructured
	if err == nil && it.live == nil {
		after, err = p.create(ctx, it, it.body(p.set.Name, false))
	} else if err == nil {
		before, after, err = p.update(ctx, it)
	}
	if p.report.DryRun && err != nil {
		var why string
		if why, err = p.excuse(ctx, it, err); why != "" {
			it.end(d.outcome, why)
			p.compareWithFile(it, before)
			return nil
		}
	}
	switch {
	case err != nil && before != nil:
		after = p.recreate(ctx, it, before, err)
		p.compareWithFile(it, before)
	case err != nil:
		p.fail(it, err)
	case d.verify && after.fields == it.live.fields:
		it.end(Unchanged, "")
	default:
		it.end(d.outcome, d.detail)
	}
	if after != nil && !p.report.DryRun {
		it.appliedAt = time.Now()
	}
	return after
}

func (p *pass) applyOptions() metav1.PatchOptions {
	options := metav1.PatchOptions{FieldManager: FieldManager, Force: new(true)}
	if p.report.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return options
}

func (p *pass) create(ctx context.Context, it *item, body map[string]any) (*liveObject, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	object, err := p.client.metadataOf(it.ref).Patch(ctx, it.Name, types.ApplyPatchType, text, p.applyOptions())
	if err != nil {
		return nil, err
	}
	return digest(object), nil
}

// fail records an error as the item's outcome.
func (p *pass) fail(it *item, err error) {
	detail := p.explain(err, it)
	namespace, definer := p.containers(it)
	hopeless := apierrors.IsNotFound(err) && namespace != nil && namespace.outcome == Failed && !namespace.retryable
	staleSchema := p.justDefined(it) && definer.outcome == Updated
	// A quota learns of a deletion a moment later.
	staleQuota := it.replacing && quotaOfCounts.MatchString(err.Error())
	if (mayPass(err) || staleSchema || staleQuota) && !hopeless {
		it.retryLater(detail)
	} else {
		it.end(Failed, detail)
	}
}
