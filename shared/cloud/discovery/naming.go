package discovery

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Naming finds where an EKS cluster goes by its ID instead of its alias. It follows Gather, which has looked for the control plane.
// One that exists keeps its name and tags, and a new one has the name that cluster.yaml gives it.
func Naming(ctx context.Context, account aws.Config, renderer *render.Renderer, plane *render.EKS) (naming cluster.Naming, _ error) {
	c := renderer.Cluster()
	switch {
	case !c.IsEKS():
		return naming, nil
	case plane == nil:
		declared, err := renderer.DeclaredEKSName(ctx)
		return cluster.Naming{NamedByID: declared != c.Alias && slices.Contains(c.EKSNames(), declared)}, err
	case plane.NamedByID(c):
		return cluster.Naming{NamedByID: true}, nil
	}
	pools, err := poolStacks(ctx, account, c)
	naming.TaggedByID = len(pools) > 0 && !slices.ContainsFunc(pools, func(pool cloudformation.Stack) bool {
		return pool.Tags[cluster.OwnerTagPrefix+c.Alias] == cluster.Owned
	})
	return naming, err
}

// poolStacks includes those of pools that the record has dropped. Their names hold the cluster's ID, whichever tag they bear.
func poolStacks(ctx context.Context, account aws.Config, c *cluster.Cluster) ([]cloudformation.Stack, error) {
	stacks, err := cloudformation.New(account).List(ctx, func(tags map[string]string) bool {
		return tags[c.IDTag()] == cluster.Owned || tags[cluster.OwnerTagPrefix+c.Name()] == cluster.Owned
	})
	return slices.DeleteFunc(stacks, func(stack cloudformation.Stack) bool { return stack.Name != c.PoolStackName(poolOf(stack.Tags)) }), err
}

func poolOf(tags map[string]string) string {
	return cmp.Or(tags[cluster.PoolNameTag], tags[cluster.LegacyPoolTag])
}
