// Package steps lists what a cluster's life is made of. The state machines, the functions and plans all follow these lists.
package steps

import (
	"slices"

	"github.com/slipway-dev/slipway/shared/engine/planner"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps/apiserver"
	"github.com/slipway-dev/slipway/shared/steps/inputs"
	"github.com/slipway-dev/slipway/shared/steps/manifests"
	"github.com/slipway-dev/slipway/shared/steps/network"
	"github.com/slipway-dev/slipway/shared/steps/nodes"
	"github.com/slipway-dev/slipway/shared/steps/peering"
	"github.com/slipway-dev/slipway/shared/steps/secrets"
	"github.com/slipway-dev/slipway/shared/steps/security"
	"github.com/slipway-dev/slipway/shared/steps/services"
	"github.com/slipway-dev/slipway/shared/steps/stacks"
	"github.com/slipway-dev/slipway/shared/steps/subnets"
	"github.com/slipway-dev/slipway/shared/steps/teardown"
	"github.com/slipway-dev/slipway/shared/steps/upgrade"
)

// Provision creates or updates a cluster.
var Provision = []step.Step{
	upgrade.Step,
	network.Step,
	subnets.Step,
	secrets.Step,
	security.Step,
	stacks.Step,
	apiserver.Step,
	nodes.Roll,
	manifests.Step,
	nodes.Karpenter,
	services.Step,
	peering.Step,
	manifests.Health,
	nodes.RemovePools,
}

// Decommission destroys one.
var Decommission = []step.Step{
	teardown.ReleaseResources,
	teardown.DeleteStacks,
	teardown.DeleteLeftovers(teardown.Undo{peering.Leave, subnets.Untag}, teardown.Undo{secrets.Release, network.FreeRange}),
}

// Of gives each workflow's steps.
var Of = map[workflow.Workflow][]step.Step{workflow.Provision: Provision, workflow.Decommission: Decommission}

// Begin opens a run of either workflow, and Planner plans one.
var (
	Begin   = inputs.Begin{Steps: Of, Occupied: peering.Occupied}
	Planner = planner.Planner{Begin: Begin.Harness(), Steps: Of}
)

// ByFunction gives the steps that each function serves, in order.
func ByFunction() map[workflow.Function][]step.Step {
	served := map[workflow.Function][]step.Step{}
	for _, s := range slices.Concat(Provision, Decommission) {
		if s.Function != "" {
			served[s.Function] = append(served[s.Function], s)
		}
	}
	return served
}
