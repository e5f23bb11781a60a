package roll

import "slices"

// Auto Scaling launches into the emptiest zone, and breaks ties as it likes. So the only way to
// place a replacement is the order in which old nodes are terminated.

// tally counts members by zone. It is never empty.
func (g *group) tally(test func(*member) bool) []int {
	counts := make([]int, max(len(g.Zones), 1))
	for _, m := range g.members {
		if m.zone >= 0 && test(m) {
			counts[m.zone]++
		}
	}
	return counts
}

func spread(counts []int) int { return slices.Max(counts) - slices.Min(counts) }

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

// shares are the fewest and the most instances that a zone of a balanced group has.
func (g *group) shares(size int) (fewest, most int) {
	zones := max(len(g.Zones), 1)
	return size / zones, (size + zones - 1) / zones
}

// quota is how many nodes a zone must keep, for a pod with a volume there to have somewhere to go.
func (g *group) quota(zone int) int {
	_, most := g.shares(g.base())
	switch started := g.ledger.zones; {
	case len(started) != len(g.Zones):
		return most
	case g.base() < sum(started):
		return min(started[zone], most)
	default:
		return started[zone]
	}
}

// uneven reports whether the roll has left the zones so that AZRebalance would terminate a node.
// After some launches have failed to even them, Auto Scaling could not either.
func (g *group) uneven() bool {
	l := g.ledger
	return l.suspended && l.evened <= len(g.Zones)+g.base()/4 && spread(g.tally((*member).present)) > max(1, spread(l.zones))
}

// forecast is where a group's instances will be, once the launches under way have happened.
type forecast struct {
	group *group
	// all and current count by zone.
	all, current []int
	// missing is how many more current instances the group needs, in whichever zone.
	missing int
}

func (g *group) forecast() *forecast {
	f := &forecast{
		group:   g,
		all:     g.tally(func(m *member) bool { return !m.gone }),
		current: g.tally((*member).current),
		missing: g.base() - g.members.count((*member).current),
	}
	for range g.unlaunched() {
		emptiest := slices.Index(f.all, slices.Min(f.all))
		f.all[emptiest]++
		f.current[emptiest]++
		f.missing--
	}
	return f
}

// shortfall is how many instances the zones lack of their least share.
func (f *forecast) shortfall() (short int) {
	fewest, _ := f.group.shares(f.group.base())
	for _, count := range f.current {
		short += max(fewest-count, 0)
	}
	return short
}

// launches is how many more instances the roll has to launch.
func (f *forecast) launches() int {
	if f.group.ledger.suspended {
		return max(f.missing, f.shortfall())
	}
	return max(f.missing, 0)
}

// wants reports whether one more current instance in the zone leaves a balanced end in reach.
func (f *forecast) wants(zone int) bool {
	fewest, most := f.group.shares(f.group.base())
	return zone >= 0 && (f.current[zone] < fewest || f.current[zone] < most && f.missing > f.shortfall())
}

// tooCloseToCall reports whether a tie among the launches under way may have filled a zone.
func (f *forecast) tooCloseToCall() bool {
	fewest, _ := f.group.shares(f.group.base())
	return len(f.all) > 1 && f.group.unlaunched() > 0 && slices.Max(f.current)+1 >= fewest
}

// landsWell reports whether the next launch is sure to go to a zone that wants it.
func (f *forecast) landsWell() bool {
	least := slices.Min(f.all)
	for zone, count := range f.all {
		if count == least && !f.wants(zone) {
			return false
		}
	}
	return true
}

// mayLose reports whether the zone can give up an instance, if the group is to be balanced after losing so many.
func (g *group) mayLose(counts []int, zone, losing int) bool {
	if zone < 0 {
		return true
	}
	fewest, most := g.shares(sum(counts) - losing)
	crowded := 0
	for _, count := range counts {
		crowded += max(count-most, 0)
	}
	return counts[zone] > most || counts[zone] > fewest && losing > crowded
}
