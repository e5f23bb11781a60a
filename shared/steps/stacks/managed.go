package stacks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/deploy"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// This file is about the updates for which EKS replaces a pool's nodes itself.

// mostInspected bounds the calls that only serve to explain a wait.
const mostInspected = 25

func (p *poolStack) disruption(effect nodegroup.Effect) step.Disruption {
	return step.Disruption{What: fmt.Sprintf("the update that has EKS replace the nodes of pool %s (%s)", p.pool, effect.Replaces), Pools: []string{p.pool}}
}

// renewal has the provider undo a change by hand, under the same rules as an update of the stack. A pending update that replaces the nodes comes first.
func (p *poolStack) renewal(ctx context.Context, group nodegroup.Group, drift nodegroup.Drift) []step.Action {
	if drift.Why == "" || p.effects[group.Name].Replaces != "" {
		return nil
	}
	renew := step.Action{
		Section: step.NodesSection, Changes: changedByHand(group, drift.Why), Refusal: drift.Refusal,
		Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
			live, err := p.writable(ctx, w, group)
			if err != nil {
				return progress.Result{}, err
			}
			begun, err := live.Kind.(nodegroup.Renewer).Renew(ctx, live, drift.Request)
			if errors.Is(err, nodegroup.ErrBusy) {
				return progress.Wait("group %s is busy", group.Name), nil
			} else if err != nil {
				return progress.Result{}, err
			}
			p.shelter.Renewal, p.shelter.Updating = roll.Renewal{Group: group.Name, ID: begun}, progress.Clock{}
			return progress.Moving("EKS is bringing group %s back to its stack", group.Name), nil
		},
	}
	if drift.Replaces == "" {
		return []step.Action{renew}
	}
	prepare := p.replacement(ctx, group, drift.Effect)
	prepare.Disrupts, renew.Disrupts = p.disruption(drift.Effect), p.disruption(drift.Effect)
	return []step.Action{prepare, renew}
}

// awaitProvider waits for an update that is not the stack's, whoever began it. Only its end shows what the group is left with.
func (p *poolStack) awaitProvider(group nodegroup.Group) step.Action {
	return step.Action{
		Section: step.NodesSection, Unseen: []string{"EKS is updating group " + group.Name},
		Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
			if begun := p.shelter.Renewal; begun.Group == group.Name {
				ended, err := group.Kind.(nodegroup.Renewer).Renewed(ctx, group, begun.ID)
				if err != nil {
					return progress.Result{}, p.explainFailure(ctx, w, err)
				}
				if ended {
					p.shelter.Renewal = roll.Renewal{}
					return progress.Moving("EKS has brought group %s back to its stack", group.Name), nil
				}
			}
			doing, left := p.during(ctx)
			result := progress.Result{Reason: "EKS is updating group " + group.Name + doing, Moving: left < p.shelter.Left}
			if p.shelter.Left = left; result.Moving {
				p.shelter.Updating.Restart()
			}
			return p.shelter.Updating.Limit(deploy.OperationLimit, "NodeGroupUpdateFailed", result)
		},
	}
}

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
			around, err := p.nodes.ProviderRoll(ctx, w, p.shelter)
			if err != nil {
				return progress.Result{}, err
			}
			return around.Prepare(ctx, group, effect.Shape)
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
	return step.One(step.Action{Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
		around, err := p.nodes.ProviderRoll(ctx, w, p.shelter)
		if err != nil {
			return progress.Result{}, err
		}
		return around.Verify(ctx, p.pool)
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
