package network

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/cloud/ec2api"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

func TestManyNewSubnetsAreListedInBatchesAndTaggedOnceEC2KnowsThem(t *testing.T) {
	var candidates []string
	for i := range 250 {
		candidates = append(candidates, fmt.Sprint("subnet-", i))
	}
	tags := Tags{Table: &store.Memory{}, Cluster: &cluster.Cluster{ID: "shop"}, API: ec2api.New(canned.Config(func(input any) any {
		listing, ok := input.(*ec2.DescribeSubnetsInput)
		if !ok {
			return canned.Refusal("InvalidSubnetID.NotFound", "")
		}
		if len(listing.Filters[0].Values) > 200 {
			return canned.Refusal("FilterLimitExceeded", "")
		}
		out := &ec2.DescribeSubnetsOutput{}
		for _, id := range listing.Filters[0].Values {
			out.Subnets = append(out.Subnets, types.Subnet{SubnetId: &id})
		}
		return out
	}))}
	plan, err := tags.Plan(t.Context(), candidates)
	if err != nil || len(plan.Joined().Add) != len(candidates) {
		t.Fatalf("%d subnets would be tagged: %v", len(plan.Joined().Add), err)
	}
	if err := tags.Apply(t.Context(), plan); !fault.IsTransient(err) {
		t.Errorf("got %v", err)
	}
}
