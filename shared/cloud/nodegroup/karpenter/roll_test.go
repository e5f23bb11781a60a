package karpenter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/kube/drain"
	"github.com/slipway-dev/slipway/shared/cloud/nodegroup"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/engine/roll"
)

type items = map[string]string

func scenario(t *testing.T, name string, nodes int, test func(*testing.T, *world)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, nodes)) })
	})
}

// reach is a world, or one that fails.
type reach interface {
	Cloud
	Cluster
	drain.Cluster
	nodegroup.Balancers
}

// run keeps what the step keeps between its invocations.
type run struct {
	task     task
	replaced bool
	memory   roll.Memory
	kind     Memory
}

func (r *run) kindOn(w reach, unlisted bool) *Kind {
	return &Kind{Cloud: w, Cluster: w, Pools: r.task.pools, Unlisted: unlisted, Takeover: r.task.takeover, Memory: &r.kind}
}

func (r *run) roller(w reach, task roll.Task) *roll.Roller {
	roller := &roll.Roller{Task: task, Memory: r.memory, World: roll.World{
		Kinds: nodegroup.Kinds{r.kindOn(w, task.Goal != roll.Replace)}, Balancers: w, Connect: func(context.Context) (drain.Cluster, error) { return w, nil },
	}}
	roller.BeforeChange = func(context.Context) error {
		r.memory = roller.Memory
		return nil
	}
	return roller
}

func (r *run) watch(ctx context.Context, w reach, task roll.Task) (roll.Report, error) {
	roller := r.roller(w, task)
	report, err := roller.Watch(ctx, nil)
	if err == nil {
		r.memory = roller.Memory
	}
	return report, err
}

// invoke replaces nodes, then empties and deletes the pools that have left the record.
func (r *run) invoke(ctx context.Context, w reach) (report roll.Report, err error) {
	if !r.replaced {
		if report, err = r.watch(ctx, w, r.task.Task); err != nil || !report.Done || r.task.Goal == roll.Restore {
			return report, err
		}
		r.replaced, r.memory = true, roll.Memory{}
	}
	kind, empty := r.kindOn(w, true), r.task.Task
	unwanted, _, err := kind.Unwanted(ctx)
	if len(unwanted) == 0 {
		report.Done = err == nil
		return report, err
	}
	empty.Goal = roll.Empty
	for _, object := range unwanted {
		if object.IsNodePool() {
			empty.Only = append(empty.Only, object.Name)
		}
	}
	report, err = r.watch(ctx, w, empty)
	for _, object := range unwanted {
		if report.Done && err == nil && len(report.Skipped) == 0 && (object.IsNodePool() || unwanted[0].IsNodePool() || len(kind.Users(object)) == 0) {
			err = kind.Remove(ctx, object)
		}
	}
	return report, err
}

// runFor invokes the step as a workflow would.
func (w *world) runFor(limit time.Duration, task task) (report roll.Report, err error) {
	r := &run{task: task, kind: Memory{Applied: time.Now()}}
	w.forcing = len(task.ForceDrain) > 0
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); time.Sleep(20 * time.Second) {
		if report, err = r.invoke(w.t.Context(), w); err != nil || report.Done || !report.Until.IsZero() {
			break
		}
	}
	return report, err
}

// outdated says why each instance is to go, judged by the objects as they are rendered.
func (w *world) outdated(task task) (reasons []string) {
	kind := (&run{task: task}).kindOn(w, false)
	kind.Foreseen = true
	groups, err := kind.Groups(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	for _, instance := range groups[0].Instances {
		if why := task.Outdated(&groups[0], instance); why != "" {
			reasons = append(reasons, why)
		}
	}
	return reasons
}

func (w *world) finishes(task task) roll.Report {
	w.t.Helper()
	report, err := w.runFor(24*time.Hour, task)
	if err != nil || !report.Done {
		w.t.Fatalf("it ended with %v, waiting for %q", err, report.Waits)
	}
	return report
}

func (w *world) fails(task task, reason, fragment string) {
	w.t.Helper()
	if _, err := w.runFor(30*time.Hour, task); fault.ReasonOf(err) != reason || !strings.Contains(err.Error(), fragment) {
		w.t.Fatalf("it ended with %v, want %s with %q", err, reason, fragment)
	}
}

func (w *world) cleansUp() {
	w.t.Helper()
	w.finishes(task{Task: roll.Task{Goal: roll.Restore, Partial: true, NoEvictions: true}})
	for _, m := range w.machines {
		if m.node != nil {
			same(w.t, []any{m.node.Mark, m.node.Cordoned}, []any{m.node.Mark.Lasting(), false})
		}
	}
}

func (w *world) shielded() (instances []string) {
	for _, m := range w.machines {
		if m.node != nil && m.node.Mark.Shielded {
			instances = append(instances, m.ID)
		}
	}
	return instances
}

func (w *world) marked() (stages []drain.Stage) {
	for _, m := range w.machines {
		if m.node != nil && m.node.Mark.Stage != "" {
			stages = append(stages, m.node.Mark.Stage)
		}
	}
	return stages
}

func (w *world) images() map[string]int {
	counts := map[string]int{}
	for _, m := range w.machines {
		counts[m.Image]++
	}
	return counts
}

func (w *world) claim(m *machine, annotations items, drifted bool) {
	claim := Object{TypeMeta: metav1.TypeMeta{Kind: claimKind}, ObjectMeta: metav1.ObjectMeta{Name: m.ID, Annotations: annotations}, Status: Status{ProviderID: "aws:///zone/" + m.ID}}
	if drifted {
		claim.Status.Conditions = []Condition{{Type: "Drifted", Status: "True", Reason: "AMIDrift"}}
	}
	w.objects.Claims = append(w.objects.Claims, claim)
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWhatMakesANodeOutdated(t *testing.T) {
	hashes := func(own items, drifted bool) func(*world, *task) {
		return func(w *world, task *task) {
			task.pools[0].ByClaims, w.class().UserData = true, "merged by Karpenter"
			w.objects.NodePools[0].Annotations = items{poolHash: "1", poolHash + "-version": "v3"}
			w.objects.Classes[0].Annotations = items{classHash: "2", classHash + "-version": "v4"}
			w.claim(w.machines[0], own, drifted)
		}
	}
	for name, test := range map[string]struct {
		change func(*world, *task)
		want   string
	}{
		"another image":                       {func(w *world, _ *task) { w.class().AMISelectorTerms = []Term{{ID: newImage}} }, "its image ami-old is not its class's"},
		"other user data":                     {func(w *world, _ *task) { w.class().UserData = "new" }, "its user data is not its class's"},
		"a missing tag":                       {func(w *world, _ *task) { w.class().Tags["team"] = "" }, "its tag team is not its class's"},
		"a forced roll":                       {func(_ *world, task *task) { task.ForceRoll, task.ForceBefore = []string{"batch"}, time.Now() }, "a roll was forced"},
		"not an extra tag":                    {func(w *world, _ *task) { w.machines[0].Tags["extra"] = "1" }, ""},
		"not a second image":                  {func(w *world, _ *task) { w.class().AMISelectorTerms = []Term{{ID: newImage}, {ID: oldImage}} }, ""},
		"not user data that Karpenter merges": {func(w *world, _ *task) { w.class().AMIFamily, w.class().UserData = "AL2", "new" }, ""},
		"not an image that is chosen by name": {func(w *world, _ *task) { w.class().AMISelectorTerms = []Term{{}} }, ""},
		"reported drift":                      {hashes(nil, true), "Karpenter reports drift: AMIDrift"},
		"another pool hash":                   {hashes(items{poolHash: "9", poolHash + "-version": "v3"}, false), "its NodePool has changed"},
		"not another version of hash":         {hashes(items{classHash: "9", classHash + "-version": "v3"}, false), ""},
		"another class hash":                  {hashes(items{classHash: "9", classHash + "-version": "v4"}, false), "its class has changed"},
		"an image that Karpenter has resolved, and not yet compared": {func(w *world, _ *task) {
			w.class().AMISelectorTerms, w.objects.Classes[0].Status.AMIs = []Term{{}}, []Term{{ID: newImage}}
		}, "its image ami-old is not its class's"},
		"an image by ID, whatever the family": {func(w *world, _ *task) {
			w.class().AMIFamily, w.class().AMISelectorTerms = "AL2023", []Term{{ID: newImage}}
		}, "its image ami-old is not its class's"},
		"not equal hashes":   {hashes(items{poolHash: "1", poolHash + "-version": "v3", classHash: "2"}, false), ""},
		"not a missing hash": {hashes(items{poolHash + "-version": "v2"}, false), ""},
	} {
		scenario(t, name, 1, func(t *testing.T, w *world) {
			task := w.task(nil, "batch")
			test.change(w, &task)
			task.pools[0].Classes = w.objects.Classes
			same(t, []any{strings.Join(w.outdated(task), ""), w.writes}, []any{test.want, 0})
		})
	}
	scenario(t, "a preview judges by the class that is yet to be applied", 2, func(t *testing.T, w *world) {
		task := w.task(nil, "batch")
		task.pools[0].Classes[0].Spec.UserData = "new"
		same(t, []any{len(w.outdated(task)), w.class().UserData}, []any{2, "boot"})
	})
}

func TestReplacing(t *testing.T) {
	outdate := func(w *world, image string) { w.class().AMISelectorTerms = []Term{{ID: image}} }

	scenario(t, "an up-to-date pool gets no write", 5, func(t *testing.T, w *world) {
		w.finishes(w.task(nil, "batch"))
		same(t, []int{w.writes, w.userDataCalls}, []int{0, 5})
	})
	for limit, want := range map[string]int{"0": 3, "5": 5, "1": 1} {
		scenario(t, fmt.Sprintf("slipway_max_unavailable %s drains %d at once, and moves each pod once", limit, want), 30, func(t *testing.T, w *world) {
			outdate(w, newImage)
			w.finishes(w.task(items{"slipway_max_unavailable": limit}, "batch"))
			same(t, []any{w.images(), w.mostDraining, len(w.evicted)}, []any{map[string]int{newImage: 30}, want, 30})
			same(t, w.marked(), nil)
		})
	}
	scenario(t, "replacements that never join cost no pod and no node, however often it is tried", 30, func(t *testing.T, w *world) {
		outdate(w, badImage)
		w.fails(w.task(nil, "batch"), "NodesNotReady", "the trial node")
		w.cleansUp()
		w.fails(w.task(nil, "batch"), "NodesNotReady", "has not registered")
		w.cleansUp()
		same(t, []any{w.evicted, len(w.terminated), slices.ContainsFunc(w.pods, func(p drain.Pod) bool { return p.Node == "" })}, []any{[]string{}, 0, false})

		outdate(w, newImage)
		w.finishes(w.task(nil, "batch"))
		same(t, w.images(), map[string]int{newImage: 30})
	})
	scenario(t, "the claim of an instance that never joined goes with it, so that the correction gets its trial", 1, func(t *testing.T, w *world) {
		w.launched = func(m *machine) { w.claim(m, nil, false) }
		outdate(w, badImage)
		w.fails(w.task(nil, "batch"), "NodesNotReady", "the trial node")
		outdate(w, newImage)
		w.finishes(w.task(nil, "batch"))
		same(t, []any{w.images(), len(w.objects.Claims)}, []any{map[string]int{newImage: 1}, 1})
	})
	scenario(t, "a Ready node that Karpenter does not initialize fails its trial", 1, func(t *testing.T, w *world) {
		w.launched = func(m *machine) {
			w.claim(m, nil, false)
			w.objects.Claims[len(w.objects.Claims)-1].Status.Conditions = []Condition{{Type: "Initialized", Status: "Unknown", Reason: "StartupTaintsExist"}}
		}
		outdate(w, newImage)
		w.fails(w.task(nil, "batch"), "NodesNotReady", "Karpenter has not initialized it: StartupTaintsExist")
		same(t, w.evicted, nil)
	})
	scenario(t, "a limit that is not reached, and leaves room for no node, is named", 2, func(t *testing.T, w *world) {
		pool := &w.objects.NodePools[0]
		pool.Spec.Limits, pool.Status.Resources, w.limited = map[string]any{"cpu": "40"}, corev1.ResourceList{"cpu": resource.MustParse("32")}, true
		outdate(w, newImage)
		w.fails(w.task(nil, "batch"), "RollStalled", "has only 8 of its limit of 40 cpu left")
		pool.Spec.Limits["cpu"] = "48"
		same(t, []any{w.evicted, pool.tight(2)}, []any{[]string{}, ""})
	})
	scenario(t, "a pool at its limit is rolled if an empty new node has taken it there", 1, func(t *testing.T, w *world) {
		pool := &w.objects.NodePools[0]
		outdate(w, newImage)
		w.launch(pool)
		time.Sleep(bootTime)
		pool.Spec.Limits, pool.Status.Resources, w.limited = map[string]any{"cpu": "32"}, corev1.ResourceList{"cpu": resource.MustParse("32")}, true
		w.finishes(w.task(nil, "batch"))
		same(t, w.images(), map[string]int{newImage: 1})
	})
	scenario(t, "a static pool keeps one node more while it is rolled", 3, func(t *testing.T, w *world) {
		w.objects.NodePools[0].Spec.Replicas = new(3)
		outdate(w, newImage)
		w.finishes(w.task(nil, "batch"))
		w.settle()
		same(t, []any{w.images(), *w.objects.NodePools[0].Spec.Replicas}, []any{map[string]int{newImage: 3}, 3})
	})
	scenario(t, "a change is awaited until the class's status is of its generation", 1, func(t *testing.T, w *world) {
		w.claim(w.machines[0], nil, false)
		class := &w.objects.Classes[0]
		for class.Generation = 2; class.Generation > 0; class.Generation-- {
			class.Status.Conditions = []Condition{{Type: "Ready", Status: "True", ObservedGeneration: 1}}
			name, _, err := (&run{task: w.task(nil, "batch")}).kindOn(w, false).Unnoticed(t.Context())
			same(t, []any{name != "", err}, []any{class.Generation == 2, nil})
		}
	})
	scenario(t, "a node that is not to be disrupted holds the roll until it is forced", 1, func(t *testing.T, w *world) {
		outdate(w, newImage)
		w.machines[0].node.Protected = true
		task := w.task(items{"slipway_drain_timeout": "1h"}, "batch")
		w.fails(task, "DrainTimedOut", "its node has the annotation karpenter.sh/do-not-disrupt")
		w.cleansUp()
		task.ForceDrain = []string{w.machines[0].ID}
		w.finishes(task)
	})
	scenario(t, "going back to the old image moves no pod", 3, func(t *testing.T, w *world) {
		outdate(w, badImage)
		_, _ = w.runFor(time.Minute, w.task(nil, "batch"))
		outdate(w, oldImage)
		w.finishes(w.task(nil, "batch"))
		same(t, []int{w.images()[badImage], len(w.marked()), len(w.evicted), len(w.pods)}, []int{0, 0, 0, 3})
	})
	scenario(t, "replacements that are outdated themselves end the roll", 30, func(t *testing.T, w *world) {
		outdate(w, newImage)
		w.launched = func(m *machine) { m.userData = "rewritten" }
		w.fails(w.task(nil, "batch"), "ReplacementOutdated", "user data")
		if left := w.images()[oldImage]; left < 28 {
			t.Errorf("only %d of the old nodes are left", left)
		}
	})
	scenario(t, "a budget holds its own node until the deadline, and no other", 4, func(t *testing.T, w *world) {
		outdate(w, newImage)
		w.held["app-0"] = true
		task := w.task(items{"slipway_drain_timeout": "2h"}, "batch")
		w.fails(task, "DrainTimedOut", "is held by budget shop/app-0, 2h of 2h")
		w.cleansUp()
		same(t, w.images(), map[string]int{oldImage: 1, newImage: 4}) // One is for the pod that is held.

		task.SkipNodes = []string{w.machines[0].node.Name}
		same(t, len(w.finishes(task).Skipped), 1)
		task.SkipNodes, task.ForceDrain = nil, []string{w.machines[0].ID}
		w.finishes(task)
		same(t, w.images()[oldImage], 0)
	})
	scenario(t, "a drain that CLM began long ago gets the time that its pods need to stop", 1, func(t *testing.T, w *world) {
		outdate(w, newImage)
		w.machines[0].node.Mark = drain.Mark{Stage: drain.Staying, Started: time.Now().Add(-72 * time.Hour)}
		w.pods[0].Deadline = time.Now().Add(10 * time.Minute)
		time.AfterFunc(10*time.Minute, func() {
			defer w.read()()
			w.pods = nil
		})
		w.finishes(w.task(nil, "batch"))
		same(t, len(w.terminated), 1)
	})
	scenario(t, "an outdated instance that joins just before it is terminated is drained instead", 0, func(t *testing.T, w *world) {
		w.addPod("app")
		w.settle()
		outdate(w, newImage)
		r := &run{task: w.task(nil, "batch")}
		roller := r.roller(slowListing{w}, r.task.Task)
		_, err := roller.Poll(t.Context())
		same(t, []any{len(w.terminated), err}, []any{0, nil})
		w.finishes(w.task(nil, "batch"))
		same(t, []any{w.images(), w.evicted}, []any{map[string]int{newImage: 1}, []string{"app"}})
	})
	scenario(t, "a budget gives way when the record says so", 1, func(t *testing.T, w *world) {
		outdate(w, newImage)
		w.held["app-0"] = true
		began := time.Now()
		w.finishes(w.task(items{"drain_grace_period": "3h", "drain_min_pod_lifetime": "1h"}, "batch"))
		same(t, time.Since(began).Truncate(time.Hour), 3*time.Hour)
	})
	scenario(t, "a node that someone uncordons is cordoned again, and the pods that came are drained like the others", 1, func(t *testing.T, w *world) {
		outdate(w, newImage)
		w.held["app-0"] = true
		_, _ = w.runFor(5*time.Minute, w.task(nil, "batch"))
		node := w.machines[0].node
		w.addPod("late")
		node.Cordoned, w.pods[1].Node = false, node.Name
		_, err := w.runFor(time.Minute, w.task(nil, "batch"))
		same(t, []any{node.Cordoned, w.evicted, err}, []any{true, []string{"late"}, nil})
	})
	scenario(t, "a node leaves its load balancer before it ends", 1, func(t *testing.T, w *world) {
		outdate(w, newImage)
		w.targets[w.machines[0].ID] = nodegroup.TargetHealthy
		w.finishes(w.task(nil, "batch"))
		same(t, len(w.terminated), 1)
	})
	scenario(t, "no pod moves outside the window, and a held node takes pods again", 2, func(t *testing.T, w *world) {
		outdate(w, newImage)
		w.held["app-0"] = true
		task := w.task(items{"slipway_maintenance_window": "Mon-Sun 09:00-10:00 UTC"}, "batch")
		report, err := w.runFor(time.Hour, task)
		same(t, []any{report.Until.UTC().Hour(), err, w.writes}, []any{9, nil, 0})

		time.Sleep(time.Until(report.Until))
		report, err = w.runFor(2*time.Hour, task)
		same(t, []any{report.Until.IsZero(), err, w.evicted, w.marked()}, []any{false, nil, []string{"app-1"}, []drain.Stage{drain.Staying}})
	})
}

// slowListing hands over nodes as they were a boot ago.
type slowListing struct{ *world }

func (s slowListing) Nodes(ctx context.Context) ([]drain.Node, error) {
	defer time.Sleep(bootTime)
	return s.world.Nodes(ctx)
}

func TestOtherDrainers(t *testing.T) {
	scenario(t, "a node that Karpenter is removing is left to it and counts towards the limit", 3, func(t *testing.T, w *world) {
		w.class().UserData, w.machines[1].node.Disrupted = "new", true
		w.fails(w.task(items{"slipway_drain_timeout": "1h"}, "batch"), "DrainTimedOut", "is being removed by Karpenter")
		same(t, w.evicted, nil)
	})
	scenario(t, "a node that Karpenter takes just as it is cordoned is handed over", 1, func(t *testing.T, w *world) {
		w.class().UserData = "new"
		w.launch(&w.objects.NodePools[0])
		time.Sleep(bootTime)
		r := &run{task: w.task(nil, "batch")}
		roller := r.roller(w, r.task.Task)
		_, err := roller.Poll(t.Context())
		same(t, []any{w.marked(), err}, []any{[]drain.Stage{drain.Draining}, nil})
		w.machines[0].node.Disrupted = true
		_, err = roller.Poll(t.Context())
		same(t, []any{w.marked(), len(w.evicted), err}, []any{[]drain.Stage{drain.Staying}, 0, nil})
	})
	scenario(t, "every outdated node is shielded from Karpenter before the first is drained", 3, func(t *testing.T, w *world) {
		w.class().UserData = "new"
		_, err := w.runFor(time.Second, w.task(nil, "batch"))
		for _, m := range w.machines[:3] {
			same(t, []any{m.node.Mark.Shielded, len(w.evicted), err}, []any{true, 0, nil})
		}
	})
	scenario(t, "under clc nodes are only marked, and the controller has a deadline", 2, func(t *testing.T, w *world) {
		w.class().UserData = "new"
		task := w.task(items{"slipway_clc_timeout": "1h"}, "batch")
		task.Controller = true
		w.fails(task, "ControllerTimedOut", w.machines[0].node.Name)
		same(t, []any{w.machines[1].node.Mark, w.writes}, []any{drain.Mark{Stage: drain.Delegated, Shielded: true}, 2})
		w.cleansUp()
	})
	scenario(t, "under rolling the controller gets no label, and keeps what it has begun", 2, func(t *testing.T, w *world) {
		w.class().UserData, w.machines[0].node.Labels[drain.StatusLabel] = "new", "draining"
		task := w.task(items{"update_strategy": "rolling", "slipway_max_unavailable": "2"}, "batch")
		task.Controller = true
		_, err := w.runFor(time.Minute, task)
		same(t, []any{w.machines[0].node.Mark, w.machines[1].node.Mark.Unlabelled, len(w.evicted), err}, []any{drain.Mark{}, true, 0, nil})
	})
}

func TestRemoving(t *testing.T) {
	scenario(t, "a pool is closed, emptied at the pace of its pods, and deleted with its class", 4, func(t *testing.T, w *world) {
		w.addPool("next")
		w.finishes(w.task(nil, "next"))
		same(t, []int{len(w.objects.NodePools), len(w.objects.Classes), len(w.evicted)}, []int{1, 1, 4})
	})
	scenario(t, "pods that fit nowhere else keep their pool", 2, func(t *testing.T, w *world) {
		w.fails(w.task(nil), "NowhereToGo", "pod shop/app-0-")
		w.cleansUp()
		same(t, []int{len(w.machines), len(w.evicted), len(w.pods)}, []int{2, 0, 2})
	})
	scenario(t, "a removal that fails lets the pool launch again", 1, func(t *testing.T, w *world) {
		w.held["app-0"] = true
		w.addPool("next")
		w.fails(w.task(items{"slipway_drain_timeout": "1h"}, "next"), "DrainTimedOut", "shop/app-0")
		same(t, w.objects.NodePools[0].closed(), true)
		w.cleansUp()
		same(t, w.objects.NodePools[0].closed(), false)
	})
	scenario(t, "a node whose instance Slipway may not touch is a stranger, unless it has been drained", 2, func(t *testing.T, w *world) {
		w.machines[0].node.Labels[nodePoolKey], w.machines[1].node.Labels[nodePoolKey] = "batch", "batch"
		w.machines[1].node.Mark.Stage = drain.Draining
		nodes, err := w.Nodes(t.Context())
		same(t, []any{Strangers("batch", nodes), err}, []any{[]string{w.machines[0].node.Name}, nil})
	})

	for name, change := range map[string]func(*world, *task){
		"one that kubectl applied after the takeover": func(_ *world, task *task) { task.takeover = false },
		"one that lacks CLM's tag":                    func(w *world, _ *task) { clear(w.class().Tags) },
		"one that kubectl did not apply":              func(w *world, _ *task) { clear(w.objects.NodePools[0].Annotations) },
		"one that is annotated to stay":               func(w *world, _ *task) { w.objects.NodePools[0].Annotations[source.PruneAnnotation] = "false" },
		"one whose template renders nothing":          func(_ *world, task *task) { task.pools = []Pool{{Name: "batch"}} },
		"one whose node is skipped":                   func(w *world, task *task) { task.SkipNodes = []string{w.machines[0].ID} },
	} {
		scenario(t, "it leaves "+name, 1, func(t *testing.T, w *world) {
			task := w.task(nil)
			change(w, &task)
			w.finishes(task)
			same(t, w.writes, 0)
		})
	}
}

func TestNodesThatKarpenterHasAddedAreNotCountedAsReplaced(t *testing.T) {
	scenario(t, "two old nodes and two new ones", 2, func(t *testing.T, w *world) {
		w.class().AMISelectorTerms[0].ID = newImage
		w.addPod("late-0")
		w.addPod("late-1")
		w.settle()
		time.Sleep(time.Hour)
		w.settle()
		same(t, w.finishes(w.task(nil, "batch")).String(), "2 nodes replaced")
	})
}
