// Package subnets marks the subnets in which the cluster's controllers may place load balancers.
package subnets

import (
	"context"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/ec2api"
	"github.com/slipway-dev/slipway/shared/cloud/network"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Step tags the candidates that were discovered with the inputs, or after the network stack.
var Step = step.Step{
	Function: workflow.TagSubnets, Condition: "SubnetsTagged", Timeout: 10 * time.Minute,
	States: workflow.States{Task: "Tag subnets", Question: "Subnets tagged?", Waiting: "Wait for subnet tags"},
	Work: func(in *step.Inputs) step.Work {
		return step.Stages(stage(func(ctx context.Context) ([]step.Action, error) { return tag(ctx, in) }))
	},
}

// Untag is the teardown's stage. A cluster whose main stack stays may live on, and so keeps its tags.
func Untag(in *step.Inputs) step.Stage {
	return stage(func(ctx context.Context) ([]step.Action, error) {
		if stays, err := in.StackStays(ctx, in.Cluster.LocalID); stays || err != nil {
			return step.One(step.Keeping("tags on subnets", "the main stack stays"), err)
		}
		plans, err := tagsOf(in, in.Clients).PlanRemoval(ctx)
		return step.One(actionFor(in, plans, ""), err)
	})
}

func stage(planner func(context.Context) ([]step.Action, error)) step.Stage {
	return step.Stage{Section: step.Section{Name: "subnets", Title: "Subnet tags"}, Tasks: step.For(lifecycle.SubnetTags), Subject: "tags on subnets", Plan: planner}
}

func tagsOf(in *step.Inputs, clients step.Clients) network.Tags {
	return network.Tags{API: ec2api.New(clients.AWS), Table: clients.Table, Cluster: in.Cluster}
}

func tag(ctx context.Context, in *step.Inputs) ([]step.Action, error) {
	if in.Pin.Discovered.NetworkAwaited {
		return nil, lifecycle.Required.Lacks(lifecycle.NetworkStack, "the cluster's network")
	}
	candidates := in.Pin.Discovered.CandidateSubnets
	plans, err := tagsOf(in, in.Clients).Plan(ctx, candidates)
	if err != nil {
		return nil, err
	}
	action := actionFor(in, plans, plans[0].String())
	action.Unchanged = len(candidates) - len(plans.Joined().Add)
	action.Finding = func(context.Context) (lifecycle.Finding, error) { return plans.Finding(len(candidates)), nil }
	if in.Ahead.NewSubnets {
		action.Unseen = []string{"the subnets that the network stack makes get the cluster's tag"}
	}
	return step.One(action, nil)
}

func actionFor(in *step.Inputs, plans network.TagPlans, outcome string) step.Action {
	action, all := step.Action{}, plans.Joined()
	for _, id := range all.Add {
		change := plan.Change{Action: plan.Create, Kind: "tag on", Name: id}
		if slices.Contains(all.First, id) {
			change.Reason = "its first cluster tag: the load balancer controllers of other clusters stop using it"
		}
		action.Changes = append(action.Changes, change)
	}
	for _, id := range all.Remove {
		action.Changes = append(action.Changes, plan.Change{Action: plan.Delete, Kind: "tag on", Name: id})
	}
	action.Apply = func(ctx context.Context, w step.Writers) (progress.Result, error) {
		return progress.Done("%s", outcome), tagsOf(in, w.Clients).Apply(ctx, plans)
	}
	return action
}
