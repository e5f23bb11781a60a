package stacks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// This file is about the updates for which EKS replaces a pool's nodes itself.

// mostInspected bounds the calls that only serve to explain a wait.
const mostInspected = 25

// replacement prepares the cluster for what the provider does to a group's nodes because of the update.
func (p *poolStack) replacement(ctx context.Context, group nodegroup.Group, effect nodegroup.Effect) step.Action {
	nodes := &plan.Nodes{Count: len(group.Instances), Of: len(group.Instances)}
	return step.Action{
		Section: step.NodesSection, Refusal: p.checkSkipped(ctx, group),
		Changes: []plan.Change{{Action: plan.Replace, Kind: "nodes of pool", Name: p.pool, Reason: "EKS does it, as " + effect.Replaces, Destructive: effect.Destructive, Nodes: nodes}},
		Explain: func(ctx context.Context, action *step.Action) (err error) {
			if nodes.Blockers, err = p.blockers(ctx, group.Instances); err != nil {
				action.Warnings = append(action.Warnings, fmt.Sprintf("disruption budgets could not be checked: %v", err))
			}
			return nil
		},
		Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
			return p.shelter.Prepare(ctx, p.nodes, w, group)
		},
	}
}

func (p *poolStack) checkSkipped(ctx context.Context, group nodegroup.Group) error {
	skipped := p.nodes.In.Options.SkipNodes
	if len(skipped) == 0 {
		return nil
	}
	nodes, err := p.nodes.Nodes(ctx)
	joined := nodegroup.ByInstance(nodes)
	for _, instance := range group.Instances {
		if drain.Names(skipped, instance.ID, joined[instance.ID]) {
			return fault.Refused("OptionDoesNotApply", "--skip-node cannot keep %s, as EKS replaces all nodes of pool %s: withdraw it with `slipway cancel`, or keep them all with --lifecycle-overrides roll/%[2]s=Ignore", instance.ID, p.pool)
		}
	}
	return err
}

// verify follows the update.
func (p *poolStack) verify(context.Context) ([]step.Action, error) {
	if p.shelter.Baseline == nil {
		return nil, nil
	}
	return step.One(step.Action{Apply: func(ctx context.Context, _ step.Writers) (progress.Result, error) {
		return p.shelter.Verify(ctx, p.nodes, p.pool)
	}}, nil)
}

// recallBudgets follows all pools. The workloads' own budgets may come with the manifests, and no pod can be evicted that two select.
func (s *stacks) recallBudgets(context.Context) ([]step.Action, error) {
	if !s.in.State().LentBudgets {
		return nil, nil
	}
	return step.One(step.Action{
		Section: step.NodesSection, Changes: []plan.Change{{Action: plan.Delete, Kind: "temporary", Name: "disruption budgets", Incidental: true, Reason: "EKS is done with the nodes"}},
		Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
			_, err := roll.OfStacks(s.in).RecallBudgets(ctx, w)
			return step.Done, err
		},
	}, nil)
}

func (p *poolStack) blockers(ctx context.Context, instances []nodegroup.Instance) ([]string, error) {
	api, err := p.nodes.Connect(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	ids := nodegroup.IDs(instances)
	return roll.Blockers(ctx, api, slices.DeleteFunc(nodes, func(node drain.Node) bool { return !slices.Contains(ids, node.InstanceID) }))
}

// explainFailure names the budgets, of which EKS says nothing when it gives up.
func (p *poolStack) explainFailure(ctx context.Context, _ step.Writers, failure error) error {
	if !strings.Contains(failure.Error(), "PodEvictionFailure") {
		return failure
	}
	groups, err := p.groups(ctx)
	var instances []nodegroup.Instance
	for _, group := range groups {
		instances = append(instances, group.Instances...)
	}
	var held []string
	if err == nil {
		held, err = p.blockers(ctx, instances)
	}
	if err != nil || len(held) == 0 {
		return fmt.Errorf("%w; no disruption budget can be found that holds a pod of pool %s now", failure, p.pool)
	}
	return fmt.Errorf("%w; %s", failure, progress.Names(held))
}

// during says what the provider is doing while the stack is busy. Failing to find out stops nothing.
func (p *poolStack) during(ctx context.Context) (text string, left int) {
	groups, err := p.groups(ctx)
	var outdated []nodegroup.Instance
	for _, group := range slices.DeleteFunc(groups, func(g nodegroup.Group) bool { return !g.ProviderRolls() }) {
		text += group.Complaints
		outdated = append(outdated, slices.DeleteFunc(slices.Clone(group.Instances), func(i nodegroup.Instance) bool { return group.Launches.Outdated(i) == "" })...)
	}
	if len(outdated) > 0 {
		if p.held == nil {
			p.held = new([]string)
			*p.held, err = p.blockers(ctx, outdated[:min(len(outdated), mostInspected)])
		}
		if len(*p.held) > 0 {
			text = " (" + progress.Names(*p.held) + ")" + text
		}
		text = fmt.Sprintf("; EKS has %s of pool %s left to replace%s", progress.Count(len(outdated), "node"), p.pool, text)
	}
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("reading the progress of a node group")
	}
	return text, len(outdated)
}
