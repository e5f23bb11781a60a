package teardown

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
)

func TestWhatKarpenterMadeGoesAndAnotherClustersStays(t *testing.T) {
	t.Parallel()
	a, ctx := newAccount(t), t.Context()
	a.createMain()
	must(a.iam.CreateRole(ctx, &iam.CreateRoleInput{RoleName: new("nodes"), AssumeRolePolicyDocument: new("{}")}))
	for name, tags := range map[string][]string{
		"demo_4821":   {a.owned, karpenterClassTag + "=flex"},
		"demo-2_4821": {a.theirs, karpenterClassTag + "=flex"},
		"demo_17":     {a.owned, karpenterClassTag + "=flex", regionTag + "=us-east-1"},
		"demo_mine":   {a.owned},
	} {
		must(a.iam.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: &name, Tags: tagged(tags, func(key, value *string) iamtypes.Tag { return iamtypes.Tag{Key: key, Value: value} })}))
		must(a.iam.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: new("nodes")}))
		must(a.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
			LaunchTemplateName: new("karpenter.k8s.aws/" + name), LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: new("ami-12c6146b")},
			TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeLaunchTemplate, Tags: ec2Tags(tags...)}},
		}))
	}
	must(a.remove(false))
	var left []string
	for _, profile := range must(a.listProfiles(ctx)) {
		left = append(left, *profile.InstanceProfileName)
	}
	for _, template := range must(a.ec2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{})).LaunchTemplates {
		left = append(left, *template.LaunchTemplateName)
	}
	if must(a.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: new("nodes")})); len(left) != 6 || strings.Contains(strings.Join(left, " "), "demo_4821") {
		t.Errorf("%v are left", left)
	}
}

func TestARuleOfAnotherGroupIsNamedWhenItHoldsUpAStack(t *testing.T) {
	t.Parallel()
	a, ctx := newAccount(t), t.Context()
	nodes := a.createMain()
	database := must(a.ec2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{GroupName: new("database"), Description: new("theirs")})).GroupId
	must(a.ec2.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: database, IpPermissions: []types.IpPermission{{
		IpProtocol: new("tcp"), FromPort: new(int32(5432)), ToPort: new(int32(5432)), UserIdGroupPairs: []types.UserIdGroupPair{{GroupId: &nodes}},
	}}}))
	if _, err := a.remove(false); err == nil {
		t.Error("the group was deleted")
	} else {
		wantText(t, err.Error(), "a rule of security group "+*database+" (database) names security group "+nodes)
	}
}

func TestAVolumeThatAStackRetainsOutlivesRemoveVolumes(t *testing.T) {
	t.Parallel()
	a := newAccount(t)
	a.createMain()
	volume := a.createStack("data", `
Resources:
  Data: {Type: 'AWS::EC2::Volume', DeletionPolicy: Retain, Properties: {AvailabilityZone: eu-central-1a, Size: 1}}
Outputs:
  Data: {Value: !Ref Data}`, a.owned).Outputs["Data"]
	// As a teardown leaves them once it has asked the API server.
	a.tag(volume, PolicyTag+"="+policyNone)
	a.createVolume(a.owned, PolicyTag+"="+policyNone)
	wantText(t, must(a.remove(true)), "made by a stack", volume)
	a.wantVolumes(volume)
}
