package teardown

import (
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/steptest"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/network"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

func importing(export string) string {
	return "Resources: {Topic: {Type: 'AWS::SNS::Topic', Properties: {DisplayName: !ImportValue " + export + "}}}\n"
}

func TestAllThatIsTheClustersGoesAndNothingElse(t *testing.T) {
	t.Parallel()
	a, ctx := newAccount(t), t.Context()
	nodes := a.createMain()
	a.createStack("base", importing("nodes")+"Outputs: {Out: {Value: x, Export: {Name: base}}}", a.owned)
	a.createStack("ingress", importing("base"), a.owned)
	a.createStack("etcd", topic, a.owned, "application=kubernetes", "component=etcd-cluster")
	a.createStack("neighbour", topic, a.theirs)
	karpenter, neighbour, bastion := a.launch(a.owned, "karpenter.sh/nodepool=a"), a.launch(a.theirs, "karpenter.sh/nodepool=a"), a.launch(a.owned)
	shared := a.launch(a.cluster.IDTag()+"=shared", "karpenter.sh/nodepool=a")
	a.createInterface(nodes, networkPluginTag+"="+a.cluster.ID)
	a.createBalancer("ours", a.owned)
	a.createBalancer("theirs", a.theirs)
	must(a.elbv2.CreateLoadBalancer(ctx, &elbv2.CreateLoadBalancerInput{
		Name: new("k8s-shop"), Subnets: a.subnets, Tags: []elbv2types.Tag{{Key: new(loadBalancerControllerTag), Value: &a.cluster.ID}},
	}))
	group := func(name string) string {
		return a.tag(*must(a.ec2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{GroupName: &name, Description: &name})).GroupId, a.owned)
	}
	group("k8s-elb-a1")
	byHand := group("office")
	a.tag(a.subnets[0], a.cluster.IDTag()+"=shared", a.cluster.IDTag()+"-2=shared", "kubernetes.io/role/elb=1")

	kept := must(a.remove(false))

	wantText(t, kept, "stack etcd (an etcd stack may be shared)", bastion, "bucket cluster-lifecycle-manager-")
	if diff := cmp.Diff([]string{"etcd", "neighbour"}, slices.Sorted(slices.Values(a.stackNames()))); diff != "" {
		t.Error(diff)
	}
	for id, want := range map[string]types.InstanceStateName{karpenter: "terminated", neighbour: "running", bastion: "running", shared: "running"} {
		out := must(a.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{id}}))
		if got := out.Reservations[0].Instances[0].State.Name; got != want {
			t.Errorf("instance %s is %s, not %s", id, got, want)
		}
	}
	classic := must(a.elb.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{})).LoadBalancerDescriptions
	modern := must(a.elbv2.DescribeLoadBalancers(ctx, &elbv2.DescribeLoadBalancersInput{})).LoadBalancers
	if len(classic) != 1 || *classic[0].LoadBalancerName != "theirs" || len(modern) != 0 {
		t.Errorf("%d classic and %d other load balancers are left", len(classic), len(modern))
	}
	if groups := must(a.securityGroups(ctx)); len(groups) != 1 || *groups[0].GroupId != byHand {
		t.Errorf("%d security groups are left, and only the one made by hand should be", len(groups))
	}
	subnet := must(a.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: a.subnets[:1]})).Subnets[0]
	if diff := cmp.Diff(map[string]string{a.cluster.IDTag() + "-2": "shared", "kubernetes.io/role/elb": "1"}, network.TagMap(subnet.Tags)); diff != "" {
		t.Error(diff)
	}
}

func TestABlockedStackIsRetriedThenItsBlockersAreNamed(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	nodes := a.createMain()
	unmarked := a.createInterface(nodes)

	mark := a.cloud.Log().Mark()
	_, err := a.remove(false)
	if fault.ReasonOf(err) != cloudformation.ReasonDeleteFailed {
		t.Fatalf("got %v", err)
	}
	wantText(t, err.Error(), "deleting stack demo", "Nodes (AWS::EC2::SecurityGroup)", "network interface "+unmarked, "uses security group "+nodes)
	attempts := 0
	for _, call := range a.cloud.Log().Since(mark).To("cloudformation", "DeleteStack") {
		if call.Account == a.cluster.AccountID() {
			attempts++
		}
	}
	if attempts != mostSetbacks {
		t.Errorf("%d attempts", attempts)
	}

	must(a.ec2.DeleteNetworkInterface(t.Context(), &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &unmarked}))
	must(a.remove(false))
	if left := a.stackNames(); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestAnotherTeamsImportKeepsTheMainStackAndIsNamed(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.createMain()
	a.createStack("shop-database", importing("nodes"))
	_, err := a.remove(false)
	wantText(t, fmt.Sprint(err), "deleting stack demo", "shop-database")
}

func TestAHalfCreatedClusterGoes(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{cluster.ProviderAWS, cluster.ProviderEKS} {
		a := newAccount(t)
		a.cluster.Provider = provider
		dead := a.createStack("demo", "Resources: {Topic: {Type: 'AWS::SNS::Topic', Metadata: {sandbox.slipway.dev/fail: create}}}", a.owned)
		if dead.Works() {
			t.Fatalf("the main stack is %s", dead.Status)
		}
		a.createStack("extra", topic, a.cluster.OwnerTag()+"=owned")
		if result := must(a.Release(t.Context(), nil, &Release{})); !result.Done {
			t.Errorf("%s: %s", provider, result.Reason)
		}
		must(a.remove(true))
		if left := a.stackNames(); len(left) > 0 {
			t.Errorf("%s: %v are left", provider, left)
		}
	}
}

func TestANamesakeOfTheMainStackIsKeptAndReported(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.createStack("demo", topic)
	wantText(t, must(a.remove(true)), "stack demo (it lacks the cluster's mark)")
}

func TestAVolumeThatStaysAttachedFailsTheTeardown(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	volume, instance := a.createVolume(a.owned, PolicyTag+"=Delete"), a.launch()
	must(a.ec2.AttachVolume(t.Context(), &ec2.AttachVolumeInput{VolumeId: &volume, InstanceId: &instance, Device: new("/dev/sdf")}))
	_, err := steptest.New(t, a.config, a.cluster, workflow.Decommission, workflow.Options{RemoveVolumes: true}).Finish(DeleteLeftovers(nil, nil), leftoverLimit/2)
	wantText(t, fmt.Sprint(err), "volume "+volume+" (attached to "+instance+") could not be deleted")
}

func TestEtcdsVolumesStayEvenWithTheClustersMark(t *testing.T) {
	c := &cluster.Cluster{ID: "demo"}
	marks := []string{c.IDTag() + "=owned", PolicyTag + "=None"}
	for want, volume := range map[string]types.Volume{
		"made by a stack":                    {Tags: ec2Tags(append(marks, "aws:cloudformation:stack-name=etcd")...)},
		"attached to an instance that stays": {Tags: ec2Tags(marks...), Attachments: []types.VolumeAttachment{{}}},
		"":                                   {Tags: ec2Tags(marks...)},
	} {
		if got := WhyKeep(c, volume, true); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
