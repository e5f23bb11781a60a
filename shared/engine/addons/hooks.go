package addons

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/addon/chart"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/engine/deliver"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

const (
	// runAnnotation makes each run of a hook a new version of its object, so the applier can tell whether this one has been made.
	runAnnotation = "slipway.dev/hook-run"
	// hookTimeout holds where the wait for health is switched off, as what follows a hook relies on it.
	hookTimeout = 10 * time.Minute

	beforeCreation, onSuccess, onFailure = "before-hook-creation", "hook-succeeded", "hook-failed"
	// renewal is an event of Slipway's own, for the hooks that stay in the cluster and hold a certificate.
	renewal = "renewal"
)

// certificateHeader is PEM's, plain and in base64.
var certificateHeader = regexp.MustCompile(`-----BEGIN CERTIFICATE|LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0t`)

// hook is a chart's, in the form that a record keeps.
type hook struct {
	applier.ID
	File     string          `json:"file"`
	Manifest json.RawMessage `json:"manifest"`
	Events   []string        `json:"events"`
	Policies []string        `json:"policies"`
}

// hooksOf keeps the chart's order, which is by weight and then by name.
func hooksOf(found []chart.Hook, c *cluster) (hooks []hook) {
	for _, given := range found {
		h := hook{applier.IDOf(given.Object), given.File, given.JSON, given.Events, given.DeletePolicies}
		if served, namespaced := c.serves(h.ID); served && !namespaced {
			h.Namespace = ""
		}
		if h.has(install.before(), install.after(), upgrade.before(), upgrade.after()) && !h.runs() && !h.isDeleted(onSuccess) && certificateHeader.Match(h.Manifest) {
			h.Events = append(slices.Clone(h.Events), renewal)
		}
		hooks = append(hooks, h)
	}
	return hooks
}

func hooksFor(hooks []hook, events ...string) []hook {
	return slices.DeleteFunc(slices.Clone(hooks), func(h hook) bool { return !h.has(events...) })
}

func (h hook) has(events ...string) bool {
	return slices.ContainsFunc(events, func(event string) bool { return slices.Contains(h.Events, event) })
}

func without(events []string, event string) []string {
	return slices.DeleteFunc(slices.Clone(events), func(other string) bool { return other == event })
}

// eventsOf lists those of an operation that have hooks.
func eventsOf(hooks []hook, o operation) []string {
	return slices.DeleteFunc([]string{o.before(), o.after()}, func(event string) bool { return len(hooksFor(hooks, event)) == 0 })
}

// runs reports whether the hook is work that ends, and not just an object for such work to use.
func (h hook) runs() bool {
	return h.Group == "batch" && h.Kind == "Job" || h.Group == "" && h.Kind == "Pod"
}

// isDeleted never holds for what takes data along.
func (h hook) isDeleted(policy string) bool {
	return !h.IsPrecious() && (slices.Contains(h.Policies, policy) || policy == beforeCreation && h.runs())
}

// deletionsOf leaves out the objects whose definition is yet to come or has gone, as the applier refuses to delete a kind that it does not know.
func (r *release) deletionsOf(ctx context.Context, ids ...applier.ID) (deletions []source.Deletion, _ error) {
	c := &cluster{in: r.in}
	for _, id := range ids {
		// Every definition's group has a dot.
		if strings.Contains(id.Group, ".") {
			if err := c.lookOnce(ctx); err != nil {
				return nil, err
			} else if served, _ := c.serves(id); !served {
				continue
			}
		}
		deletions = append(deletions, source.Deletion{
			Kind: strings.TrimSuffix(id.Kind+"."+id.Group, "."), Namespace: id.Namespace, Name: id.Name, PropagationPolicy: string(metav1.DeletePropagationBackground),
		})
	}
	return deletions, nil
}

func (r *release) hookSet() string { return "hooks-" + r.name }

// hookChanges show the hooks that are due, each once.
func (r *release) hookChanges(hooks []hook) (changes []plan.Change) {
	for _, h := range hooksFor(hooks, r.record.Due...) {
		events := slices.DeleteFunc(slices.Clone(r.record.Due), func(event string) bool { return !slices.Contains(h.Events, event) })
		changes = append(changes, plan.Change{Action: plan.Create, Group: h.Group, Kind: h.Kind, Name: h.Path(), Source: h.File, Reason: strings.Join(events, " and ") + " hook"})
	}
	return changes
}

// runHooks runs an event's hooks one after the other, if they are due. Until the last has succeeded, the earlier ones are found done.
func (r *release) runHooks(all []hook, event string) task {
	return func(ctx context.Context, w step.Writers) (progress.Result, error) {
		if !slices.Contains(r.record.Due, event) {
			return step.Done, nil
		}
		hooks := hooksFor(all, event)
		for i, h := range hooks {
			result, failed, err := r.runHook(ctx, w, h, event)
			if failed {
				// The next try starts over, as Helm's would.
				r.record.Attempt++
				r.spend(hooks[:i], onSuccess)
				r.spend(hooks[i:i+1], onFailure)
				_, _ = r.inOrder(ctx, w, r.save, r.deleteSpent) // The hook's own failure says more, and the next try gets here again.
			}
			if err != nil {
				return result, fmt.Errorf("%s hook: %w", event, err)
			} else if !result.Done {
				result.Reason = event + " hook: " + result.Reason
			}
			if !result.Done || r.deferred {
				return result, nil
			}
		}
		r.record.Due = without(r.record.Due, event)
		r.note.Hooks, r.note.Awaited = deliver.Notes{}, ""
		r.spend(hooks, onSuccess)
		return r.inOrder(ctx, w, r.save, r.deleteSpent)
	}
}

// runHook reports a failure that trying the same object again cannot mend. A hook that only takes too long is left running, and awaited by the next run.
func (r *release) runHook(ctx context.Context, w step.Writers, h hook, event string) (_ progress.Result, failed bool, _ error) {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(h.Manifest); err != nil {
		return progress.Result{}, false, fmt.Errorf("reading %s: %w", h.ID, err)
	}
	run := fmt.Sprintf("%s of revision %d, attempt %d", event, r.record.Revision, r.record.Attempt+1)
	if err := unstructured.SetNestedField(object.Object, run, "metadata", "annotations", runAnnotation); err != nil {
		return progress.Result{}, false, fmt.Errorf("reading %s: %w", h.ID, err)
	}
	text, err := object.MarshalJSON()
	if err != nil {
		return progress.Result{}, false, err
	}
	set := applier.Set{Name: r.hookSet(), Objects: []source.Object{{
		Position: source.Position{File: h.File}, APIVersion: object.GetAPIVersion(), Kind: h.Kind, Namespace: h.Namespace, Name: h.Name, JSON: text,
	}}}
	if h.isDeleted(beforeCreation) {
		if set.Deletions.PreApply, err = r.deletionsOf(ctx, h.ID); err != nil {
			return progress.Result{}, false, err
		}
	}
	// Each hook has a clock of its own.
	var notes deliver.Notes
	if r.note.Awaited == h.String() {
		notes = r.note.Hooks
	}
	d := r.hookDelivery(&notes)
	if h.runs() {
		d.Options.HealthTimeout = cmp.Or(r.in.Settings.Manifests.HealthTimeout, hookTimeout)
	}
	result, report, err := r.deliver(ctx, w, d, set)
	if !result.Done {
		r.note.Hooks, r.note.Awaited = notes, h.String()
	}
	return result, slices.ContainsFunc(report.Unhealthy, func(a applier.Ailment) bool { return a.Final }), err
}

func (r *release) hookDelivery(notes *deliver.Notes) deliver.Delivery {
	own := r.in.Settings.Manifests
	options := applier.Options{Prune: applier.PruneOff, Namespaces: own.AllowedNamespaces, RetryFor: own.ApplyTimeout, ToCompletion: true}
	return r.watched(deliver.Delivery{In: r.in, Options: options, Notes: notes})
}

func (r *release) spend(hooks []hook, policy string) {
	for _, h := range slices.Backward(hooks) {
		if h.isDeleted(policy) {
			r.record.Spent = append(r.record.Spent, h.ID)
		}
	}
}

func (r *release) deleteSpent(ctx context.Context, w step.Writers) (progress.Result, error) {
	if len(r.record.Spent) == 0 {
		return step.Done, nil
	}
	deletions, err := r.deletionsOf(ctx, r.record.Spent...)
	if err != nil {
		return progress.Result{}, err
	}
	set := applier.Set{Name: r.hookSet(), Deletions: source.Deletions{PostApply: deletions}}
	if result, _, err := r.deliver(ctx, w, r.hookDelivery(&r.note.Hooks), set); err != nil || !result.Done {
		return result, err
	}
	r.record.Spent, r.note.Hooks = nil, deliver.Notes{}
	return r.save(ctx, w)
}
