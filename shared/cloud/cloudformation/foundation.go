package cloudformation

import (
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

// PhaseTag marks the network and security stacks, on which all the cluster's others stand.
const PhaseTag = "slipway.dev/phase"

// networkPolicy keeps an update from moving the cluster to another VPC, or its nodes' subnets from under them.
const networkPolicy = `{"Statement":[
{"Effect":"Allow","Action":"Update:*","Principal":"*","Resource":"*"},
{"Effect":"Deny","Action":["Update:Replace","Update:Delete"],"Principal":"*","Resource":"*",
"Condition":{"StringEquals":{"ResourceType":["AWS::EC2::VPC"]}}},
{"Effect":"Deny","Action":"Update:Replace","Principal":"*","Resource":"*",
"Condition":{"StringEquals":{"ResourceType":["AWS::EC2::Subnet"]}}}]}`

// Network is the stack of network.yaml.
func Network(c *cluster.Cluster, rendered *render.Stack) (Spec, error) {
	spec, err := foundation(c, lifecycle.Network, c.NetworkStackName(), rendered)
	spec.Policy = networkPolicy
	return spec, err
}

// Security is the stack of security.yaml.
func Security(c *cluster.Cluster, rendered *render.Stack) (Spec, error) {
	return foundation(c, lifecycle.Security, c.SecurityStackName(), rendered)
}

func foundation(c *cluster.Cluster, of lifecycle.Phase, name string, rendered *render.Stack) (Spec, error) {
	spec, err := newSpec(name, rendered, map[string]string{c.IDTag(): cluster.Owned, PhaseTag: string(of)})
	// A stack from the cf-manifests may become this one, since it has the cluster's mark.
	spec.Owns, spec.mark = c.Owns, c.IDTag()
	return spec, err
}

// TaskOf says by its tags which task, and which instance of it, one of the cluster's stacks is.
func TaskOf(c *cluster.Cluster, live Stack) (task lifecycle.Task, instance string) {
	switch {
	case live.Tags[PhaseTag] == string(lifecycle.Network):
		return lifecycle.NetworkStack, ""
	case live.Tags[PhaseTag] == string(lifecycle.Security):
		return lifecycle.SecurityStack, ""
	case live.Name == c.LocalID || live.Tags[cluster.MainStackTag] == "true":
		return lifecycle.ClusterStack, ""
	case live.Tags[cluster.PoolRoleTag] == "true":
		return lifecycle.NodePools, live.Tags[cluster.PoolNameTag]
	default:
		return lifecycle.ExtraStacks, live.Name
	}
}

// The tags that CloudFormation puts on what it makes.
const (
	StackNameTag = "aws:cloudformation:stack-name"
	LogicalIDTag = "aws:cloudformation:logical-id"
)
