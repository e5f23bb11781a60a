package stacks_test

import (
	"fmt"
	"strings"
	"testing"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/config/render"
)

const (
	oneTopic    = "Resources:\n  A: {Type: 'AWS::SNS::Topic'}\n"
	misspelt    = "  Queue: {Type: 'AWS::SQS::Queue', Properties: {DelaySecond: 1}}\n"
	misspelling = "Queue (AWS::SQS::Queue) is invalid at /Resources/Queue/Properties: Unsupported property [DelaySecond]"
)

// nest uploads a template, and returns the resource that makes it a nested stack.
func (f *fleet) nest(id, template string) string {
	client, bucket := s3.NewFromConfig(f.env.AWS), strings.ToLower(id)+"-"+f.account
	must(client.CreateBucket(f.t.Context(), &s3.CreateBucketInput{Bucket: &bucket, CreateBucketConfiguration: &s3types.CreateBucketConfiguration{LocationConstraint: cloud.Region}}))
	must(client.PutObject(f.t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: new("t"), Body: strings.NewReader(template)}))
	return fmt.Sprintf("  %s: {Type: 'AWS::CloudFormation::Stack', Properties: {TemplateURL: 'https://%s.s3.amazonaws.com/t'}}\n", id, bucket)
}

// remove has a run delete a stack, and returns how often it asked CloudFormation to.
func (f *fleet) remove(run, name string) (requests int, err error) {
	client, mark := f.stacks, f.cloud.Log().Mark()
	client.Run = run
	f.until(func() bool {
		var result progress.Result
		result, err = client.Delete(f.t.Context(), name, func(map[string]string) bool { return true })
		return result.Done || err != nil
	})
	for _, call := range f.cloud.Log().Since(mark).To("cloudformation", "DeleteStack") {
		if call.Account == f.account {
			requests++
		}
	}
	return requests, err
}

func TestAFailedValidationIsReportedWithItsCause(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo")
	f.files[mainFile] = oneTopic + misspelt
	f.fails(c, "StackCreateFailed", misspelling)
	f.files[mainFile] = oneTopic
	f.succeeds(c)
	f.files[mainFile] = oneTopic + misspelt
	f.fails(c, "StackUpdateFailed", misspelling)

	f.files[mainFile] = oneTopic + "  Taken: {Type: 'AWS::S3::Bucket', Properties: {BucketName: child-" + f.account + "}}\n"
	f.nest("Child", oneTopic)
	_, err := f.provision(c)
	if wantText(t, fmt.Sprint(err), "Taken (AWS::S3::Bucket)", "already exists"); strings.Contains(fmt.Sprint(err), "DelaySecond") {
		t.Errorf("an earlier update's failure is reported: %v", err)
	}

	defer f.cloud.Inject(cloud.Rule{Account: f.account, Action: "DescribeEvents", Fail: cloud.Denied})()
	f.fails(c, "StackUpdateFailed", "Validation failed", "cloudformation:DescribeEvents")
}

func TestAPlanOutwaitsAChangeSetThatLagsAndTellsWhyItIsInvalid(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo")
	f.files[mainFile] = oneTopic
	f.succeeds(c)
	preview := func(template string) cloudformation.Preview {
		spec := must(cloudformation.Main(c, &render.Stack{File: render.File{Text: template}}))
		decision := cloudformation.Decision{Action: cloudformation.Update, Body: template}
		found, err := cloudformation.Inspector{Client: f.stacks, Prefix: "plan-", ChangeSets: &cloudformation.ChangeSets{}}.Preview(t.Context(), spec, decision, f.stack("demo"))
		if err != nil {
			t.Error(err)
		}
		return found
	}
	if invalid := preview(oneTopic + misspelt); !invalid.Rejected || !strings.Contains(invalid.Local, misspelling) {
		t.Errorf("rejected: %v, because %s", invalid.Rejected, invalid.Local)
	}
	defer f.cloud.LagStacks(f.account)()
	if added := preview(oneTopic + "  B: {Type: 'AWS::SNS::Topic'}"); added.Local != "" || len(added.Resources) != 1 {
		t.Errorf("got %+v", added)
	}
}

func TestTextBeyondASCIIIsNoReasonToUpdate(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo", "general")
	const tags = "Metadata: {Tags: {Größe: 船 café}}\nDescription: Größe\n"
	f.files[mainFile], f.files[poolFile] = tags+f.files[mainFile], tags+f.files[poolFile]
	c.NodePools[0].ConfigItems["desired"] = "1"
	f.succeeds(c)
	f.succeeds(c)
	f.wantNoWrites()

	c.NodePools[0].MaxSize++ // It is preceded by an update that leaves the tags alone.
	f.succeeds(c)
	f.wantCalls(2, "cloudformation", "UpdateStack")
}

func TestADeletionThatAnExportCancelsIsRepeatedOnlyOnceTheImporterIsGone(t *testing.T) {
	f := newFleet(t)
	defer f.cloud.LagStacks(f.account)()
	f.createByHand("base", oneTopic+"Outputs: {Out: {Value: x, Export: {Name: shared}}}", nil)
	f.createByHand("user", oneTopic+"Outputs: {Out: {Value: !ImportValue shared}}", nil)
	requests, err := f.remove("first", "base")
	if wantText(t, fmt.Sprint(err), "export shared as it is in use by user"); requests != 1 || fault.ReasonOf(err) != cloudformation.ReasonDeleteFailed {
		t.Errorf("%d requests ended in %v", requests, err)
	}
	must(f.remove("second", "user"))
	if requests, err := f.remove("second", "base"); requests != 2 || err != nil {
		t.Errorf("%d requests ended in %v", requests, err)
	}
}

func TestAFailureInANestedStackIsReportedWithItsCause(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo")
	broken := f.nest("Inner", oneTopic+"  Broken: {Type: 'AWS::SNS::Topic', Metadata: {sandbox.slipway.dev/fail: create}}\n")
	f.files[mainFile] = oneTopic + f.nest("Outer", oneTopic+broken)
	f.fails(c, "StackCreateFailed", "Outer/Inner/Broken (AWS::SNS::Topic) failed: simulated failure")

	f.files[mainFile] = oneTopic + f.nest("Sound", oneTopic)
	f.succeeds(c)
	f.succeeds(c)
	f.wantNoWrites()
	if listed := must(f.stacks.List(t.Context(), c.Owns)); len(listed) != 1 {
		t.Errorf("the nested stack counts as one of the cluster's own: %v", listed)
	}
	f.files[mainFile] += f.nest("Invalid", oneTopic+misspelt)
	f.fails(c, "StackUpdateFailed", "Invalid/"+misspelling)
}

func TestAGroupThatALoopMakesIsUpdatedButNotReplaced(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo", "general")
	head, group, _ := strings.Cut(f.files[poolFile], "  Group:\n")
	group, _, _ = strings.Cut(group, "{{- with")
	f.files[poolFile] = "Transform: AWS::LanguageExtensions\n" + head + "  Fn::ForEach::Groups:\n  - Part\n  - [one]\n  - Group${Part}:\n" +
		"  " + strings.ReplaceAll(group, "\n", "\n  ") + "      AutoScalingGroupName: !Sub 'first-${Part}'\n"
	f.succeeds(c)
	f.autoscale(2)
	c.NodePools[0].MaxSize = 7
	f.succeeds(c)
	f.wantSize(2, 7)

	f.edit(poolFile, "first-", "second-")
	f.fails(c, "", "AutoScalingGroupName changes")
	f.wantCalls(0, "cloudformation", "UpdateStack")
}

func TestAGroupInANestedStackIsNotUpdatedBlindly(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo", "general")
	pool := strings.NewReplacer(
		`"{{ .Values.UserData }}"`, "''", "{{ .NodePool.MinSize }}", "1", "{{ .NodePool.MaxSize }}", "2",
		`{{ index .Values.subnets "*" }}`, must(f.cloud.DefaultVPC(t.Context(), f.account)).Subnets[0].ID,
	).Replace(f.files[poolFile])
	pool, _, _ = strings.Cut(pool, "{{- with")
	f.files[poolFile] = "Resources:\n" + f.nest("First", pool)
	f.succeeds(c)
	f.edit(poolFile, "First:", "Second:")
	f.fails(c, "", "nested stack")
	f.wantCalls(0, "cloudformation", "UpdateStack")
}

func TestANewImageReplacesNothingThatRefersToTheGroup(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo", "general")
	f.files[poolFile] += `  Policy: {Type: 'AWS::AutoScaling::ScalingPolicy', Properties: {AutoScalingGroupName: !Ref Group}}
  Alarm: {Type: 'AWS::CloudWatch::Alarm', Properties: {ComparisonOperator: LessThanThreshold, EvaluationPeriods: 1, AlarmActions: [!Ref Policy]}}
`
	f.succeeds(c)
	name := c.PoolStackName("general")
	body := strings.Replace(*must(f.stacks.API.GetTemplate(t.Context(), &cfn.GetTemplateInput{StackName: &name})).TemplateBody, "ami-12c6146b", "ami-0badcafe", 1)
	spec := must(cloudformation.Pool(c, c.NodePools[0], &render.Stack{File: render.File{Text: body}}))
	decision := cloudformation.Decision{Action: cloudformation.Update, Body: body}
	want := []cloudformation.ResourceChange{
		{ID: "Group", Type: "AWS::AutoScaling::AutoScalingGroup", Effect: cloudformation.Modified, Properties: []string{"LaunchTemplate"}},
		{ID: "Template", Type: "AWS::EC2::LaunchTemplate", Effect: cloudformation.Modified, Properties: []string{"LaunchTemplateData"}},
	}
	if diff := cmp.Diff(want, must(cloudformation.Inspector{Client: f.stacks, Prefix: "plan-", ChangeSets: &cloudformation.ChangeSets{}}.Preview(t.Context(), spec, decision, f.stack(name))).Resources); diff != "" {
		t.Error(diff)
	}
}
