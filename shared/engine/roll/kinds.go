package roll

import (
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/asg"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup/managed"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Kinds are the kinds of pool that stacks make. Karpenter's pools are objects in the cluster, and get a roll of their own once those are applied.
func Kinds(account aws.Config, c *cluster.Cluster) nodegroup.Kinds {
	return nodegroup.Kinds{
		asg.New(account, c),
		managed.New(account, c),
	}
}
