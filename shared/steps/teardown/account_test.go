package teardown

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/sandbox/cloud/cloudtest"
	"github.com/slipway-dev/slipway/sandbox/controlplane/controlplanetest"
	"github.com/slipway-dev/slipway/sandbox/steptest"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps/subnets"
)

var plane controlplanetest.Shared

func TestMain(m *testing.M) {
	defer plane.Stop()
	cloudtest.Main(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// account is an account of the test's own, with one cluster to remove.
type account struct {
	*Teardown
	// ec2 has the calls that set a scene, which the teardown's own client lacks.
	ec2    *ec2.Client
	t      *testing.T
	cloud  *cloud.Cloud
	config aws.Config
	// owned is the cluster's mark, and theirs that of a cluster whose ID starts alike.
	owned, theirs string
	subnets       []string
}

func newAccount(t *testing.T) *account {
	t.Helper()
	id, shared := cloudtest.NewAccount(), cloudtest.Shared(t)
	c := &cluster.Cluster{
		ID: "aws:" + id + ":" + cloud.Region + ":demo", Alias: "demo", LocalID: "demo",
		InfrastructureAccount: "aws:" + id, Region: cloud.Region, Provider: cluster.ProviderAWS,
	}
	a := &account{t: t, cloud: shared, config: shared.Config(id), owned: c.IDTag() + "=owned", theirs: c.IDTag() + "-2=owned"}
	a.Teardown = New(a.config, c, cloudformation.Client{API: cfn.NewFromConfig(a.config), Run: "first"})
	a.ec2 = ec2.NewFromConfig(a.config)
	for _, subnet := range must(a.ec2.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{})).Subnets {
		a.subnets = append(a.subnets, *subnet.SubnetId)
	}
	return a
}

// tagged converts tags written as key=value to one of the SDK's types.
func tagged[T any](pairs []string, tag func(key, value *string) T) []T {
	var tags []T
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		tags = append(tags, tag(&key, &value))
	}
	return tags
}

func ec2Tags(pairs ...string) []types.Tag {
	return tagged(pairs, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

func (a *account) tag(id string, tags ...string) string {
	if len(tags) > 0 {
		must(a.ec2.CreateTags(a.t.Context(), &ec2.CreateTagsInput{Resources: []string{id}, Tags: ec2Tags(tags...)}))
	}
	return id
}

const topic = "Resources: {Topic: {Type: 'AWS::SNS::Topic'}}\n"

func (a *account) createStack(name, template string, tags ...string) *cloudformation.Stack {
	a.t.Helper()
	must(a.stacks.API.CreateStack(a.t.Context(), &cfn.CreateStackInput{
		StackName: &name, TemplateBody: &template, EnableTerminationProtection: new(true),
		Tags: tagged(tags, func(key, value *string) cfntypes.Tag { return cfntypes.Tag{Key: key, Value: value} }),
	}))
	var created *cloudformation.Stack
	must(a.finish(func(ctx context.Context) (result progress.Result, err error) {
		created, err = a.stacks.Get(ctx, name)
		return progress.Result{Done: err == nil && !strings.HasSuffix(string(created.Status), "_IN_PROGRESS")}, err
	}))
	return created
}

// createMain makes a main stack, and returns the ID of its security group.
func (a *account) createMain() string {
	return a.createStack("demo", `
Resources:
  Nodes: {Type: 'AWS::EC2::SecurityGroup', Properties: {GroupDescription: Nodes}}
Outputs:
  Nodes: {Value: !Ref Nodes, Export: {Name: nodes}}`, a.owned, cluster.MainStackTag+"=true").Outputs["Nodes"]
}

func (a *account) stackNames() (names []string) {
	for _, found := range must(a.stacks.List(a.t.Context(), func(map[string]string) bool { return true })) {
		names = append(names, found.Name)
	}
	return names
}

func (a *account) launch(tags ...string) string {
	out := must(a.ec2.RunInstances(a.t.Context(), &ec2.RunInstancesInput{ImageId: new("ami-12c6146b"), MinCount: new(int32(1)), MaxCount: new(int32(1))}))
	return a.tag(*out.Instances[0].InstanceId, tags...)
}

func (a *account) createVolume(tags ...string) string {
	out := must(a.ec2.CreateVolume(a.t.Context(), &ec2.CreateVolumeInput{AvailabilityZone: new(cloud.Region + "a"), Size: new(int32(1))}))
	return a.tag(*out.VolumeId, tags...)
}

func (a *account) createInterface(group string, tags ...string) string {
	out := must(a.ec2.CreateNetworkInterface(a.t.Context(), &ec2.CreateNetworkInterfaceInput{SubnetId: &a.subnets[0], Groups: []string{group}}))
	return a.tag(*out.NetworkInterface.NetworkInterfaceId, tags...)
}

func (a *account) createBalancer(name string, tags ...string) {
	must(a.elb.CreateLoadBalancer(a.t.Context(), &elb.CreateLoadBalancerInput{
		LoadBalancerName: &name, Subnets: a.subnets,
		Listeners: []elbtypes.Listener{{Protocol: new("TCP"), LoadBalancerPort: 80, InstancePort: new(int32(30080))}},
		Tags:      tagged(tags, func(key, value *string) elbtypes.Tag { return elbtypes.Tag{Key: key, Value: value} }),
	}))
}

// finish repeats check until it is done or fails.
func (a *account) finish(check func(context.Context) (progress.Result, error)) (string, error) {
	a.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(30 * time.Millisecond) {
		result, err := check(a.t.Context())
		if err != nil || result.Done {
			return result.Reason, err
		}
		if time.Now().After(deadline) {
			a.t.Fatalf("still waiting: %s", result.Reason)
		}
	}
}

// remove runs the last step as a new run, in which a minute passes between invocations.
func (a *account) remove(removeVolumes bool) (string, error) {
	r := steptest.New(a.t, a.config, a.cluster, workflow.Decommission, workflow.Options{RemoveVolumes: removeVolumes})
	return r.Finish(DeleteLeftovers(Undo{subnets.Untag}, nil), time.Minute)
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from %q", part, got)
		}
	}
}
