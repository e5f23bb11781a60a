package peering

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/ec2api"
	"github.com/slipway-dev/slipway/shared/cloud/network"
)

// markTag is on each connection that Slipway requests. Only the requester's account sees it.
const markTag = "slipway.dev/peering"

// ends has a client for each end of a link. A removal goes on with nil for an account that cannot be entered.
type ends [2]*ec2api.Client

func (e ends) nearest() *ec2api.Client {
	if e[0] == nil {
		return e[1]
	}
	return e[0]
}

func (e ends) observe(ctx context.Context, l link) (view, error) {
	seen := view{made: slices.Clone(l.Connections)}
	for end, api := range e {
		if api == nil {
			continue
		}
		spaces, err := network.Spaces(ctx, api, l.Ends[end].VPC)
		if err == nil && len(spaces) > 0 {
			seen.ranges[end] = spaces[0].Ranges
			err = seen.readRoutes(ctx, api, end, l.Ends[end].VPC)
		}
		if err != nil {
			return seen, err
		}
	}
	err := seen.readConnections(ctx, e.nearest(), l)
	if e[0] == nil {
		// Only the requester may delete a request. It expires within a week.
		seen.connections = slices.DeleteFunc(seen.connections, func(c connection) bool {
			return c.status == types.VpcPeeringConnectionStateReasonCodePendingAcceptance
		})
	}
	return seen, err
}

func (v *view) readRoutes(ctx context.Context, api *ec2api.Client, end int, vpc string) error {
	input := &ec2.DescribeRouteTablesInput{Filters: []types.Filter{{Name: new("vpc-id"), Values: []string{vpc}}}}
	for pages := ec2.NewDescribeRouteTablesPaginator(api, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("listing the route tables of %s: %w", vpc, err)
		}
		for _, table := range page.RouteTables {
			// A gateway's table takes no route out of the VPC.
			if slices.ContainsFunc(table.Associations, func(a types.RouteTableAssociation) bool { return aws.ToString(a.GatewayId) != "" }) {
				continue
			}
			id := aws.ToString(table.RouteTableId)
			v.tables[end] = append(v.tables[end], id)
			for _, route := range table.Routes {
				if destination, err := netip.ParsePrefix(aws.ToString(route.DestinationCidrBlock)); err == nil {
					v.routes = append(v.routes, Route{Table: id, Destination: destination, via: aws.ToString(route.VpcPeeringConnectionId), end: end})
				}
			}
		}
	}
	slices.Sort(v.tables[end])
	return nil
}

func (v *view) readConnections(ctx context.Context, api *ec2api.Client, l link) error {
	both := []string{l.Ends[0].VPC, l.Ends[1].VPC}
	input := &ec2.DescribeVpcPeeringConnectionsInput{Filters: []types.Filter{
		{Name: new("requester-vpc-info.vpc-id"), Values: both}, {Name: new("accepter-vpc-info.vpc-id"), Values: both},
	}}
	for pages := ec2.NewDescribeVpcPeeringConnectionsPaginator(api, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("listing the peerings of %s: %w", both[0], err)
		}
		for _, found := range page.VpcPeeringConnections {
			id := aws.ToString(found.VpcPeeringConnectionId)
			if network.TagMap(found.Tags)[markTag] == l.key() && !slices.Contains(v.made, id) {
				v.made = append(v.made, id)
			}
			if found.Status != nil {
				v.connections = append(v.connections,
					connection{id: id, message: aws.ToString(found.Status.Message), status: found.Status.Code, ours: slices.Contains(v.made, id)})
			}
		}
	}
	slices.SortFunc(v.connections, func(a, b connection) int { return strings.Compare(a.id, b.id) })
	return nil
}

// carryOut makes the moves that can be made now.
func (e ends) carryOut(ctx context.Context, held *lease, moves Moves) error {
	log := zerolog.Ctx(ctx)
	for _, route := range moves.Remove {
		log.Info().Stringer("route", route).Msg("deleting a route")
		_, err := e[route.end].DeleteRoute(ctx, &ec2.DeleteRouteInput{RouteTableId: &route.Table, DestinationCidrBlock: new(route.Destination.String())})
		if unlessOvertaken(err) != nil {
			return fmt.Errorf("deleting the route to %s: %w", route, err)
		}
	}
	for _, id := range moves.Delete {
		log.Info().Str("peering", id).Msg("deleting a peering")
		_, err := e.nearest().DeleteVpcPeeringConnection(ctx, &ec2.DeleteVpcPeeringConnectionInput{VpcPeeringConnectionId: &id})
		if unlessOvertaken(err) != nil {
			return fmt.Errorf("deleting peering %s: %w", id, err)
		}
	}
	switch {
	case moves.Request:
		return e.request(ctx, held)
	case moves.Accept:
		log.Info().Str("peering", moves.Connection).Msg("accepting a peering")
		_, err := e[1].AcceptVpcPeeringConnection(ctx, &ec2.AcceptVpcPeeringConnectionInput{VpcPeeringConnectionId: &moves.Connection})
		if unlessOvertaken(err) != nil {
			return fmt.Errorf("accepting peering %s: %w", moves.Connection, err)
		}
		return nil
	case moves.Settling:
		return nil
	}
	for _, route := range moves.Add {
		log.Info().Stringer("route", route).Msg("adding a route")
		_, err := e[route.end].CreateRoute(ctx, &ec2.CreateRouteInput{
			RouteTableId: &route.Table, DestinationCidrBlock: new(route.Destination.String()), VpcPeeringConnectionId: &moves.Connection,
		})
		if unlessOvertaken(err) != nil {
			return fmt.Errorf("adding the route to %s: %w", route, err)
		}
	}
	return nil
}

func (e ends) request(ctx context.Context, held *lease) error {
	l := &held.link
	zerolog.Ctx(ctx).Info().Str("vpcs", l.key()).Msg("requesting a peering")
	out, err := e[0].CreateVpcPeeringConnection(ctx, &ec2.CreateVpcPeeringConnectionInput{
		VpcId: &l.Ends[0].VPC, PeerVpcId: &l.Ends[1].VPC, PeerOwnerId: new(l.Ends[1].place().AccountID()), PeerRegion: &l.Ends[1].Region,
		TagSpecifications: []types.TagSpecification{{
			ResourceType: types.ResourceTypeVpcPeeringConnection, Tags: []types.Tag{{Key: new(markTag), Value: new(l.key())}},
		}},
	}, func(o *ec2.Options) { o.RetryMaxAttempts = 1 }) // The call takes no token, so only a read can tell whether to repeat it.
	if err != nil {
		return fmt.Errorf("requesting a peering of %s with %s: %w", l.Ends[0].VPC, l.Ends[1].VPC, err)
	}
	l.remember(aws.ToString(out.VpcPeeringConnection.VpcPeeringConnectionId))
	l.Requested = time.Now().UTC()
	return held.save(ctx, false)
}

// awaited reports whether the last request has yet to be listed, and fails if EC2 has turned it down.
func (v view) awaited(l *link) (bool, error) {
	if l.Requested.IsZero() {
		return false, nil
	}
	last := l.Connections[len(l.Connections)-1]
	i := slices.IndexFunc(v.connections, func(c connection) bool { return c.id == last })
	if i < 0 && time.Since(l.Requested) < listedWithin {
		return true, nil
	}
	if i >= 0 && v.connections[i].status == types.VpcPeeringConnectionStateReasonCodeInitiatingRequest {
		return false, nil
	}
	if l.Requested = (time.Time{}); i >= 0 && len(v.live()) == 0 {
		return false, fault.Failed("PeeringFailed", "peering %s is %s: %s", last, v.connections[i].status, v.connections[i].message)
	}
	return false, nil
}

// unlessOvertaken forgives a call that an earlier attempt has already made, or that came before EC2 knew
// of its subject. The next round shows what remains to be done.
func unlessOvertaken(err error) error {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		if code := refusal.ErrorCode(); strings.HasSuffix(code, "NotFound") || code == "RouteAlreadyExists" || code == "InvalidStateTransition" {
			return nil
		}
	}
	return err
}
