package discovery

import (
	"errors"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/shared/cloud/eks"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestAnImageMustBeAvailableAndIsDeprecatedOnlyForWantOfAnother(t *testing.T) {
	pending := types.Image{ImageId: new("ami-pending"), State: types.ImageStatePending}
	old := types.Image{ImageId: new("ami-old"), State: types.ImageStateAvailable, DeprecationTime: new("2020-01-01")}
	current := types.Image{ImageId: new("ami-current"), State: types.ImageStateAvailable}
	for want, images := range map[string][]types.Image{"ami-current": {pending, old, current}, "ami-old": {pending, old}} {
		got, err := NewLookups(canned.Config(func(input any) any {
			asked := input.(*ec2.DescribeImagesInput)
			return &ec2.DescribeImagesOutput{Images: slices.DeleteFunc(slices.Clone(images), func(image types.Image) bool {
				otherState := func(f types.Filter) bool { return *f.Name == "state" && f.Values[0] != string(image.State) }
				return image.DeprecationTime != nil && !*asked.IncludeDeprecated || slices.ContainsFunc(asked.Filters, otherState)
			})}
		})).AMI(t.Context(), "node-*", "123456789012")
		if got != want || err != nil {
			t.Errorf("got %q, want %q: %v", got, want, err)
		}
	}
}

func TestAControlPlaneWithoutItsCAIsStillStarting(t *testing.T) {
	c := &cluster.Cluster{ID: "shop", Alias: "shop"}
	_, err := eks.Find(t.Context(), canned.Config(func(any) any {
		return &awseks.DescribeClusterOutput{Cluster: &ekstypes.Cluster{
			Tags: map[string]string{c.IDTag(): cluster.Owned}, Endpoint: new("https://shop"), CertificateAuthority: &ekstypes.Certificate{},
		}}
	}), c)
	if !errors.Is(err, eks.ErrStarting) {
		t.Errorf("got %v", err)
	}
}
