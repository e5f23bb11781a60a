package teardown

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/kube"
	"github.com/slipway-dev/slipway/shared/cloud/network"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/asg"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

const (
	wantOfAccess   = "for want of access"
	mainStackStays = "the main stack stays"
)

// Spared says, by name, why some of the cluster's stacks stay: their lifecycles say so, their
// deletion was denied, or they hold up one that stays.
func Spared(c *cluster.Cluster, policy lifecycle.Policy, stacks []cloudformation.Stack, denied []string) map[string]string {
	spared := map[string]string{}
	nodesStay, mainStays := sparesKarpenter(c, policy), false
	stacks = slices.DeleteFunc(slices.Clone(stacks), func(s cloudformation.Stack) bool { return !deletable(c)(s.Tags) })
	slices.SortFunc(stacks, func(a, b cloudformation.Stack) int { return layer(c, a) - layer(c, b) })
	for _, found := range stacks {
		task, instance := cloudformation.TaskOf(c, found)
		switch mode := policy.Of(task, instance); {
		case !mode.Writes():
			spared[found.Name] = fmt.Sprintf("%s is %s", task, mode)
		case slices.Contains(denied, found.Name):
			spared[found.Name] = wantOfAccess
		case task == lifecycle.ClusterStack && nodesStay:
			spared[found.Name] = "a pool stays"
		case layer(c, found) > mainLayer && mainStays:
			spared[found.Name] = mainStackStays
		default:
			continue
		}
		nodesStay, mainStays = nodesStay || task == lifecycle.NodePools, mainStays || task == lifecycle.ClusterStack
	}
	return spared
}

func sparesKarpenter(c *cluster.Cluster, policy lifecycle.Policy) bool {
	names := cluster.Names(c.KarpenterPools())
	return len(names) > 0 && !policy.Strictest(lifecycle.KarpenterPools, names).Writes()
}

// Stacks are deleted layer by layer, from the top.
const (
	topLayer = iota
	mainLayer
	securityLayer
	networkLayer
)

func layer(c *cluster.Cluster, found cloudformation.Stack) int {
	task, _ := cloudformation.TaskOf(c, found)
	return map[lifecycle.Task]int{lifecycle.ClusterStack: mainLayer, lifecycle.SecurityStack: securityLayer, lifecycle.NetworkStack: networkLayer}[task]
}

// division is some stacks, parted into those that stay and the rest.
type division struct {
	spared map[string]string
	rest   []cloudformation.Stack
	// mainStays means that the cluster may live on, so that all that its controllers made stays too.
	mainStays bool
}

func (t *Teardown) divide(ctx context.Context, stacks []cloudformation.Stack, denied []string) (division, error) {
	parts := division{spared: Spared(t.cluster, t.policy, stacks, denied)}
	for _, found := range stacks {
		// CloudFormation would take the routes and gateways from under them before it failed on their subnets.
		if parts.spared[found.Name] == "" && deletable(t.cluster)(found.Tags) && layer(t.cluster, found) == networkLayer {
			others, err := network.Tags{API: t.ec2, Cluster: t.cluster}.OtherClusters(ctx, found.Name)
			if err != nil {
				return parts, err
			}
			if len(others) > 0 {
				parts.spared[found.Name] = "its subnets have the tags of " + progress.Names(others)
			}
		}
		if parts.spared[found.Name] == "" {
			parts.rest = append(parts.rest, found)
		} else if layer(t.cluster, found) == mainLayer {
			parts.mainStays = true
		}
	}
	return parts, nil
}

// mainStays makes no call for a cluster without overrides.
func (t *Teardown) mainStays(ctx context.Context) (bool, error) {
	if len(t.policy.Overrides)+len(t.policy.Earlier) == 0 {
		return false, nil
	}
	parts, err := t.stacksDownTo(ctx, mainLayer, nil)
	return parts.mainStays, err
}

func (t *Teardown) forgivesDeletion(ctx context.Context, name string, err error) bool {
	if !kube.IsDenied(err) {
		return false
	}
	live, _ := t.stacks.Get(ctx, name) // If this fails too, the denial is reported.
	if live == nil {
		return false
	}
	task, instance := cloudformation.TaskOf(t.cluster, *live)
	return t.policy.Of(task, instance) == lifecycle.WarnIfInsufficientAccess
}

// unprotect lifts the scale-in protection that a roll which was cut short leaves, and on which the deletion of a group would hang.
func (t *Teardown) unprotect(ctx context.Context) error {
	groups, err := t.groups.Groups(ctx)
	for _, group := range groups {
		if err == nil && t.policy.Of(lifecycle.NodePools, group.Pool).Writes() {
			err = asg.Unprotect(ctx, group)
		}
	}
	return err
}
