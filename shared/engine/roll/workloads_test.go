package roll_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/engine/roll"
	"github.com/slipway-dev/slipway/shared/engine/roll/rolltest"
)

// session lists the groups that one roll sees: an autoscaler's, or those that stacks make.
type session struct {
	*rolltest.World
	autoscaled bool
}

func (s session) Groups(ctx context.Context) ([]nodegroup.Group, error) {
	groups, err := s.World.Groups(ctx)
	return slices.DeleteFunc(slices.Clone(groups), func(g nodegroup.Group) bool { return (g.Autoscaler != nil) != s.autoscaled }), err
}

const (
	scalingGroup = "Auto Scaling group"
	managedGroup = "managed node group"
	karpenter    = "Karpenter"
	byEKS        = "rolled by EKS"
)

// eviction is a random pool of any kind that loses its nodes in any way, under workloads that have little to protect them.
type eviction struct {
	scenario
	subject *rolltest.Group
	goal    roll.Goal
}

func TestRandomRollsTakeNoWorkloadDown(t *testing.T) {
	for shard := range min(shards, *rolls) {
		t.Run(strconv.FormatUint(shard, 10), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				endings, failures := map[string]int{}, 0
				for seed := *firstSeed + shard; seed < *firstSeed+*rolls && failures < 3; seed += shards {
					time.Sleep(time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)))
					e := &eviction{scenario: scenario{rig: newRig(t, seed), endings: endings, traits: map[string]bool{}}}
					if e.play(); len(e.Harm) > 0 {
						failures++
						t.Errorf("-rolls=1 -seed=%d -trace: %s: %s\n%v", seed, e.goal, e.Harm[0], e.traits)
					}
				}
				t.Log(endings)
				for _, ending := range []string{scalingGroup, managedGroup, karpenter, byEKS, "EKS gave up", "retried", "shielded", "TrialFailed", "NowhereToGo", "NoReplacement", "DrainTimedOut"} {
					if failures == 0 && *rolls >= 2000 && endings[ending] < int(*rolls/shards/200) {
						t.Errorf("only %d rolls met with %q", endings[ending], ending)
					}
				}
			})
		})
	}
}

func (e *eviction) addPool(name, kind string, nodes int) *rolltest.Group {
	tainted, relabelled := name == "subject" && e.has("new taint", 8), name == "subject" && e.has("lost label", 10)
	g := e.outdated(nodegroup.Group{Name: name, Size: size(nodes, nodes, nodes+2), Zones: threeZones[:1+e.Rand.IntN(3)]}, func(g *rolltest.Group) {
		if g.Managed, g.Autoscaled, g.CPU = kind == managedGroup, kind == karpenter, 8; g.Autoscaled {
			g.Min, g.Zones = 0, threeZones[:1]
		}
		g.Shape = func(version int) (labels map[string]string, taints []string) {
			if version == 1 || !relabelled {
				labels = map[string]string{"team": "shop"}
			}
			if version == 2 && tainted {
				taints = []string{"agent.example.org/starting"}
			}
			return labels, taints
		}
	})
	if name != "subject" || e.goal != roll.Replace {
		g.Version = 1
	}
	return g
}

func (e *eviction) arrange() (kind string) {
	kind = []string{scalingGroup, managedGroup, karpenter}[e.Rand.IntN(3)]
	goals := map[string][]roll.Goal{scalingGroup: {roll.Replace, roll.Replace, roll.Fit, roll.Empty}, managedGroup: {roll.Replace, roll.Replace, roll.Empty}, karpenter: {roll.Replace, roll.Replace, roll.Empty}}[kind]
	e.goal, e.pace, e.traits[kind] = goals[e.Rand.IntN(len(goals))], 25*time.Second, true
	e.traits[byEKS] = kind == managedGroup && e.goal == roll.Replace
	e.items = items{
		"slipway_max_surge": strconv.Itoa(e.Rand.IntN(4)), "slipway_max_unavailable": strconv.Itoa(e.Rand.IntN(3)), "slipway_join_timeout": "4m", "slipway_drain_timeout": "20m",
		"decommission_node_no_schedule_taint": strconv.FormatBool(e.has("repelling taint", 4)),
	}
	if e.items["slipway_max_surge"] == "0" {
		e.items["slipway_max_unavailable"] = "1"
	}
	nodes := 1 + e.Rand.IntN(5)
	e.subject = e.addPool("subject", kind, nodes)
	e.addWorkloads(nodes)
	// It comes second, so that all pods start on the subject.
	if e.has("another pool", 2) || e.goal == roll.Empty && e.has("another pool", 2) {
		e.addPool("other", []string{scalingGroup, managedGroup, karpenter}[e.Rand.IntN(3)], nodes+1)
	}
	e.task.Partial, e.autoscaled = kind == karpenter, kind == karpenter
	if e.task.Only = []string{"subject"}; e.goal == roll.Fit {
		e.task.Maxima = map[string]int{"subject": e.Rand.IntN(nodes + 1)}
	}
	e.Boot = func(*rolltest.Instance) time.Duration { return e.Between(10*time.Second, 80*time.Second) }
	if e.has("crashes", 3) {
		oneIn := 3 + e.Rand.IntN(30)
		e.KillAfter = func() bool { return e.Rand.IntN(oneIn) == 0 }
	}
	return kind
}

func (e *eviction) addWorkloads(nodes int) {
	free := int64(nodes * 8)
	add := func(load rolltest.Workload) *rolltest.Workload {
		load.Name, load.StartTime, load.StopTime = "app"+strconv.Itoa(len(e.loads)), e.Between(0, 40*time.Second), e.Between(time.Second, 30*time.Second)
		if load.Namespace = []string{"shop", "bank", "kube-system"}[e.Rand.IntN(3)]; int64(load.Replicas) <= free && e.has("requests", 2) {
			load.CPU, free = 1, free-int64(load.Replicas)
		}
		switch {
		case e.has("pool selector", 6):
			load.Pool = "subject"
		case e.has("label selector", 4):
			load.Selector = map[string]string{"team": "shop"}
		case e.has("toleration", 6):
			load.Tolerates = []string{"agent.example.org/starting"}
		}
		e.loads = append(e.loads, e.AddWorkload(load))
		return e.loads[len(e.loads)-1]
	}
	for range 1 + e.Rand.IntN(3) {
		add(rolltest.Workload{Replicas: 1 + e.Rand.IntN(8), Budgets: e.Rand.IntN(4) / 3, MaxUnavailable: 1 + e.Rand.IntN(3)})
	}
	if e.has("bare pod", 12) {
		add(rolltest.Workload{Replicas: 1, Owner: drain.Bare})
	}
	if e.has("job", 12) {
		add(rolltest.Workload{Replicas: 1, Owner: "Job"})
	}
	if e.has("crashing app", 10) {
		add(rolltest.Workload{Replicas: 1 + e.Rand.IntN(4), Crashes: func(i *rolltest.Instance) bool { return i.Group != e.subject || i.Version == 2 }})
	}
	if e.has("quota", 15) {
		add(rolltest.Workload{Replicas: 2 + e.Rand.IntN(3)}).Refused = true
	}
	if e.has("local traffic", 6) || e.traits[byEKS] && e.has("local traffic", 2) {
		add(rolltest.Workload{Replicas: 2 + e.Rand.IntN(2), Local: true})
	}
}

// watch looks at the workloads between the roll's own calls too.
func (e *eviction) watch() {
	for _, load := range e.loads {
		switch {
		case load.Replicas >= 2 && load.Healthy() == 0 && (load.Budgets == 0 || load.MaxUnavailable < load.Replicas):
			e.broke("%s has no ready pod", load.Name)
		case load.Local && len(load.HealthyTargets(e.Now())) == 0:
			e.broke("the load balancer of %s has no healthy target", load.Name)
		}
	}
	if !e.over && len(e.Harm) == 0 {
		e.At(10*time.Second, e.watch)
	}
}

// try is one run, to its last check.
func (e *eviction) try() (err error) {
	var report roll.Report
	if e.traits[byEKS] {
		err = e.rollByEKS()
	} else if slices.Contains(e.groups, e.subject) {
		report, err = e.run(e.goal, 6*time.Hour)
	}
	if err == nil && e.goal == roll.Empty && slices.Contains(e.groups, e.subject) {
		e.Do(func() { e.RemoveGroup(e.subject) })
		e.groups = e.groups[1:]
	}
	if err == nil {
		if down := e.stillDown(); down != "" {
			err = fault.Failed("WorkloadDown", "%s", down)
		}
	}
	if err != nil {
		e.endings[fault.ReasonOf(err)]++
		e.checkExcuse(fmt.Errorf("%w (%s)", err, report))
	}
	return err
}

func (e *eviction) restore() {
	shielded := slices.DeleteFunc(oldNodes(e.subject), func(i *rolltest.Instance) bool { return i.Node == nil || !i.Node.Mark.Shielded })
	if report, err := e.run(roll.Restore, time.Hour); err != nil {
		e.broke("the cleanup ends with %q and %v", report, err)
	}
	for _, i := range shielded {
		if e.endings["shielded"]++; i.Node != nil && !i.Node.Mark.Shielded {
			e.broke("the cleanup has left the outdated %s to Karpenter", i.ID)
		}
	}
}

// rollByEKS does what the step of the stacks does around an update.
func (e *eviction) rollByEKS() error {
	around := roll.ProviderRoll{Shelter: &roll.Shelter{}, Task: e.taskFor(roll.Replace), Cluster: e.World, World: e.world(), Harms: e.harmLog(), BeforeLending: func(context.Context) error { return nil }}
	var shape drain.Shape
	labels, taints := e.subject.Shape(e.subject.Version)
	if labels == nil {
		shape.Lost = []string{"team"}
	}
	for _, key := range taints {
		shape.Taints = append(shape.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	repeat := func(try func() (progress.Result, error)) error {
		for ; ; time.Sleep(time.Minute) {
			if result, err := try(); errors.Is(err, rolltest.ErrKilled) {
				e.Revive()
			} else if err != nil || result.Done {
				return err
			}
		}
	}
	defer e.Do(e.RecallBudgets)
	err := repeat(func() (progress.Result, error) {
		groups, err := e.Groups(e.ctx)
		if err != nil {
			return progress.Result{}, err
		}
		return around.Prepare(e.ctx, groups[slices.IndexFunc(groups, func(g nodegroup.Group) bool { return g.Name == "subject" })], shape)
	})
	if err != nil {
		return err
	}
	if err := e.attend(around, e.subject, 1+e.Rand.IntN(3), e.Between(time.Second, time.Minute)); err != nil {
		return fault.Failed("EKS gave up", "%v", err)
	}
	return repeat(func() (progress.Result, error) { return around.Verify(e.ctx, "subject") })
}

// attend has EKS roll a group, and looks at it as often as a waiting step does.
func (r *rig) attend(around roll.ProviderRoll, g *rolltest.Group, atOnce int, every time.Duration) error {
	ended := make(chan error)
	go func() { ended <- r.RollByProvider(g, atOnce) }()
	// The odd nanosecond keeps the two from acting at the same instant, in an order that the seed does not fix.
	for wait := time.Second + time.Nanosecond; ; {
		select {
		case err := <-ended:
			return err
		case <-time.After(wait):
		}
		held, err := around.KeepTargets(r.ctx, nil)
		if wait = every.Truncate(time.Second); len(held) > 0 && err == nil {
			wait, err = time.Second, around.Guard(r.ctx, held, nil)
		}
		if errors.Is(err, rolltest.ErrKilled) {
			r.Revive()
		} else if err != nil {
			r.t.Error(err)
		}
	}
}

func (e *eviction) play() {
	kind := e.arrange()
	e.watch()
	err := e.try()
	if err != nil && e.has("retried", 2) {
		e.endings["retried"]++
		e.restore()
		err = e.try()
	}
	if err == nil {
		if e.endings[kind]++; e.traits[byEKS] {
			e.endings[byEKS]++
		}
		for _, load := range e.loads {
			if load.Healthy() == 0 || load.Healthy() < load.Replicas && load.Budgets == 0 {
				e.broke("the roll has succeeded, and %s has %d of %d pods ready", load.Name, load.Healthy(), load.Replicas)
			}
		}
		if e.goal == roll.Replace && len(oldNodes(e.subject)) > 0 {
			e.broke("the roll has succeeded, and left outdated nodes")
		}
	}
	e.restore()
	for _, g := range e.groups {
		e.Harm = append(e.Harm, markedMembers(g, err != nil)...)
	}
	if e.over = true; e.Placeholders() > 0 {
		e.broke("placeholders are left")
	}
}

func (e *eviction) checkExcuse(err error) {
	lacksRoom := e.goal != roll.Replace && (!e.traits["another pool"] || e.traits["pool selector"])
	excused := map[string]bool{
		"TrialFailed":   e.traits["new taint"],
		"NodesNotReady": e.traits["new taint"],
		"NowhereToGo":   lacksRoom || e.hasAny("lost label", "new taint"),
		"EKS gave up":   e.hasAny("crashing app", "quota"),
		"WorkloadDown":  e.hasAny("crashing app", "quota"),
		"NoReplacement": e.hasAny("crashing app", "quota"),
		"RollStalled":   e.hasAny("crashing app", "quota", "new taint"),
		"DrainTimedOut": e.hasAny("bare pod", "job", "crashing app", "quota"),
	}
	if !excused[fault.ReasonOf(err)] {
		e.broke("the roll fails without cause: %v", err)
	}
}
