package stacks_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/google/go-cmp/cmp"

	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/cloud/network"
	"github.com/slipway-dev/slipway/shared/config/render"
)

// echo makes the main stack's output Echo show what a template action gives.
func (f *fleet) echo(action string) {
	f.files[mainFile] = smallChannel[mainFile] + "  Echo: {Value: '" + action + "'}\n"
}

func TestEachClusterTagsOnlyItsOwnCandidatesWithItsOwnKey(t *testing.T) {
	f := newFleet(t)
	ids := must(f.cloud.DefaultVPC(t.Context(), f.account)).SubnetIDs()
	first, second := f.cluster("first"), f.cluster("second")
	first.ConfigItems["subnets"], second.ConfigItems["availability_zones"] = ids[0]+","+ids[1], cloud.Region+"b"
	f.succeeds(first)
	tagged, _ := f.state(first).Status.Conditions.Get("SubnetsTagged")
	wantText(t, tagged.Message, "first cluster tag on", ids[0], ids[1])
	f.succeeds(second)

	must(f.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: ids[2:], Tags: []types.Tag{{Key: new(first.IDTag()), Value: new("shared")}}}))
	first.ConfigItems["subnets"] = ids[1]
	f.succeeds(first)

	got := map[string]map[string]string{}
	for _, subnet := range must(f.ec2.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{})).Subnets {
		got[*subnet.SubnetId] = network.TagMap(subnet.Tags)
	}
	want := map[string]map[string]string{ids[0]: {}, ids[1]: {first.IDTag(): "shared", second.IDTag(): "shared"}, ids[2]: {first.IDTag(): "shared"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnECDSACertificateIsFoundBehindPagesOfOthers(t *testing.T) {
	f := newFleet(t)
	f.echo("{{ .Values.load_balancer_certificate }}")
	c := f.cluster("demo")
	c.APIServerURL = "https://demo.example.test:8443"
	seed := func(certificate cloud.Certificate) string {
		certificate.Account = f.account
		return must(f.cloud.SeedCertificate(t.Context(), certificate))
	}
	expired := seed(cloud.Certificate{Names: []string{"demo.example.test"}, NotAfter: time.Now().Add(-time.Hour)})
	for range 5 {
		seed(cloud.Certificate{Names: []string{"*.other.test"}, ECDSA: true})
	}
	f.fails(c, "", "cluster.yaml:5", "demo.example.test", cloud.Region)
	f.wantNoWrites()

	want := seed(cloud.Certificate{Names: []string{"*.example.test"}, ECDSA: true})
	f.succeeds(c)
	if got := f.stack("demo").Outputs["Echo"]; got != want {
		t.Errorf("got %s, and the expired one is %s", got, expired)
	}
	if pages := len(f.calls.To("acm", "ListCertificates")); pages < 2 {
		t.Errorf("the certificates came in %d page", pages)
	}
}

func TestImagesAndInstanceTypesAreLookedUpOnceForARun(t *testing.T) {
	f := newFleet(t)
	f.echo(`{{ amiID "node-7" "111122223333" }} {{ instanceTypeMemoryQuantity "m5d.large" }} {{ .Values.hosted_zone }} {{ .Values.vpc_ipv4_cidr }}`)
	c := f.cluster("demo", "general")
	c.NodePools[0].InstanceTypes = []string{"m5.lorge"}
	f.fails(c, "", `no image "node-7" of owner 111122223333`, `no instance type "m5.lorge"`)
	f.wantNoWrites()

	image := must(f.cloud.SeedImage(t.Context(), cloud.Image{Account: f.account, Name: "node-7", Owner: "111122223333"}))
	must(f.cloud.SeedImage(t.Context(), cloud.Image{Account: f.account, Name: "node-7", Owner: "444455556666"}))
	c.NodePools[0].InstanceTypes = []string{"m5d.large"}
	f.files[poolFile] += "Outputs: {Echo: {Value: '{{ with .Values.InstanceInfo }}{{ .Architecture }} {{ .VCPU }} {{ .AvailableStorage 1.0 0 0.0 }}{{ end }}'}}\n"
	f.succeeds(c)
	f.wantCalls(1, "ec2", "DescribeImages")
	f.wantCalls(1, "ec2", "DescribeInstanceTypes")
	got := f.stack("demo").Outputs["Echo"] + " " + f.stack(c.PoolStackName("general")).Outputs["Echo"]
	if want := image + " 8Gi sandbox.test 172.31.0.0/16 amd64 2 75000000000"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheBucketIsCreatedInS3sOriginalRegionToo(t *testing.T) {
	f := newFleet(t)
	config := f.env.AWS
	config.Region = "us-east-1"
	f.use(config)
	f.succeeds(f.cluster("demo"))
	f.wantCalls(1, "s3", "CreateBucket")
}

func TestABucketThatIsNotTheAccountsIsNotUsed(t *testing.T) {
	f := newFleet(t)
	c := f.cluster("demo", "general")
	undo := f.cloud.Inject(cloud.Rule{Account: f.account, Action: "HeadBucket", Fail: cloud.Denied})
	f.fails(c, "BucketUnusable", render.DefaultBucket(c))
	f.wantCalls(0, "s3", "PutObject")
	f.wantCalls(0, "cloudformation", "CreateStack")
	undo()

	// S3 refuses another account's bucket only if the request says whose it should be.
	var checked atomic.Int32
	next := f.env.AWS.HTTPClient
	f.env.AWS.HTTPClient = smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
		if request.Header.Get("X-Amz-Expected-Bucket-Owner") == f.account {
			checked.Add(1)
		}
		return next.Do(request)
	})
	f.files[mainFile] += "#" + strings.Repeat("x", 60_000)
	f.succeeds(c)
	if calls := f.calls.To("s3", "HeadBucket", "HeadObject", "GetObject", "PutObject"); len(calls) < 6 || int(checked.Load()) != len(calls) {
		t.Errorf("%d of these named the owner: %v", checked.Load(), calls)
	}
}
