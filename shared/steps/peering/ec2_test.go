package peering

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/canned"
	"github.com/slipway-dev/slipway/shared/cloud/ec2api"
)

func TestOnlyTheRequesterDeletesARequest(t *testing.T) {
	api := ec2api.New(canned.Config(func(input any) any {
		if _, ok := input.(*ec2.DescribeVpcsInput); ok {
			return &ec2.DescribeVpcsOutput{}
		}
		return &ec2.DescribeVpcPeeringConnectionsOutput{VpcPeeringConnections: []types.VpcPeeringConnection{{
			VpcPeeringConnectionId: new("pcx-1"), Status: &types.VpcPeeringConnectionStateReason{Code: types.VpcPeeringConnectionStateReasonCodePendingAcceptance},
		}}}
	}))
	for want, clients := range []ends{{nil, api}, {api, nil}} {
		seen, err := clients.observe(t.Context(), link{Connections: []string{"pcx-1"}})
		if got := seen.disconnect().Delete; len(got) != want || err != nil {
			t.Errorf("%v would be deleted, want %d: %v", got, want, err)
		}
	}
}
