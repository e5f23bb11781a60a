package teardown

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/engine/addons"
	"github.com/slipway-dev/slipway/shared/engine/addons/managed"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/state"
)

const handBackBudget = 30 * time.Second

// removeMarks lets an attached cluster go. What Slipway has made there runs on, since workloads may stand on it. Its pin says whether there may be marks.
func removeMarks(in *step.Inputs) step.Work {
	if in.Cluster.OnlyObserved() {
		return step.Work{}
	}
	stage := func(plan func(context.Context, *step.Inputs) ([]step.Action, error)) step.Stage {
		return step.Stage{Section: section, Tasks: step.For(lifecycle.Manifests), Subject: "marks", Plan: func(ctx context.Context) ([]step.Action, error) { return plan(ctx, in) }}
	}
	return step.Work{
		Stages:  []step.Stage{stage(handBackSets), stage(addons.Forget), stage(managed.Disown)},
		Summary: func() string { return "Slipway's marks are removed" },
	}
}

func handBackSets(ctx context.Context, in *step.Inputs) (actions []step.Action, _ error) {
	api, err := in.Kube(ctx)
	if err != nil {
		return nil, err
	}
	sets, err := applier.Sets(ctx, api)
	for _, set := range sets {
		actions = append(actions, step.Action{
			Changes: []plan.Change{{Action: plan.Update, Kind: "objects of", Name: set, Reason: "they lose Slipway's marks and inventory, and no pod restarts"}},
			Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
				config, err := w.KubeConfig(ctx)
				if err != nil {
					return progress.Result{}, err
				}
				done, err := applier.HandBack(ctx, config, set, applier.Options{Budget: handBackBudget})
				if done.Left > 0 {
					return progress.Moving("removing the marks of %s, with %s to go", set, progress.Count(done.Left, "object")), err
				}
				return step.Done, err
			},
		})
	}
	return actions, err
}

// listWhatStays names the stacks that are the user's from now on. They keep their tags, as an update of a pool's stack could replace its nodes.
func listWhatStays(in *step.Inputs) step.Work {
	return step.Stages(step.Stage{Section: section, Plan: func(ctx context.Context) ([]step.Action, error) {
		action := step.Action{Changes: []plan.Change{{Action: plan.Keep, Kind: "EKS cluster", Name: in.Cluster.LocalID, Reason: "it is let go, and its workloads run on"}}}
		said := "EKS cluster " + in.Cluster.LocalID + " is let go, and nothing in it was stopped"
		action.Apply = func(context.Context, step.Writers) (progress.Result, error) { return progress.Done("%s", said), nil }
		if in.Cluster.OnlyObserved() {
			return step.One(action, nil)
		}
		stacks, err := in.Stacks.List(ctx, in.Cluster.Owns)
		var names []string
		for _, stack := range stacks {
			names = append(names, stack.Name)
		}
		slices.Sort(names)
		for _, name := range names {
			action.Changes = append(action.Changes, plan.Change{Action: plan.Keep, Kind: "stack", Name: name, Reason: "workloads may need it, and it is yours from now on"})
		}
		if len(names) > 0 {
			said += "; these stacks stay, and are yours from now on: " + progress.Names(names)
		}
		// Lifting the shields would restart pods.
		if in.State().Shielded {
			said, action.Warnings = said+"; "+state.ShieldsWarning, []string{state.ShieldsWarning}
		}
		return step.One(action, err)
	}})
}
