package roll

// These are the kinds of pool that stacks make. Karpenter's pools are objects in the cluster, and get a roll of their own once those are applied.
import (
	_ "github.com/slipway-dev/slipway/shared/cloud/nodegroup/asg"
	_ "github.com/slipway-dev/slipway/shared/cloud/nodegroup/managed"
)
