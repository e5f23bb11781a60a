// Package manifests applies a channel's add-ons and manifests, and checks that every instance is a Ready node.
package manifests

import (
	"context"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/addon/build"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/engine/addons"
	"github.com/slipway-dev/slipway/shared/engine/approval"
	"github.com/slipway-dev/slipway/shared/engine/deliver"
	"github.com/slipway-dev/slipway/shared/engine/deploy"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

const (
	// budget is how long one invocation applies objects.
	budget       = 45 * time.Second
	stackTimeout = time.Hour
)

// Step has a deadline for each kind of wait. Its Timeout only bounds their sum.
var Step = step.Step{
	Function: workflow.ApplyManifests, Condition: "ManifestsApplied", Timeout: 3 * time.Hour,
	States: workflow.States{Task: "Apply manifests", Question: "Manifests applied?", Waiting: "Wait for objects and nodes"},
	Check:  addons.Check,
	Work: func(in *step.Inputs) step.Work {
		m := &manifests{in: in, mayDefer: true}
		objects := step.Stage{Section: step.Section{Name: approval.Objects, Title: "Manifests"}, Tasks: step.For(lifecycle.Manifests)}
		early, apply, nodes := objects, objects, objects
		early.Plan, apply.Plan, nodes.Plan = m.objects(&m.deleteBefore), m.objects(&m.apply), m.awaitNodes
		own := addons.At(in, addons.BeforeManifests, &m.notes.Addons)
		return step.Work{Notes: &m.notes, Summary: m.summary, Stages: []step.Stage{
			early, m.deleteStacks(func(d render.StackDeletions) []string { return d.PreApply }),
			own.Sync(), apply, own.Remove(), m.deleteStacksAfter(),
			{Section: step.WithdrawalSection, Tasks: step.For(lifecycle.Manifests), Plan: m.recreateEntrances},
			nodes,
			step.Bookkeeping(func(_ context.Context, w step.Writers) error {
				if in.State().HealthDeferred {
					w.Need(needsHealth)
				}
				return nil
			}),
		}}
	},
}

type manifests struct {
	in    *step.Inputs
	notes struct {
		Objects deliver.Notes `json:"objects,omitzero"`
		Addons  addons.Notes  `json:"addons,omitempty"`
		// Waiting times the wait for a stack, or for nodes.
		Waiting progress.Clock `json:"waiting,omitzero"`
	}
	loaded, mayDefer    bool
	deleteBefore, apply step.Action
}

func (m *manifests) summary() string {
	return strings.Trim(m.notes.Objects.Summary()+"; "+m.notes.Addons.Summary(), "; ")
}

// objects plans one of the two actions that loading the set gives.
func (m *manifests) objects(action *step.Action) func(context.Context) ([]step.Action, error) {
	return func(ctx context.Context) ([]step.Action, error) {
		err := m.load(ctx)
		return step.One(*action, err)
	}
}

func (m *manifests) load(ctx context.Context) error {
	in := m.in
	if err := in.ReadOutputs(ctx); err != nil || m.loaded {
		return err
	}
	options, err := deliver.OptionsOfRun(ctx, in)
	if err != nil {
		return err
	}
	options.Budget, options.Elsewhere = budget, addons.Elsewhere(ctx, in, build.Manifests)
	delivery := deliver.Delivery{In: in, Options: options, Notes: &m.notes.Objects}
	if m.mayDefer {
		delivery.Options.Defer, delivery.Judged = m.deferrable, m.noteVerdict
	}
	set, err := deliver.Load(ctx, in.Renderer, options.Order)
	m.deleteBefore, m.apply = delivery.Actions(set)
	m.apply.Apply = func(ctx context.Context, w step.Writers) (progress.Result, error) {
		set, delivery := set, delivery
		// Nothing is deleted while the verdict on an add-on is out.
		if set.Deletions.PreApply = nil; m.mayDefer && len(in.State().Addons.Deferred) > 0 {
			set.Deletions.PostApply, delivery.Options.Prune = nil, applier.PruneOff
		}
		return delivery.Sync(ctx, w, set)
	}
	m.loaded = err == nil
	return err
}

// deleteStacks takes those that cf-deletions.yaml names in order, since one may import from the next.
func (m *manifests) deleteStacks(which func(render.StackDeletions) []string) step.Stage {
	in := m.in
	return step.Stage{Section: step.RemovalsSection, Tasks: step.For(lifecycle.Manifests), Parts: func(ctx context.Context) (stages []step.Stage, _ error) {
		if err := in.ReadOutputs(ctx); err != nil || !in.Policy.Of(lifecycle.Manifests, "").Writes() {
			return nil, err
		}
		deletions, err := in.Renderer.CFDeletions(ctx)
		for _, name := range which(deletions) {
			stages = append(stages, step.Stage{Tasks: step.For(lifecycle.ExtraStacks), Instances: []string{name}, Plan: func(ctx context.Context) ([]step.Action, error) {
				return m.deleteStack(ctx, name)
			}})
		}
		return stages, err
	}}
}

func (m *manifests) deleteStack(ctx context.Context, name string) ([]step.Action, error) {
	live, err := m.in.Stacks.Get(ctx, name)
	if live == nil {
		m.notes.Waiting = progress.Clock{}
		return nil, err
	}
	action := deploy.Deletion(m.in, *live, cloudformation.Named(m.in.Cluster), "cf-deletions.yaml names it")
	remove := action.Apply
	action.Apply = func(ctx context.Context, w step.Writers) (progress.Result, error) {
		result, err := remove(ctx, w)
		if err != nil {
			return result, err
		}
		return m.notes.Waiting.Limit(stackTimeout, "StackDeletionTimedOut", result)
	}
	return step.One(action, nil)
}

// awaitNodes follows the apply, since a node may have been waiting for its network plugin.
func (m *manifests) awaitNodes(context.Context) ([]step.Action, error) {
	return step.One(step.Action{Apply: func(ctx context.Context, _ step.Writers) (progress.Result, error) {
		stragglers, err := roll.OfStacks(m.in).Stragglers(ctx)
		if err != nil {
			return progress.Result{}, err
		}
		pools, err := m.in.PoolSettings()
		var names []string
		var limit time.Duration
		for _, straggler := range stragglers {
			// A pool that has left the record is about to be deleted, healthy or not.
			if own, listed := pools[straggler.Pool]; listed {
				names, limit = append(names, straggler.String()), max(limit, own.Roll.JoinTimeout)
			}
		}
		if len(names) == 0 {
			return step.Done, err
		}
		return m.notes.Waiting.Limit(limit, "NodesNotReady", progress.Wait("the manifests are applied, and not every instance is a Ready node: %s", progress.Names(names)))
	}}, nil)
}
