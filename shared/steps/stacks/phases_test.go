package stacks_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/settings"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// founded is a cluster with both optional stacks, whose main stack echoes what they give.
func (f *fleet) founded(pools ...string) *cluster.Cluster {
	f.files[networkFile], f.files[securityFile] = networkStack, securityStack
	f.echo("{{ .Values.NetworkStackOutputs.Zone }} {{ .Values.SecurityStackOutputs.Range }} {{ len .Values.availability_zones }}")
	return f.cluster("demo", pools...)
}

func (f *fleet) wantStacks(want ...string) {
	f.t.Helper()
	var got []string
	for _, found := range must(f.stacks.List(f.t.Context(), func(map[string]string) bool { return true })) {
		got = append(got, found.Name)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		f.t.Errorf("stacks (-want +got):\n%s", diff)
	}
}

func (f *fleet) refuses(c *cluster.Cluster, reason string, parts ...string) {
	f.t.Helper()
	_, err := f.provisionAll(c)
	if fault.ReasonOf(err) != reason {
		f.t.Fatalf("want %s, got %s: %v", reason, fault.ReasonOf(err), err)
	}
	wantText(f.t, err.Error(), parts...)
	f.wantNoWrites()
	if f.invocations != 1 {
		f.t.Errorf("the refusal took %d invocations", f.invocations)
	}
}

func (f *fleet) denyDeleting(name string) {
	f.t.Cleanup(f.cloud.Inject(cloud.Rule{Account: f.account, Action: "DeleteStack", Resource: name, Fail: cloud.Denied}))
}

func (f *fleet) decommission(c *cluster.Cluster) string {
	f.t.Helper()
	f.env.Token = func(context.Context, *cluster.Cluster) (string, error) {
		return "", errors.New("there is no API server")
	}
	c.LifecycleStatus = cluster.DecommissionRequested
	return must(f.run(c, workflow.Decommission, teardownSteps...))
}

func TestAPhaseWhosePrerequisitesAreMissingFailsAtOnceAndNamesThem(t *testing.T) {
	f := newFleet(t)
	c := f.founded("general")
	only := func(phases ...string) { f.options = workflow.Options{Phases: phases} }

	only("cluster")
	f.refuses(c, lifecycle.ReasonMissing, "stack demo-network", "stack demo-security", "run --phase assets,network,security first")
	only("assets")
	must(f.provisionAll(c))
	f.wantStacks()
	only("security")
	f.refuses(c, lifecycle.ReasonMissing, "run --phase network first")
	only("network")
	must(f.provisionAll(c))
	f.wantStacks("demo-network")
	only("security")
	must(f.provisionAll(c))
	only("addons")
	f.refuses(c, lifecycle.ReasonMissing, "run --phase cluster first")

	// What an earlier phase has made need only exist.
	f.files[networkFile] += "  Later: {Type: 'AWS::SNS::Topic'}\n"
	only("cluster")
	must(f.provisionAll(c))
	f.wantStacks("demo-network", "demo-security", "demo", c.PoolStackName("general"))
	f.wantCalls(0, "cloudformation", "UpdateStack")
	if known := f.state(c); known.Applied != nil || known.Status.CurrentVersion != "" || known.Reached != "" {
		t.Errorf("partial runs have left %+v", known)
	}
}

func TestAnIgnoredNetworkStillGivesItsValuesOrTheRunIsRefused(t *testing.T) {
	f := newFleet(t)
	c := f.founded()
	c.ConfigItems[settings.LifecyclesItem] = "network=Ignore"
	f.refuses(c, lifecycle.ReasonMissing, "stack demo-network", "--phase network", "vpc_id")

	c.ConfigItems["vpc_id"] = must(f.cloud.DefaultVPC(t.Context(), f.account)).ID
	_, err := f.provisionAll(c)
	wantText(t, fmt.Sprint(err), "cluster.yaml:5", "NetworkStackOutputs", "--phase network")
	f.wantNoWrites()

	// Its owners deploy it with their own tools, and without the cluster's mark.
	delete(c.ConfigItems, "vpc_id")
	f.files[networkFile] = `{Outputs: {Zone: {Value: theirs}}, Resources: {VPC: {Type: 'AWS::EC2::VPC', Properties: {CidrBlock: 10.9.0.0/16}},
  B: {Type: 'AWS::EC2::Subnet', Properties: {VpcId: !Ref VPC, CidrBlock: 10.9.0.0/24}}}}`
	must(f.stacks.API.CreateStack(t.Context(), &cloudformation.CreateStackInput{StackName: new("demo-network"), TemplateBody: new(f.files[networkFile])}))
	f.until(func() bool { return f.stack("demo-network").Works() })
	must(f.provisionAll(c))
	if got := f.stack("demo").Outputs["Echo"]; got != "theirs 10.9.0.0/16 1" {
		t.Errorf("the main stack saw %q", got)
	}
	c.ConfigItems[settings.LifecyclesItem] = "network-stack=ExistsAndValidates"
	must(f.provisionAll(c))
	f.decommission(c)
	f.wantStacks("demo-network")
}

func TestLaterStacksSeeWhatTheNetworkStackHasJustMadeAndNoStandIn(t *testing.T) {
	f := newFleet(t)
	c := f.founded()
	f.files[filesFile] = "{{ broken"
	broken := f.cluster("demo", "general")
	if _, err := f.provisionAll(broken); err == nil {
		t.Fatal("a broken pool went unnoticed")
	}
	f.wantNoWrites()

	for zones, subnet := range []string{"", "  B: {Type: 'AWS::EC2::Subnet', Properties: {VpcId: !Ref VPC, CidrBlock: 10.7.1.0/24, AvailabilityZone: eu-central-1b}}\n"} {
		f.files[networkFile] += subnet
		must(f.provisionAll(c))
		if got, want := f.stack("demo").Outputs["Echo"], fmt.Sprint("eu-central-1a 10.7.0.0/16 ", zones+1); got != want {
			t.Errorf("the main stack saw %q, want %q", got, want)
		}
	}
	must(f.provisionAll(c))
	f.wantNoWrites()
}

func TestNoChangeOfTheChannelMovesAClusterToAnotherVPC(t *testing.T) {
	f := newFleet(t)
	f.echo("{{ .Cluster.ConfigItems.vpc_id }}")
	old, young := f.cluster("old"), f.cluster("young")
	must(f.provisionAll(old))
	f.files[networkFile] = networkStack
	f.refuses(old, "NetworkWouldMove", "vpc_id")

	must(f.provisionAll(young))
	delete(f.files, networkFile)
	must(f.provisionAll(young))
	f.wantNoWrites()
	wantText(t, fmt.Sprint(f.state(young).Status.Warnings), "young-network stays")

	f.files[networkFile] = "Outputs: {Zone: {Value: a}}\nResources:\n  VPC: {Type: 'AWS::EC2::VPC', Properties: {CidrBlock: 10.8.0.0/16}}\n"
	vpc := f.stack("young").Outputs["Echo"]
	if _, err := f.provisionAll(young); fault.ReasonOf(err) != "StackUpdateFailed" {
		t.Errorf("a new range came to %v", err)
	}
	must(f.ec2.DescribeVpcs(t.Context(), &ec2.DescribeVpcsInput{VpcIds: []string{vpc}}))
}

func TestDecommissioningDeletesTheFoundationLastAndListsWhatItKeeps(t *testing.T) {
	t.Parallel()
	const gone, partly = "the cluster is gone", "only partly deleted"
	for name, test := range map[string]struct {
		record, defaults, asked string
		before                  func(*fleet, *cluster.Cluster)
		left, words             []string
	}{
		"all goes without overrides": {words: []string{gone}},
		"a default of the channel holds although nothing is rendered": {
			defaults: "network=ExistsAndValidates", left: []string{"demo-network"}, words: []string{gone, "demo-network (network-stack is ExistsAndValidates)"},
		},
		"the write that asks for it cannot lift an override": {
			record: "security=Ignore", before: func(_ *fleet, c *cluster.Cluster) { delete(c.ConfigItems, settings.LifecyclesItem) },
			left: []string{"demo-security"}, words: []string{gone, "demo-security (security-stack is Ignore)"},
		},
		"the run's own override can": {record: "security=Ignore", asked: "security=Sync", words: []string{gone}},
		"a kept pool keeps what it stands on": {
			asked: "node-pools/general=Ignore", left: []string{"demo", "demo-network", "demo-security", "pool"},
			words: []string{partly, "stack demo (a pool stays)", "demo-network (the main stack stays)"},
		},
		"a denial is forgiven where that is asked for": {
			asked: "network=WarnIfInsufficientAccess", left: []string{"demo-network"}, words: []string{gone, "demo-network (for want of access)"},
			before: func(f *fleet, _ *cluster.Cluster) { f.denyDeleting("demo-network") },
		},
		"a network stays for another cluster in it": {
			left: []string{"demo-network", "guest"}, words: []string{gone, "its subnets have the tags of", ":guest"},
			before: func(f *fleet, _ *cluster.Cluster) {
				guest := f.cluster("guest")
				for _, vpc := range must(f.ec2.DescribeVpcs(f.t.Context(), &ec2.DescribeVpcsInput{})).Vpcs {
					if !*vpc.IsDefault {
						guest.ConfigItems["vpc_id"] = *vpc.VpcId
					}
				}
				f.files = map[string]string{mainFile: smallChannel[mainFile]}
				f.succeeds(guest)
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			c := f.founded("general")
			must(f.provisionAll(c))
			if f.files["config-defaults.yaml"] = settings.LifecyclesItem + ": '" + test.defaults + "'"; test.record != "" {
				c.ConfigItems[settings.LifecyclesItem] = test.record
			}
			must(f.provisionAll(c))
			if test.before != nil {
				test.before(f, c)
			}
			f.files["config-defaults.yaml"], f.options.LifecycleOverrides = "{{ broken", test.asked
			wantText(t, f.decommission(c), test.words...)
			if i := slices.Index(test.left, "pool"); i >= 0 {
				test.left[i] = c.PoolStackName("general")
			}
			f.wantStacks(test.left...)
			if deletions := f.calls.To("cloudformation", "DeleteStack"); len(test.left) == 0 {
				for i, name := range []string{c.PoolStackName("general"), "demo", "demo-security", "demo-network"} {
					wantText(t, deletions[i].Resource+"/", name+"/")
				}
			}
		})
	}
}
