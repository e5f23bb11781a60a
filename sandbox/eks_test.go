package sandbox_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/sandboxtest"
)

const guardedPod = `
apiVersion: v1
kind: Pod
metadata: {name: shop, labels: {app: shop}}
spec: {nodeSelector: {team: shop}, containers: [{name: main, image: main}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: shop}
spec: {minAvailable: 1, selector: {matchLabels: {app: shop}}}`

func TestAClusterMadeThroughEKSHasNodesAndItsRollKeepsToABudget(t *testing.T) {
	t.Parallel()
	h, ctx := byHand{shared.Get(t), t, "through-eks"}, t.Context()
	client, subnets := eks.NewFromConfig(h.Cloud.Config(cloud.Account)), must(h.Cloud.DefaultVPC(ctx, cloud.Account)).SubnetIDs()
	role, group := new("arn:aws:iam::"+cloud.Account+":role/any"), new("workers")
	await := func(want string, got func() any) {
		t.Helper()
		sandboxtest.Eventually(t, func() error {
			if found := fmt.Sprint(got()); found != want {
				return fmt.Errorf("got %s, want %s", found, want)
			}
			return nil
		})
	}
	made := must(client.CreateCluster(ctx, &eks.CreateClusterInput{Name: &h.name, RoleArn: role, ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: subnets}}))
	await("ACTIVE", func() any {
		return must(client.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &h.name})).Cluster.Status
	})
	config, kubectl := must(h.Kube(ctx, h.name)), h.kubectl()
	must(h.nodes(config)) // An active cluster answers at once.

	one := new(int32(1))
	must(client.CreateNodegroup(ctx, &eks.CreateNodegroupInput{
		ClusterName: &h.name, NodegroupName: group, NodeRole: role, Subnets: subnets, Labels: map[string]string{"team": "shop"},
		ScalingConfig: &types.NodegroupScalingConfig{MinSize: one, MaxSize: one, DesiredSize: one},
	}))
	await("ACTIVE", func() any {
		return must(client.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &h.name, NodegroupName: group})).Nodegroup.Status
	})
	kubectl(guardedPod, "apply", "--validate=false", "-f", "-")
	kubectl("", "wait", "--for=condition=Ready", "pod/shop")
	old := must(h.nodes(config))[0]

	// An owner mark must not make it another cluster.
	must(client.TagResource(ctx, &eks.TagResourceInput{ResourceArn: made.Cluster.Arn, Tags: map[string]string{h.ownerTag(): "owned"}}))

	roll := func(want string) {
		t.Helper()
		id := must(client.UpdateNodegroupVersion(ctx, &eks.UpdateNodegroupVersionInput{ClusterName: &h.name, NodegroupName: group})).Update.Id
		await(want, func() any {
			update := must(client.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: &h.name, NodegroupName: group, UpdateId: id})).Update
			if len(update.Errors) > 0 {
				return update.Errors[0].ErrorCode
			}
			return update.Status
		})
		await("1", func() any { return len(must(h.nodes(config))) })
	}
	roll("PodEvictionFailure")
	kubectl("", "wait", "--for=condition=Ready", "pod/shop")
	if must(h.nodes(config))[0].UID != old.UID {
		t.Error("the node with the guarded pod is gone")
	}
	kubectl("", "delete", "poddisruptionbudget", "shop")
	roll("Successful")
	if must(h.nodes(config))[0].UID == old.UID {
		t.Error("the old node is still there")
	}
}
