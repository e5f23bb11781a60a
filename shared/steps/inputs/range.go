package inputs

import (
	"context"
	"net/netip"

	"github.com/slipway-dev/slipway/shared/cloud/ec2api"
	"github.com/slipway-dev/slipway/shared/cloud/network"
	"github.com/slipway-dev/slipway/shared/config/vpcrange"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// allocateRange gives network.yaml its range. A cluster keeps one even if its pool is taken away.
func (b Begin) allocateRange(ctx context.Context, r *run.Run) error {
	group, discovered := r.Settings.Group, &r.Pin.Discovered
	if discovered.VPCRange = r.State().Network.Range; discovered.VPCRange == "" {
		if len(group.Pool) == 0 {
			return nil
		}
		// Only the rendered file says whether this cluster gets a VPC at all.
		discovered.VPCRange = group.FirstRange().String()
		if rendered, err := r.Renderer.NetworkStack(ctx); rendered == nil || !rendered.MakesVPC() {
			discovered.VPCRange = ""
			return err
		}
	}
	request, err := b.rangeRequest(ctx, r)
	if err != nil {
		return err
	}
	allocated, err := vpcrange.Allocate(ctx, r.Env.Store, request)
	if err != nil {
		return err
	}
	discovered.VPCRange = allocated.String()
	return r.Update(ctx, func(known *state.Cluster) { known.Network.Range = discovered.VPCRange })
}

func (b Begin) rangeRequest(ctx context.Context, r *run.Run) (vpcrange.Request, error) {
	request := vpcrange.Request{Cluster: r.Cluster.ID, Pool: r.Settings.Group.Pool, Bits: r.Settings.Group.Bits}
	spaces, err := network.Spaces(ctx, ec2api.New(r.AWS))
	if err != nil {
		return request, err
	}
	held, _ := netip.ParsePrefix(r.State().Network.Range)
	for _, space := range spaces {
		switch {
		case space.Stack != r.Cluster.NetworkStackName():
			request.Occupied = append(request.Occupied, space.Ranges...)
		case !request.Built.IsValid() || space.Ranges[0] == held:
			request.Built = space.Ranges[0]
		}
	}
	if request.Built.IsValid() {
		return request, nil
	}
	nearby, err := b.Occupied(ctx, step.InputsOf(r))
	request.Occupied = append(request.Occupied, nearby...)
	return request, err
}
