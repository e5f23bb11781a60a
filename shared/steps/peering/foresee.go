package peering

import (
	"context"
	"net/netip"

	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/model/settings"
)

// foresee gives a peer that has no VPC yet the ranges that it is going to have, if its allocation or its network.yaml says.
func (g *Group) foresee(ctx context.Context, peer *Peer) error {
	situation := peer.situation
	if peer.Network.VPC != "" || peer.Unknown || peer.Leaving || situation.Unreadable != nil {
		return nil //nolint:nilerr // An unreadable record is for the peer's own run to report.
	}
	if allocated, err := netip.ParsePrefix(situation.State.Network.Range); err == nil {
		peer.Network.Ranges = []netip.Prefix{allocated}
		return nil
	}
	if situation.Head.Snapshot == "" {
		return nil
	}
	snapshot, err := channel.Open(ctx, g.in.Blobs, situation.Head.Snapshot)
	if err != nil {
		return err
	}
	// What does not render is for the peer's own run to report.
	input := render.Input{Cluster: &situation.Record.Cluster, Channel: snapshot, Discovered: &render.Discovered{}}
	// A range from a pool is not known until it is taken.
	if renderer, err := render.New(ctx, input); err == nil && renderer.Cluster().ConfigItems[settings.VPCPoolItem] == "" {
		if rendered, _ := renderer.NetworkStack(ctx); rendered != nil {
			peer.Network.Ranges = rendered.VPCRanges()
		}
	}
	return nil
}

// expected lists the peers with the ranges that they have or are going to have.
func (g *Group) expected(ctx context.Context) ([]Peer, error) {
	own, err := g.resolve(ctx)
	if err != nil {
		return nil, err
	}
	peers, err := g.peers(ctx, own)
	for i := range peers {
		if err := g.foresee(ctx, &peers[i]); err != nil {
			return nil, err
		}
	}
	return peers, err
}
