package roll_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
)

// scenario is a random cluster, and random things that happen to it while it rolls.
type scenario struct {
	*rig
	endings map[string]int
	traits  map[string]bool
	// least and most bound the size that each group would have had without a roll.
	wanted, least, most map[*rolltest.Group]int

	surge, unavailable, drains int
	loads                      []*rolltest.Workload
	over, fitting              bool
}

func (s *scenario) has(trait string, oneIn int) bool {
	if s.Rand.IntN(oneIn) == 0 {
		s.traits[trait] = true
		return true
	}
	return false
}

func (s *scenario) hasAny(traits ...string) bool {
	return slices.ContainsFunc(traits, func(trait string) bool { return s.traits[trait] })
}

func (s *scenario) broke(format string, args ...any) {
	s.Harm = append(s.Harm, fmt.Sprintf(format, args...))
}

func newScenario(t *testing.T, seed uint64, endings map[string]int) *scenario {
	s := &scenario{rig: newRig(t, seed), endings: endings, traits: map[string]bool{}}
	s.wanted, s.least, s.most = map[*rolltest.Group]int{}, map[*rolltest.Group]int{}, map[*rolltest.Group]int{}
	s.pace = 25 * time.Second
	s.surge, s.unavailable, s.drains = s.Rand.IntN(5), s.Rand.IntN(5)/3*(1+s.Rand.IntN(2)), 1+s.Rand.IntN(6)
	if s.surge == 0 {
		s.unavailable = max(s.unavailable, 1)
	}
	s.items = items{
		"slipway_max_surge": strconv.Itoa(s.surge), "slipway_max_unavailable": strconv.Itoa(s.unavailable),
		"slipway_max_parallel_drains": strconv.Itoa(s.drains), "slipway_join_timeout": "4m", "slipway_drain_timeout": "30m",
		"decommission_node_no_schedule_taint": strconv.FormatBool(s.has("repelling taint", 4)),
	}
	if s.has("window", 10) {
		s.items["slipway_maintenance_window"] = "Mon-Sun 00:00-00:10 UTC"
	}
	s.addPools()
	s.addWorkloads()
	s.addMishaps()
	s.OnDrain, s.OnTerminate = s.checkDrain, s.checkTermination
	return s
}

func (s *scenario) addPools() {
	if s.has("masters", 4) {
		masters := 1 + s.Rand.IntN(3)
		s.outdated(nodegroup.Group{Name: "master", Master: true, Size: size(masters, masters, masters), Zones: threeZones})
	}
	for pool := range 1 + s.Rand.IntN(4)/3 {
		name, zones, nodes := "pool"+strconv.Itoa(pool), threeZones[:1+s.Rand.IntN(3)], s.Rand.IntN(9)
		if s.has("large", 40) {
			nodes += s.Rand.IntN(25)
		}
		if !s.has("a group for each zone", 4) {
			s.addGroup(name, name, nodes, zones)
			continue
		}
		for _, zone := range zones {
			s.addGroup(name+zone, name, nodes/len(zones)+s.Rand.IntN(2), []string{zone})
		}
	}
	for _, g := range s.groups {
		s.wanted[g], s.least[g], s.most[g] = g.Desired, g.Desired, g.Desired
	}
}

func (s *scenario) addGroup(name, pool string, nodes int, zones []string) {
	spec := nodegroup.Group{Name: name, Pool: pool, Zones: zones, Size: size(s.Rand.IntN(nodes+1), nodes, nodes+s.Rand.IntN(3))}
	if s.has("load balancer", 5) {
		spec.Balancers = []nodegroup.Balancer{{Name: name}}
	}
	if s.has("rebalancing already off", 10) {
		spec.Suspended = []string{nodegroup.AZRebalance}
	}
	spec.ProtectsNew = s.has("protection already on", 20)
	g := s.outdated(spec)
	g.Deregistration = s.Between(0, time.Minute)
	if s.has("warm pool", 12) {
		g.Warm = []int{1, 1}
	}
}

func (s *scenario) addWorkloads() {
	add := func(load rolltest.Workload) {
		load.Name, load.StartTime, load.StopTime = "app"+strconv.Itoa(len(s.loads)), s.Between(0, 20*time.Second), s.Between(time.Second, time.Minute)
		s.loads = append(s.loads, s.AddWorkload(load))
	}
	add(rolltest.Workload{Namespace: "kube-system", Daemon: true})
	for _, g := range s.groups {
		if g.Master || g.Desired == 0 {
			continue
		}
		add(rolltest.Workload{Pool: g.Pool, Replicas: 1 + s.Rand.IntN(2*g.Desired), Budgets: s.Rand.IntN(2), MaxUnavailable: 1 + s.Rand.IntN(3)})
		if s.has("critical workload", 4) {
			add(rolltest.Workload{Namespace: "kube-system", Pool: g.Pool, Replicas: 2, Budgets: 1, MaxUnavailable: 1})
		}
		if s.has("volumes", 4) {
			add(rolltest.Workload{Pool: g.Pool, Zone: g.Members[s.Rand.IntN(g.Desired)].Zone, Replicas: 1 + s.Rand.IntN(2), DetachTime: s.Between(0, time.Minute)})
		}
		if s.has("strict budget", 25) {
			add(rolltest.Workload{Pool: g.Pool, Replicas: 1, Budgets: 1 + s.Rand.IntN(2)})
		}
		if s.has("clinging pod", 10) {
			add(rolltest.Workload{Pool: g.Pool, Replicas: 1, Clinging: true})
		}
	}
}

func (s *scenario) addMishaps() {
	badImage, flaky := s.has("bad image", 15), s.has("boot failures", 6)
	s.Boot = func(i *rolltest.Instance) time.Duration {
		s.checkSurge(i.Group.Pool)
		if badImage && i.Version == 2 || flaky && !s.over && s.Rand.IntN(6) == 0 {
			return -1
		}
		return s.Between(10*time.Second, 80*time.Second)
	}
	if s.has("crashes", 2) {
		oneIn := 3 + s.Rand.IntN(30)
		s.KillAfter = func() bool { return s.Rand.IntN(oneIn) == 0 }
	}
	sometimes := func(trait string, oneIn int, happen func(*rolltest.Group, *rolltest.Instance)) {
		if !s.has(trait, oneIn) {
			return
		}
		for range 1 + s.Rand.IntN(3) {
			s.At(s.Between(0, 10*time.Minute), func() {
				if g := s.groups[s.Rand.IntN(len(s.groups))]; !g.Master && !s.over && len(g.Members) > 0 {
					happen(g, g.Members[s.Rand.IntN(len(g.Members))])
				}
			})
		}
	}
	sometimes("interruptions", 5, func(_ *rolltest.Group, i *rolltest.Instance) { s.Interrupt(i) })
	sometimes("broken nodes", 8, func(_ *rolltest.Group, i *rolltest.Instance) {
		if i.Version == 1 && i.Node != nil {
			s.Break(i)
		}
	})
	sometimes("scale-ups", 5, func(g *rolltest.Group, _ *rolltest.Instance) {
		if g.Desired < g.Max {
			g.SetSize(size(g.Min, g.Desired+1, g.Max))
			s.most[g]++
			s.want(g, s.wanted[g]+1)
		}
	})
	sometimes("scale-downs", 8, func(g *rolltest.Group, i *rolltest.Instance) {
		counts := g.ByZone()
		if g.Desired > g.Min && i.Serving() && i.Node.Mark.Stage == "" && len(i.Pods) == 1 && counts[slices.Index(g.Zones, i.Zone)] == slices.Max(counts) {
			g.Desired--
			s.Interrupt(i)
			s.want(g, s.wanted[g]-1)
		}
	})
}

func (s *scenario) want(g *rolltest.Group, nodes int) {
	limits := s.before[g].Limits
	nodes = max(min(nodes, limits.Max), limits.Min)
	s.wanted[g], s.least[g], s.most[g] = nodes, min(s.least[g], nodes), max(s.most[g], nodes)
}
