package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// restore brings back the groups that someone has resized, or given something else to launch. CloudFormation would not:
// it sends only what differs between two templates. The roll would then take the hand's work for the channel's.
func (p *poolStack) restore(ctx context.Context, seen cloudformation.Observed) (actions []step.Action, _ error) {
	groups, err := p.groups(ctx)
	if err != nil {
		return nil, err
	}
	declared, maxima := p.nodes.In.Stacks.Declared(p.Spec, seen), map[string]int{}
	for _, group := range groups {
		has, err := roll.LimitsWithoutRoll(group)
		if err != nil {
			return nil, err
		}
		least, most := declared.Limits(group.LogicalID)
		limits := nodegroup.Limits{Min: *cmp.Or(least, &has.Min), Max: *cmp.Or(most, &has.Max)}
		spec, launches, err := group.Kind.Declared(ctx, group, declared)
		if err != nil {
			return nil, fmt.Errorf("group %s: %w", group.Name, err)
		}
		// A pending update may move the one limit past the other.
		if limits == has && launches == nil || limits.Min > limits.Max || group.Updating {
			continue
		}
		action := p.restoration(group, has, limits, spec, launches)
		if limits != has && group.Desired > limits.Max {
			if maxima[group.LogicalID] = limits.Max; group.Scaler == nil {
				action.Refusal = fault.Refused("PoolTooLarge", "pool %s: node group %s was resized by hand to %s, more than its maximum of %d, and EKS scales in whatever disruption budgets say: "+
					"raise max_size, or drain the surplus and lower the group's desired size", p.pool, group.Name, progress.Count(group.Desired, "node"), limits.Max)
			}
		}
		actions = append(actions, action)
	}
	if len(maxima) == 0 {
		return actions, nil
	}
	room, err := p.nodes.MakeRoom(ctx, p.pool, maxima)
	return append([]step.Action{room}, actions...), err
}

func (p *poolStack) restoration(group nodegroup.Group, has, limits nodegroup.Limits, spec nodegroup.Spec, launches any) step.Action {
	var changed []string
	if limits != has {
		changed = append(changed, fmt.Sprintf("its size is %d to %d, not %d to %d", has.Min, has.Max, limits.Min, limits.Max))
	}
	if spec.Template != group.Launches.Template {
		changed = append(changed, fmt.Sprintf("it has %s, not %s", group.Launches.Template, spec.Template))
	} else if launches != nil {
		changed = append(changed, "its mixed instances policy is not its stack's")
	}
	return step.Action{
		Section: step.NodesSection,
		Changes: []plan.Change{{Action: plan.Update, Kind: "group", Name: p.pool + "/" + group.LogicalID, Reason: "it was changed outside its stack: " + strings.Join(changed, ", and ")}},
		Explain: func(context.Context, *step.Action) error {
			earlier, _ := p.nodes.In.Ahead.Pool(p.pool)
			groups, after := map[string]nodegroup.Group{}, group
			if maps.Copy(groups, earlier); groups[group.Name].Name != "" {
				after = groups[group.Name]
			}
			if launches != nil {
				after.Launches = spec
			}
			if limits != has {
				after.Instances = after.Instances[:min(len(after.Instances), limits.Max)]
			}
			groups[group.Name] = after
			p.nodes.In.Ahead.ChangePool(p.pool, groups)
			return nil
		},
		Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
			// Making room may have changed the group since it was planned.
			groups, err := p.nodes.Reach(w.Clients).Kinds.Groups(ctx)
			for _, live := range groups {
				if live.Name != group.Name {
					continue
				}
				if limits == has {
					limits = live.Limits
				}
				if live.Desired > limits.Max {
					return progress.Moving("group %s has grown meanwhile", group.Name), nil
				}
				if err = live.Kind.Restore(ctx, live, limits, launches); errors.Is(err, nodegroup.ErrBusy) {
					return progress.Moving("group %s is busy", group.Name), nil
				}
			}
			return progress.Done("brought group %s back to its stack", group.Name), err
		},
	}
}
