package peering

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/settings"
)

type status = types.VpcPeeringConnectionStateReasonCode

// progression lists the statuses of a connection that is or may become active, the furthest first.
var progression = []status{
	types.VpcPeeringConnectionStateReasonCodeActive,
	types.VpcPeeringConnectionStateReasonCodeProvisioning,
	types.VpcPeeringConnectionStateReasonCodePendingAcceptance,
	types.VpcPeeringConnectionStateReasonCodeInitiatingRequest,
}

type connection struct {
	id, message string
	status      status
	ours        bool
}

// Route leads from one table to a range of the other VPC.
type Route struct {
	Table       string
	Destination netip.Prefix
	// via is a connection, or empty for any other target.
	via string
	end int
}

func (r Route) String() string { return fmt.Sprintf("%s in %s", r.Destination, r.Table) }

// view is what EC2 shows of a link.
type view struct {
	// ranges is empty for a VPC that is gone.
	ranges      [2][]netip.Prefix
	tables      [2][]string
	routes      []Route
	connections []connection
	// made are the connections that Slipway has made, whether or not EC2 still lists them.
	made []string
}

// Moves are what a link needs next.
type Moves struct {
	// Connection is the one in use, if any.
	Connection string
	// Request and Accept each lead towards an active connection, and Settling says that EC2 is at it.
	Request, Accept, Settling bool
	Delete                    []string
	// Add waits until the connection is active.
	Add, Remove []Route
	// Left says what is not Slipway's, and in the way.
	Left []string
}

// None reports whether there is nothing to do or to wait for.
func (m Moves) None() bool {
	return !m.Request && !m.Accept && !m.Settling && len(m.Delete)+len(m.Add)+len(m.Remove) == 0
}

func (v view) live() []connection {
	live := slices.DeleteFunc(slices.Clone(v.connections), func(c connection) bool { return !slices.Contains(progression, c.status) })
	slices.SortStableFunc(live, func(a, b connection) int {
		return slices.Index(progression, a.status) - slices.Index(progression, b.status)
	})
	return live
}

// isOurs leaves out a route that someone has added to a part of the other VPC.
func (v view) isOurs(route Route) bool {
	return slices.Contains(v.made, route.via) && slices.Contains(v.ranges[1-route.end], route.Destination)
}

func (v view) connect() Moves {
	live := v.live()
	if len(live) > 0 && !live[0].ours {
		return Moves{Connection: live[0].id, Left: []string{
			fmt.Sprintf("Slipway did not make %s (%s), so it leaves that peering and its routes alone", live[0].id, live[0].status),
		}}
	}
	moves := Moves{Request: len(live) == 0}
	for i, found := range live {
		if i == 0 {
			moves.Connection, moves.Accept = found.id, found.status == types.VpcPeeringConnectionStateReasonCodePendingAcceptance
			moves.Settling = !moves.Accept && found.status != types.VpcPeeringConnectionStateReasonCodeActive
		} else if found.ours {
			moves.discard(found) // A request whose reply was lost.
		}
	}
	for end, tables := range v.tables {
		for _, table := range tables {
			for _, destination := range v.ranges[1-end] {
				v.route(Route{Table: table, Destination: destination, end: end}, &moves)
			}
		}
	}
	return moves
}

func (v view) route(wanted Route, moves *Moves) {
	switch i := slices.IndexFunc(v.routes, func(r Route) bool { return r.Table == wanted.Table && r.Destination == wanted.Destination }); {
	case i < 0:
		moves.Add = append(moves.Add, wanted)
	case !v.isOurs(v.routes[i]):
		moves.Left = append(moves.Left, fmt.Sprintf("the route to %s leads elsewhere and is not Slipway's, so it stays", wanted))
	case v.routes[i].via != moves.Connection:
		moves.Remove, moves.Add = append(moves.Remove, v.routes[i]), append(moves.Add, wanted)
	}
}

func (v view) disconnect() (moves Moves) {
	for _, found := range v.live() {
		if found.ours {
			moves.discard(found)
		}
	}
	moves.Remove = slices.DeleteFunc(slices.Clone(v.routes), func(r Route) bool { return !v.isOurs(r) })
	return moves
}

// discard waits out the statuses in which EC2 deletes no connection.
func (m *Moves) discard(found connection) {
	if found.status == types.VpcPeeringConnectionStateReasonCodeActive || found.status == types.VpcPeeringConnectionStateReasonCodePendingAcceptance {
		m.Delete = append(m.Delete, found.id)
	} else {
		m.Settling = true
	}
}

// ReasonOverlap is that of a refusal to peer.
const ReasonOverlap = "RangesOverlap"

func overlap(a string, ofA []netip.Prefix, b string, ofB []netip.Prefix) error {
	for _, one := range ofA {
		if i := slices.IndexFunc(ofB, one.Overlaps); i >= 0 {
			return fault.Invalid(ReasonOverlap, "the range %s of %s overlaps %s of %s, so no route could tell them apart: correct %s, or take the ranges from %s",
				one, a, ofB[i], b, settings.PeersItem, settings.VPCPoolItem)
		}
	}
	return nil
}

// clash refuses a link whose routes would overlap those of another link of either VPC, whoever listed that one.
// The narrower route would take traffic from the other peer.
func (l link) clash(other link) error {
	if other.key() == l.key() || len(other.Connections) == 0 {
		return nil
	}
	for end, shared := range l.Ends {
		if i := slices.IndexFunc(other.Ends[:], func(n Network) bool { return n.VPC == shared.VPC }); i >= 0 {
			comer, present := l.Ends[1-end], other.Ends[1-i]
			return overlap(comer.VPC, comer.Ranges, present.VPC+", which is peered with "+shared.VPC+" already", present.Ranges)
		}
	}
	return nil
}
