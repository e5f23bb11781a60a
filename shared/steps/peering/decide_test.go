package peering

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

func TestOnlyWhatSlipwayMadeIsChanged(t *testing.T) {
	near, far := netip.MustParsePrefix("10.0.0.0/16"), netip.MustParsePrefix("10.1.0.0/16")
	routed := func(via string) []Route {
		return []Route{{Table: "t0", Destination: far, via: via}, {Table: "t1", Destination: near, via: via, end: 1}}
	}
	active := connection{id: "new", status: "active", ours: true}
	const both, nothing = "[10.1.0.0/16 in t0 10.0.0.0/16 in t1]", "+[] -[] delete [], 0 left"
	for promise, test := range map[string]struct {
		connections         []connection
		routes              []Route
		connect, disconnect string
	}{
		"a first look requests": {nil, nil, "request +" + both + " -[] delete [], 0 left", nothing},
		"a peering that is being provisioned is awaited either way": {
			[]connection{{id: "new", status: "provisioning", ours: true}}, nil, "settle +" + both + " -[] delete [], 0 left", "settle " + nothing,
		},
		"a second request is withdrawn": {
			[]connection{{id: "extra", status: "pending-acceptance", ours: true}, active}, routed("new"),
			"+[] -[] delete [extra], 0 left", "+[] -" + both + " delete [new extra], 0 left",
		},
		"routes into a deleted peering are replaced": {
			[]connection{active}, routed("old"), "+" + both + " -" + both + " delete [], 0 left", "+[] -" + both + " delete [new], 0 left",
		},
		"someone else's peering stays with its routes": {
			[]connection{{id: "theirs", status: "active"}}, routed("theirs"), "+[] -[] delete [], 1 left", nothing,
		},
		"someone else's request is not accepted": {
			[]connection{{id: "theirs", status: "pending-acceptance"}}, nil, "+[] -[] delete [], 1 left", nothing,
		},
		"someone else's routes stay, even through Slipway's peering": {
			[]connection{active}, append(routed(""), Route{Table: "t0", Destination: netip.MustParsePrefix("10.1.2.0/24"), via: "new"}),
			"+[] -[] delete [], 2 left", "+[] -[] delete [new], 0 left",
		},
	} {
		t.Run(promise, func(t *testing.T) {
			seen := view{
				ranges: [2][]netip.Prefix{{near}, {far}}, tables: [2][]string{{"t0"}, {"t1"}},
				routes: test.routes, connections: test.connections, made: []string{"old", "new", "extra"},
			}
			if got := describe(seen.connect()); got != test.connect {
				t.Errorf("to connect: %s, want %s", got, test.connect)
			}
			if got := describe(seen.disconnect()); got != test.disconnect {
				t.Errorf("to disconnect: %s, want %s", got, test.disconnect)
			}
		})
	}
}

func describe(m Moves) string {
	word := func(set bool, text string) string { return map[bool]string{true: text}[set] }
	return word(m.Request, "request ") + word(m.Accept, "accept ") + word(m.Settling, "settle ") +
		fmt.Sprintf("+%v -%v delete %v, %d left", m.Add, m.Remove, m.Delete, len(m.Left))
}

func TestARequestIsNotRepeatedUntilEC2HasHadTimeToListIt(t *testing.T) {
	requested := func(ago time.Duration) *link {
		return &link{Connections: []string{"new"}, Requested: time.Now().Add(-ago)}
	}
	if awaited, err := (view{}).awaited(requested(0)); !awaited || err != nil {
		t.Errorf("a fresh request: %v, %v", awaited, err)
	}
	if awaited, err := (view{}).awaited(requested(time.Hour)); awaited || err != nil {
		t.Errorf("an old request: %v, %v", awaited, err)
	}
	refused, l := view{connections: []connection{{id: "new", status: "failed"}}}, requested(0)
	if _, err := refused.awaited(l); fault.ReasonOf(err) != "PeeringFailed" || !l.Requested.IsZero() {
		t.Errorf("a request that failed: %v, and the next run finds %+v", err, l)
	}
}
