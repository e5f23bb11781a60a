// Package peering peers the VPCs of clusters, and routes between them. A pair is peered while either
// side lists the other. Whichever run finds both VPCs does the work of both sides.
package peering

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/cloud/ec2api"
	"github.com/slipway-dev/slipway/shared/cloud/network"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

// Group is one run's view of its cluster's peers. It is not for concurrent use.
type Group struct {
	in        *step.Inputs
	reach     step.Clients
	table     store.Table
	id, alias string
	network   Network
	clients   map[[2]string]*ec2api.Client
	// parting holds the keys of the links that were found to be on their way out.
	parting map[string]bool
}

// groupOf makes no call.
func groupOf(in *step.Inputs, clients step.Clients) *Group {
	g := &Group{in: in, reach: clients, table: clients.Table, id: in.Cluster.ID, alias: in.Cluster.Alias, network: networkOf(in.Pin), parting: map[string]bool{}}
	if in.Ahead.NewVPC {
		g.network.VPC = "" // The pin holds a stand-in by now.
	}
	g.clients = map[[2]string]*ec2api.Client{{g.network.Account, g.network.Region}: ec2api.New(clients.AWS)}
	return g
}

func (g *Group) enter(ctx context.Context, where Network) (*ec2api.Client, error) {
	place := [2]string{where.Account, where.Region}
	if g.clients[place] == nil {
		config, err := g.reach.Enter(ctx, where.place())
		if err != nil {
			return nil, err
		}
		g.clients[place] = ec2api.New(config)
	}
	return g.clients[place], nil
}

// Check refuses a list whose ranges overlap the cluster's or each other, as far as the table knows them. It calls no account.
func (g *Group) Check(ctx context.Context) error {
	if len(g.in.Settings.Group.Peers) == 0 || !g.in.Policy.Of(lifecycle.Peering, "").Writes() {
		return nil
	}
	peers, err := g.expected(ctx)
	if err != nil {
		return err
	}
	self := Peer{Alias: g.alias, Network: g.network}
	if g.in.Pin.Discovered.NetworkAwaited {
		rendered, err := g.in.Renderer.NetworkStack(ctx)
		if rendered == nil {
			return err
		}
		self.Network.Ranges = rendered.VPCRanges()
	}
	listed := append([]Peer{self}, slices.DeleteFunc(peers, func(p Peer) bool { return !p.Listed || p.Leaving })...)
	var problems []error
	for i, a := range listed {
		for _, b := range listed[i+1:] {
			if a.Network.VPC == "" || a.Network.VPC != b.Network.VPC {
				problems = append(problems, overlap(a.Alias, a.Network.Ranges, b.Alias, b.Network.Ranges))
			}
		}
	}
	return errors.Join(problems...)
}

// Occupied lists the peers' ranges, and those of all VPCs in their accounts and regions where these are not the cluster's own.
// An account that cannot be entered is left for the peering step to report.
func Occupied(ctx context.Context, in *step.Inputs) ([]netip.Prefix, error) {
	g := groupOf(in, in.Clients)
	peers, err := g.expected(ctx)
	var occupied []netip.Prefix
	seen := map[[2]string]bool{{g.network.Account, g.network.Region}: true}
	for _, peer := range peers {
		place := [2]string{peer.Network.Account, peer.Network.Region}
		if peer.Unknown || peer.Leaving {
			continue
		}
		if occupied = append(occupied, peer.Network.Ranges...); peer.Held != "" || seen[place] {
			continue
		}
		seen[place] = true
		var spaces []network.Space
		api, err := g.enter(ctx, peer.Network)
		if err == nil {
			spaces, err = network.Spaces(ctx, api)
		}
		if fault.IsTransient(err) {
			return nil, err
		}
		for _, space := range spaces {
			occupied = append(occupied, space.Ranges...)
		}
	}
	return occupied, err
}
