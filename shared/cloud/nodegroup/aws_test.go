package nodegroup_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func (a *account) mustBeOutdated(instances int, want ...string) {
	a.t.Helper()
	if got := outdated(a.settled(instances)); !slices.Equal(got, want) {
		a.t.Fatalf("got the reasons %q, want %q", got, want)
	}
}

func (a *account) replace(instances int) {
	a.t.Helper()
	for _, instance := range a.group().Instances {
		a.must(a.Terminate(a.t.Context(), instance.ID, false))
	}
	a.mustBeOutdated(instances)
}

func TestAGroupThatIsOnlySharedIsNotTheClusters(t *testing.T) {
	a := newAccount(t)
	a.deploy(shop, "ami-1", "MinSize: 0, MaxSize: 1, "+plainTemplate)
	a.must(a.SetTag(t.Context(), a.group().Name, shop.OwnerTag(), nodegroup.Tag{Value: cluster.Shared}))
	if groups, err := a.Groups(t.Context()); err != nil || len(groups) > 0 {
		t.Errorf("got %d groups, and the error %v", len(groups), err)
	}
}

func TestVersionAliasesAreResolved(t *testing.T) {
	a := newAccount(t)
	a.deploy(shop, "ami-1", "MinSize: 1, MaxSize: 1, "+plainTemplate)
	a.deploy(shop, "ami-2", "MinSize: 1, MaxSize: 1, "+plainTemplate)
	group := a.group()
	use := func(version string) {
		_, err := autoscaling.NewFromConfig(a.config).UpdateAutoScalingGroup(t.Context(), &autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: &group.Name, LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateId: &group.Launches.Template.ID, Version: &version},
		})
		a.must(err)
	}
	use("$Latest")
	a.mustBeOutdated(1, "launch template version 1, not 2")
	a.replace(1)

	_, err := ec2.NewFromConfig(a.config).ModifyLaunchTemplate(t.Context(), &ec2.ModifyLaunchTemplateInput{LaunchTemplateId: &group.Launches.Template.ID, DefaultVersion: new("1")})
	a.must(err)
	use("$Default")
	a.mustBeOutdated(1, "launch template version 2, not 1")
	a.replace(1)
}

func TestAMixedPolicyOutdatesByTypeAndMarket(t *testing.T) {
	a := newAccount(t)
	deploy := func(onDemand, overrides string) {
		a.deploy(shop, "ami-1", `MinSize: 1, MaxSize: 1, MixedInstancesPolicy: {InstancesDistribution: {OnDemandPercentageAboveBaseCapacity: `+onDemand+`},
      LaunchTemplate: {Overrides: [`+overrides+`], LaunchTemplateSpecification: {LaunchTemplateId: !Ref Template, Version: !GetAtt Template.LatestVersionNumber}}}`)
	}
	deploy("100", "{InstanceType: m5.large}")
	a.mustBeOutdated(1)
	deploy("100", "{InstanceType: c5.large}, {InstanceType: m5.large}")
	a.mustBeOutdated(1)
	deploy("100", "{InstanceType: c5.large}")
	a.mustBeOutdated(1, "instance type m5.large is no longer listed")
	a.replace(1)
	deploy("50", "{InstanceType: c5.large}")
	a.mustBeOutdated(1)
	deploy("0", "{InstanceType: c5.large}")
	a.mustBeOutdated(1, "on-demand, not spot")
	a.replace(1)
}

func TestOnlyTheClustersOwnAreSeenAndALookIsOneCall(t *testing.T) {
	a := newAccount(t)
	a.deploy(shop, "ami-1", "MinSize: 5, MaxSize: 5, "+plainTemplate)
	a.deploy(&cluster.Cluster{ID: "shop-2"}, "ami-1", "MinSize: 1, MaxSize: 1, "+plainTemplate)
	group := a.settled(5)
	mark := a.sandbox.Log().Mark()
	a.group()
	if calls := a.sandbox.Log().Since(mark).Where(func(call calllog.Call) bool { return call.Account == a.id }); len(calls) != 1 {
		t.Errorf("the calls are %v", calls)
	}
	if owned, err := a.OwnedBalancers(t.Context()); err != nil || !slices.Equal(owned, group.Balancers) {
		t.Errorf("got %v, want %v; error %v", owned, group.Balancers, err)
	}
}

func TestStragglersAreNamedAndMatchedByProviderID(t *testing.T) {
	a := newAccount(t)
	a.deploy(shop, "ami-1", "MinSize: 3, MaxSize: 4, "+plainTemplate)
	group := a.settled(3)
	defer a.sandbox.FailLaunches(cloud.LaunchFault{Account: a.id, Reason: "There is no capacity."})()
	a.must(a.Resize(t.Context(), group.Name, group.Size, size(3, 4, 4)))
	joined := []drain.Node{
		{Name: "ready", InstanceID: group.Instances[0].ID, Ready: true},
		{Name: "sick", InstanceID: group.Instances[1].ID, Trouble: "no network plugin"},
		{Name: group.Instances[2].ID, InstanceID: "i-former", Ready: true},
	}
	var stragglers []nodegroup.Straggler
	a.eventually("the launch has failed", func() (failed bool) {
		groups, err := nodegroup.Kinds{a}.Groups(t.Context())
		a.must(err)
		stragglers, err = nodegroup.Stragglers(t.Context(), groups, joined)
		a.must(err)
		return len(stragglers) == 3 && strings.Contains(stragglers[2].Reason, "yet to launch 1 instance (There is no capacity.")
	})
	if !strings.Contains(stragglers[0].String(), "pool workers: node sick ("+group.Instances[1].ID+") is not Ready: no network plugin") ||
		!strings.Contains(stragglers[1].String(), group.Instances[2].ID+" is in service but has not registered") {
		t.Errorf("got %v", stragglers)
	}
}
