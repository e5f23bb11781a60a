package teardown

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
)

func TestAControllersGroupThatARuleOfTheSecurityStackNamesGoesAfterIt(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	nodes := a.createStack(a.cluster.SecurityStackName(), `
Resources:
  Nodes: {Type: 'AWS::EC2::SecurityGroup', Properties: {GroupDescription: Nodes}}
Outputs:
  Nodes: {Value: !Ref Nodes}`, a.owned, cloudformation.PhaseTag+"=security").Outputs["Nodes"]
	stray := a.tag(*must(a.ec2.CreateSecurityGroup(t.Context(), &ec2.CreateSecurityGroupInput{GroupName: new("k8s-elb-a"), Description: new("a")})).GroupId, a.owned)
	must(a.ec2.AuthorizeSecurityGroupIngress(t.Context(), &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId: &nodes, IpPermissions: []types.IpPermission{{IpProtocol: new("-1"), UserIdGroupPairs: []types.UserIdGroupPair{{GroupId: &stray}}}},
	}))
	if _, err := a.ec2.DeleteSecurityGroup(t.Context(), &ec2.DeleteSecurityGroupInput{GroupId: &stray}); fault.CodeOf(err) != "DependencyViolation" {
		t.Fatalf("the rule does not hold the group: %v", err)
	}
	must(a.remove(false))
	if groups, stacks := must(a.securityGroups(t.Context())), a.stackNames(); len(groups)+len(stacks) > 0 {
		t.Errorf("%d groups are left, and the stacks %v", len(groups), stacks)
	}
}

func TestADeletionThatAStaleListingPromptedIsTriedAgain(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.createVolume(a.owned, PolicyTag+"=Delete")
	a.createInterface(a.createMain(), a.owned)
	for action, refusal := range map[string]cloud.Failure{
		"DeleteVolume":           cloud.Refusal(400, "IncorrectState", "The volume is 'deleting'."),
		"DeleteNetworkInterface": cloud.Refusal(400, "InvalidParameterValue", "Network interface 'eni-1' is currently in use."),
	} {
		defer a.cloud.Inject(cloud.Rule{Account: a.cluster.AccountID(), Action: action, Times: 1, Fail: refusal})()
	}
	must(a.remove(true))
	a.wantVolumes()
}
