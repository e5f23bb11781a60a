package roll_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/settings"
	"github.com/slipway-dev/slipway/shared/model/state"
)

var trace = flag.Bool("trace", false, "log what simulated rolls do")

var threeZones = []string{"a", "b", "c"}

type items = map[string]string

// rig drives a Roller through a World, as the workflow does.
type rig struct {
	*rolltest.World
	t      *testing.T
	ctx    context.Context
	task   roll.Task
	items  items
	groups []*rolltest.Group
	// before holds the groups as they must be when nothing temporary is left.
	before map[*rolltest.Group]*nodegroup.Group

	// pace, if set, is the time between single looks. Otherwise the Roller watches by itself.
	pace   time.Duration
	memory roll.Memory
	kills  int
	// harmed outlasts the runs, each of which is for a change.
	harmed map[string]state.Harm
	change string
	// autoscaled picks the groups that the roll is for.
	autoscaled bool
	// said collects the reports.
	said []string
}

// simulate runs a subtest in virtual time. It starts on Saturday 1 January 2000, at midnight UTC.
func simulate(t *testing.T, promise string, test func(*testing.T, *rig)) {
	t.Run(promise, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newRig(t, 1)) })
	})
}

func newRig(t *testing.T, seed uint64) *rig {
	ctx := t.Context()
	if *trace {
		ctx = zerolog.New(zerolog.ConsoleWriter{Out: t.Output(), NoColor: true, TimeFormat: time.TimeOnly}).With().Timestamp().Logger().WithContext(ctx)
	}
	return &rig{World: rolltest.New(seed), t: t, ctx: ctx, items: items{}, before: map[*rolltest.Group]*nodegroup.Group{}}
}

func size(least, desired, most int) nodegroup.Size {
	return nodegroup.Size{Limits: nodegroup.Limits{Min: least, Max: most}, Desired: desired}
}

// outdated adds a group whose template has changed since its nodes were launched.
func (r *rig) outdated(spec nodegroup.Group, options ...func(*rolltest.Group)) *rolltest.Group {
	g := r.AddGroup(spec, options...)
	g.Version = 2
	before := g.Group
	before.Tags, before.Suspended = maps.Clone(g.Tags), slices.Clone(g.Suspended)
	r.groups, r.before[g] = append(r.groups, g), &before
	return g
}

// workers adds an outdated pool at its maximum, with a pod on each node.
func (r *rig) workers(nodes int, zones ...string) (*rolltest.Group, *rolltest.Workload) {
	g := r.outdated(nodegroup.Group{Name: "workers", Size: size(nodes, nodes, nodes), Zones: zones})
	return g, r.AddWorkload(rolltest.Workload{Name: "web", Replicas: nodes, StopTime: 20 * time.Second, StartTime: 5 * time.Second})
}

func (r *rig) taskFor(goal roll.Goal) roll.Task {
	parsed, err := settings.ForCluster(&cluster.Cluster{ConfigItems: r.items})
	if err != nil {
		r.t.Fatal(err)
	}
	task := r.task
	if goal == roll.Replace {
		task.Only = nil
	}
	task.Goal, task.Settings, task.Pools = goal, parsed.Roll, map[string]settings.Roll{}
	for _, g := range r.groups {
		if g.Autoscaled == r.autoscaled && (goal != roll.Empty || !slices.Contains(task.Only, g.Pool)) {
			task.Pools[g.Pool] = parsed.Roll
		}
	}
	return task
}

var errOutOfTime = errors.New("still going")

// run is one run of a step: it ends when the goal is reached, the window closes, or the time is up.
func (r *rig) run(goal roll.Goal, limit time.Duration) (report roll.Report, err error) {
	r.memory = roll.Memory{}
	task, wait := r.taskFor(goal), time.Second
	r.Forcing = len(task.ForceDrain) > 0
	var roller *roll.Roller
	for end := time.Now().Add(limit); time.Now().Before(end); time.Sleep(wait) {
		if roller == nil || r.pace == 0 {
			roller = r.roller(task)
		}
		if r.pace > 0 {
			wait = r.pace
			if report, err = roller.Poll(r.ctx); report.Held && !report.Moving {
				wait = max(wait, min(time.Since(roller.Memory.Changed)/2, 5*time.Minute))
			}
		} else {
			stop := make(chan struct{})
			timer := time.AfterFunc(time.Until(end), func() { close(stop) })
			report, err = roller.Watch(r.ctx, stop)
			timer.Stop()
			r.said = append(r.said, report.String())
			if wait = min(wait*2, time.Minute); report.Moving {
				wait = time.Second
			}
		}
		zerolog.Ctx(r.ctx).Debug().Err(err).Stringer("report", &report).Msg(string(goal))
		if errors.Is(err, rolltest.ErrKilled) || errors.Is(err, errUnavailable) {
			r.kills, roller = r.kills+1, nil
			r.Revive()
			continue
		}
		r.memory = roller.Memory
		if err != nil || report.Done || !report.Until.IsZero() {
			r.Do(func() {})
			return report, err
		}
	}
	r.Do(func() {})
	return report, errOutOfTime
}

func (r *rig) roller(task roll.Task) *roll.Roller {
	roller := &roll.Roller{Task: task, Memory: r.memory, World: r.world(), Harms: r.harmLog()}
	roller.BeforeChange = func(context.Context) error {
		r.memory = roller.Memory
		return nil
	}
	if r.pace == 0 {
		roller.Progress = func(report roll.Report) { r.said = append(r.said, report.String()) }
	}
	return roller
}

func (r *rig) world() roll.World {
	return roll.World{Kinds: nodegroup.Kinds{session{r.World, r.autoscaled}}, Balancers: r.World, Connect: r.Connect}
}

const ample = 30 * 24 * time.Hour

func (r *rig) mustReach(goal roll.Goal) roll.Report {
	r.t.Helper()
	report, err := r.run(goal, ample)
	if err != nil || !report.Done {
		r.t.Fatalf("%s ended with %q, error %v", goal, report, err)
	}
	return report
}

// mustRoll replaces all outdated nodes, harms nothing and leaves nothing behind.
func (r *rig) mustRoll() roll.Report {
	r.t.Helper()
	report := r.mustReach(roll.Replace)
	for _, g := range r.groups {
		if left := oldNodes(g); len(left) > 0 {
			r.t.Errorf("group %s still has %d outdated instances", g.Name, len(left))
		}
	}
	r.mustBeCleanedUp()
	return report
}

func (r *rig) mustFail(goal roll.Goal, reason string, texts ...string) {
	r.t.Helper()
	report, err := r.run(goal, ample)
	if fault.ReasonOf(err) != reason {
		r.t.Fatalf("want a failure for %s, got %q and error %v", reason, report, err)
	}
	for _, mention := range texts {
		if !strings.Contains(err.Error(), mention) {
			r.t.Errorf("the error does not mention %q: %v", mention, err)
		}
	}
}

// runFor leaves a roll half done.
func (r *rig) runFor(goal roll.Goal, limit time.Duration) roll.Report {
	r.t.Helper()
	report, err := r.run(goal, limit)
	if !errors.Is(err, errOutOfTime) {
		r.t.Fatalf("%s ended early with %q, error %v", goal, report, err)
	}
	return report
}

func (r *rig) mustBeCleanedUp() {
	r.t.Helper()
	for _, problem := range slices.Concat(r.Harm, r.leftovers()) {
		r.t.Error(problem)
	}
	for _, g := range r.groups {
		if want := r.before[g].Desired; g.Desired != want || len(g.Members) != want {
			r.t.Errorf("group %s wants %d instances and has %d, not %d", g.Name, g.Desired, len(g.Members), want)
		}
	}
}

func (r *rig) leftovers() (found []string) {
	if n := r.Placeholders(); n > 0 {
		found = append(found, fmt.Sprint(n, " placeholders are left"))
	}
	for _, g := range r.groups {
		if was := r.before[g]; g.Limits != was.Limits || !maps.Equal(g.Tags, was.Tags) || !slices.Equal(g.Suspended, was.Suspended) {
			found = append(found, fmt.Sprintf("group %s has %v %v %v, not %v %v %v", g.Name, g.Limits, g.Tags, g.Suspended, was.Limits, was.Tags, was.Suspended))
		}
		found = append(found, markedMembers(g, false)...)
	}
	return found
}

// markedMembers excuses the shields of a roll that is unfinished.
func markedMembers(g *rolltest.Group, unfinished bool) (found []string) {
	for _, i := range g.Members {
		if i.Protected != g.ProtectsNew || i.Deregistered() || i.Node != nil && i.Node.Mark != (drain.Mark{}) && (!unfinished || i.Node.Mark != i.Node.Mark.Lasting()) {
			found = append(found, fmt.Sprintf("instance %s is left with protection %t, deregistration %t, node %+v", i.ID, i.Protected, i.Deregistered(), i.Node))
		}
	}
	return found
}

func (r *rig) mustHaveSaid(texts ...string) {
	r.t.Helper()
	if !slices.ContainsFunc(r.said, func(text string) bool {
		return !slices.ContainsFunc(texts, func(mention string) bool { return !strings.Contains(text, mention) })
	}) {
		r.t.Errorf("no report mentions %q; the last was %q", texts, r.said[len(r.said)-1])
	}
}

func oldNodes(g *rolltest.Group) []*rolltest.Instance {
	return slices.DeleteFunc(slices.Clone(g.Members), func(i *rolltest.Instance) bool { return i.Version == g.Version })
}

func count(g *rolltest.Group, test func(*rolltest.Instance) bool) (n int) {
	for _, instance := range g.Members {
		if test(instance) {
			n++
		}
	}
	return n
}

func draining(i *rolltest.Instance) bool { return i.Node != nil && i.Node.Mark.Stage == drain.Draining }

func neverBoots(version int) func(*rolltest.Instance) time.Duration {
	return func(i *rolltest.Instance) time.Duration {
		if i.Version == version {
			return -1
		}
		return time.Minute
	}
}

// updateStack does what CloudFormation does to a group whose template has changed.
func (r *rig) updateStack(g *rolltest.Group, limits nodegroup.Limits) {
	r.Do(func() {
		g.Version++
		g.SetSize(nodegroup.Size{Limits: limits, Desired: g.Desired})
	})
	r.before[g].Limits = limits
	r.before[g].Desired = max(min(r.before[g].Desired, limits.Max), limits.Min)
}

func mentions(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }
