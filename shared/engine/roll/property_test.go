package roll_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
)

var (
	rolls     = flag.Uint64("rolls", 10_000, "how many random rolls to simulate")
	firstSeed = flag.Uint64("seed", 0, "the seed of the first")
)

const shards = 4

func TestRandomRollsHarmNothingAndLeaveNothingBehind(t *testing.T) {
	for shard := range min(shards, *rolls) {
		t.Run(strconv.FormatUint(shard, 10), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { playRandomRolls(t, *firstSeed+shard) })
		})
	}
}

func playRandomRolls(t *testing.T, first uint64) {
	endings, failures := map[string]int{}, 0
	for seed := first; seed < *firstSeed+*rolls && failures < 3; seed += shards {
		// Each roll starts at a midnight, so that it can be repeated alone.
		time.Sleep(time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)))
		s := newScenario(t, seed, endings)
		if s.play(); len(s.Harm) > 0 {
			failures++
			t.Errorf("-rolls=1 -seed=%d -trace: %s\n%v", seed, s.Harm[0], s.traits)
		}
	}
	t.Log(endings)
	for _, ending := range []string{"done", "killed", "cancelled", "superseded", "suspended", "TrialFailed", "DrainTimedOut"} {
		if failures == 0 && *rolls >= 2000 && endings[ending] < int(*rolls/shards/100) {
			t.Errorf("only %d rolls met with %q", endings[ending], ending)
		}
	}
}

// checkDrain holds the roll to its budgets of capacity at the moment when it gives a node up.
func (s *scenario) checkDrain(node *rolltest.Instance) {
	pool, spare, all, masters := node.Group.Pool, 0, 0, 0
	for _, g := range s.groups {
		all += count(g, func(i *rolltest.Instance) bool { return draining(i) && i.Loaded() })
		if g.Master {
			masters += count(g, draining)
		}
		// Making room for a stack update looks at each group by itself.
		if g == node.Group || g.Pool == pool && !s.fitting {
			// An old node that is broken is not the roll's loss.
			spare += count(g, func(i *rolltest.Instance) bool { return i.Serving() || i.Node != nil && !i.Node.Ready && !draining(i) }) - s.least[g]
		}
	}
	allowed := s.unavailable
	if node.Group.Master {
		allowed = 0
	}
	if node.Serving() && spare-1 < -allowed {
		s.broke("draining %s leaves pool %s %d Ready nodes short, of %d allowed", node.ID, pool, 1-spare, allowed)
	}
	if node.Group.Master && masters > 0 {
		s.broke("two masters are drained at once")
	}
	if !node.Group.Master && all >= s.drains && !s.hasAny("strict budget", "bad image", "boot failures", "broken nodes", "interruptions", "superseded", "masters", "repelling taint") {
		s.broke("%d nodes are drained at once, of %d allowed", all+1, s.drains)
	}
	if clock := s.Now().Sub(s.Now().Truncate(24 * time.Hour)); s.traits["window"] && clock >= 10*time.Minute && len(node.Pods) > 1 {
		s.broke("the drain of %s starts outside the window, at %s", node.ID, clock)
	}
}

func (s *scenario) checkTermination(i *rolltest.Instance) {
	if i.Node != nil && (i.InBalancer() || i.Detaching()) {
		s.broke("%s is terminated in its load balancer (%t) or with volumes attached (%t)", i.ID, i.InBalancer(), i.Detaching())
	}
}

func (s *scenario) checkSurge(pool string) {
	extra := 0
	for _, g := range s.groups {
		if g.Pool == pool {
			extra += g.Desired - s.most[g]
		}
	}
	if extra > max(s.surge, 1) && !s.hasAny("volumes", "strict budget", "warm pool", "superseded", "interruptions", "scale-ups", "retried") {
		s.broke("pool %s has a surge of %d, of %d allowed", pool, extra, s.surge)
	}
}

func (s *scenario) play() {
	limit := 2 * time.Hour
	cancelled, superseded := s.has("cancelled", 6), false
	if superseded = !cancelled && s.has("superseded", 6); cancelled || superseded {
		limit = s.Between(0, 8*time.Minute)
	}
	err := s.pursue(roll.Replace, limit)
	switch {
	case cancelled && errors.Is(err, errOutOfTime):
		s.endings["cancelled"]++
		s.task.NoEvictions = s.has("paused", 3)
		s.cleanUp()
	case superseded && errors.Is(err, errOutOfTime):
		s.endings["superseded"]++
		s.supersede()
	case err != nil:
		s.failed(err)
	}
	if s.kills > 0 {
		s.endings["killed"]++
	}
	s.mend(err != nil)
	if err = s.pursue(roll.Replace, 6*time.Hour); err != nil && s.traits["boot failures"] {
		// An instance from before may fail only now.
		s.failed(err)
		err = s.pursue(roll.Replace, 6*time.Hour)
	}
	if err != nil {
		s.broke("with nothing wrong any more, the roll ends with: %v", err)
		return
	}
	s.endings["done"]++
	s.checkEnd()
}

// pursue goes on in the next window, if one closes.
func (s *scenario) pursue(goal roll.Goal, limit time.Duration) error {
	s.fitting = goal == roll.Fit
	for range 100 {
		report, err := s.run(goal, limit)
		if err != nil || report.Done {
			if errors.Is(err, errOutOfTime) {
				err = fmt.Errorf("%w: %s", err, report)
			}
			return err
		}
		s.endings["suspended"]++
		time.Sleep(time.Until(report.Until))
	}
	return errors.New("it never ends, window after window")
}

func (s *scenario) failed(err error) {
	reason := fault.ReasonOf(err)
	s.endings[reason]++
	excuses := map[string][]string{
		"TrialFailed":   {"bad image", "boot failures"},
		"JoinFailed":    {"bad image", "boot failures"},
		"DrainTimedOut": {"strict budget", "broken nodes", "unplaceable pods"},
		"RollStalled":   {"unplaceable pods"},
		"NoReplacement": {"unplaceable pods"},
	}
	s.traits["unplaceable pods"] = slices.ContainsFunc(s.loads, func(load *rolltest.Workload) bool {
		return slices.ContainsFunc(load.Pods, func(pod *rolltest.Pod) bool { return pod.On == nil })
	}) && s.hasAny("bad image", "boot failures", "interruptions", "scale-downs", "superseded")
	if !s.hasAny(excuses[reason]...) {
		s.broke("the roll fails without cause: %v", err)
	}
	s.cleanUp()
}

// cleanUp checks that only what it reports is left.
func (s *scenario) cleanUp() {
	s.fitting = false
	report, err := s.run(roll.Restore, time.Hour)
	if err != nil {
		s.broke("the cleanup ends with %q and %v", report, err)
	}
	left := s.leftovers()
	if len(report.Kept) > 0 {
		s.endings["kept something"]++
		left = nil
		for _, g := range s.groups {
			left = append(left, markedMembers(g, false)...)
		}
	}
	s.Harm = append(s.Harm, left...)
	s.task.NoEvictions = false
}

// supersede updates the stacks, with other limits.
func (s *scenario) supersede() {
	for _, g := range s.groups {
		limits := s.before[g].Limits
		if !g.Master && limits.Max > len(g.Zones) {
			limits.Max += s.Rand.IntN(3) - 1
			limits.Min = min(limits.Min, limits.Max)
		}
		s.task.Only, s.task.Maxima = []string{g.Pool}, map[string]int{g.LogicalID: limits.Max}
		s.least[g] = min(s.least[g], limits.Max)
		if err := s.pursue(roll.Fit, 2*time.Hour); err != nil {
			s.failed(err)
			return
		}
		s.updateStack(g, limits)
		s.want(g, s.wanted[g])
	}
}

// mend takes away what no roll can get past.
func (s *scenario) mend(retry bool) {
	s.over, s.traits["retried"] = true, retry
	for _, load := range s.loads {
		if load.Budgets = min(load.Budgets, 1); load.MaxUnavailable == 0 || s.traits["broken nodes"] {
			load.Budgets = 0
		}
	}
	for _, g := range s.groups {
		if s.traits["bad image"] && g.Version == 2 {
			s.task.Only, s.task.Maxima = []string{g.Pool}, nil
			if err := s.pursue(roll.Fit, 2*time.Hour); err != nil {
				s.broke("making room for the fix: %v", err)
			}
			s.updateStack(g, s.before[g].Limits)
		}
	}
	time.Sleep(10 * time.Minute)
}

func (s *scenario) checkEnd() {
	s.Harm = append(s.Harm, s.leftovers()...)
	for _, g := range s.groups {
		least, most := s.wanted[g], s.wanted[g]
		// After a kill, or for a fall in size, the roll cannot tell whose change it was.
		if s.hasAny("crashes", "scale-downs", "superseded") {
			least, most = s.least[g], s.most[g]
		}
		if g.Desired < least || g.Desired > most || len(g.Members) != g.Desired || len(oldNodes(g)) > 0 {
			s.broke("group %s ends with %d of %d instances, %d outdated; want %d to %d", g.Name, len(g.Members), g.Desired, len(oldNodes(g)), least, most)
		}
	}
}
