package functions_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/sandbox/scripted"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/cleanup"
	"github.com/slipway-dev/slipway/shared/engine/control"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/fleet/dispatch"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

// harnesses has one for each function. Of the steps that share one, it is the one without an ID of its own.
var harnesses = func() []run.Harness {
	all := []run.Harness{steps.Begin.Harness(), steps.Planner.Gate(workflow.Payload{}), cleanup.Harness}
	for _, served := range steps.ByFunction() {
		all = append(all, served[slices.IndexFunc(served, func(s step.Step) bool { return s.ID == "" })].Harness())
	}
	return all
}()

type work func(context.Context, *run.Run) (progress.Result, error)

// fleet is a deployment in virtual time whose steps succeed at once, unless a test gives one other work.
type fleet struct {
	*scripted.Deployment
	t *testing.T

	mu      sync.Mutex
	work    map[workflow.Function]work
	visits  []visit
	writing map[string]string
}

type visit struct {
	cluster    string
	step       workflow.Function
	generation int64
	at         time.Time
}

func inFleet(t *testing.T, config deployment.Config, test func(*testing.T, *fleet)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{t: t, work: map[workflow.Function]work{}, writing: map[string]string{}}
		var err error
		f.Deployment, err = scripted.Start(t.Context(), config, harnesses, f.step)
		f.must(err)
		defer f.Close()
		f.push("stable", "v1")
		test(t, f)
	})
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) step(ctx context.Context, step workflow.Function, r *run.Run) (progress.Result, error) {
	id := r.Situation.ID
	f.mu.Lock()
	if other := f.writing[id]; other != "" {
		f.t.Errorf("runs %s and %s write to %s at once", other, r.ID, id)
	}
	f.writing[id] = r.ID
	f.visits = append(f.visits, visit{id, step, r.Lock().Revision.Generation, time.Now()})
	do := f.work[step]
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.writing, id)
	}()

	switch {
	case do != nil:
		return do(ctx, r)
	case step == workflow.Begin:
		return progress.Done("pinned"), r.Update(ctx, func(known *state.Cluster) {
			version := fmt.Sprintf("%.6s#%d", known.Lock.Revision.Snapshot, known.Lock.Revision.Generation)
			known.Lock.Pin, known.Lock.Version, known.Status.NextVersion = version, version, version
			known.Lock.Protected = r.Situation.Record.Cluster.ConfigItems["slipway_deletion_protection"] == "true"
		})
	case step == workflow.Tidy:
		return progress.Done("tidy"), r.Update(ctx, func(known *state.Cluster) { known.NeedsCleanUp = nil })
	default:
		return progress.Done("done"), nil
	}
}

// give sets a step's work. Nil restores success.
func (f *fleet) give(step workflow.Function, do work) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.work[step] = do
}

func fails(err error) work {
	return func(context.Context, *run.Run) (progress.Result, error) { return progress.Result{}, err }
}

// blocked is a drain that a budget holds.
func blocked(ctx context.Context, r *run.Run) (progress.Result, error) {
	return progress.Wait("pod shop/db-0 is held by budget shop/db"), r.MarkForCleanUp(ctx)
}

func (f *fleet) visitsOf(step workflow.Function) []visit {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.visits), func(v visit) bool { return v.step != step })
}

func (f *fleet) push(name, version string) {
	f.t.Helper()
	snapshot := &channel.Snapshot{Sources: []channel.Source{{Name: "main", Version: version}}}
	_, _, err := channel.Publish(f.t.Context(), f.Env.Store, f.Env.Blobs, name, snapshot)
	f.must(err)
}

func idOf(alias string) string { return "aws:123456789012:eu-central-1:" + alias }

func record(alias string) *cluster.Cluster {
	return &cluster.Cluster{
		ID: idOf(alias), Alias: alias, LocalID: alias, InfrastructureAccount: "aws:123456789012", Region: "eu-central-1",
		Provider: cluster.ProviderAWS, APIServerURL: "https://" + alias + ".example.org", Channel: "stable", Environment: "test",
		CriticalityLevel: 1, LifecycleStatus: cluster.Requested, ConfigItems: map[string]string{},
		NodePools: []cluster.NodePool{{Name: "general", Profile: "worker", InstanceTypes: []string{"m5.large"}, DiscountStrategy: "none", MaxSize: 3}},
	}
}

func (f *fleet) put(c *cluster.Cluster) {
	f.t.Helper()
	_, err := f.Registry.Put(f.t.Context(), c, registry.Options{})
	f.must(err)
}

// ready adds a cluster and lets it be provisioned.
func (f *fleet) ready(alias string) {
	f.t.Helper()
	f.put(record(alias))
	f.pass(time.Minute)
	f.expectReady(alias, cluster.True, "Provisioned")
}

func (f *fleet) edit(alias string, change func(*cluster.Cluster)) {
	f.t.Helper()
	_, err := f.Registry.Update(f.t.Context(), idOf(alias), registry.Options{Revive: true}, func(c *cluster.Cluster) error {
		change(c)
		return nil
	})
	f.must(err)
}

func (f *fleet) set(alias, item, value string) {
	f.t.Helper()
	f.edit(alias, func(c *cluster.Cluster) { c.ConfigItems[item] = value })
}

func (f *fleet) ask(alias string, lifecycle cluster.Lifecycle) {
	f.t.Helper()
	f.edit(alias, func(c *cluster.Cluster) { c.LifecycleStatus = lifecycle })
}

func (f *fleet) steer(alias string, command control.Command) {
	f.t.Helper()
	_, err := control.Apply(f.t.Context(), f.Env, idOf(alias), command)
	f.must(err)
	f.must(dispatch.Cluster(f.t.Context(), f.Env, idOf(alias)))
}

func (f *fleet) pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

// sweepFor fires the schedule each minute.
func (f *fleet) sweepFor(span time.Duration) {
	f.t.Helper()
	for range span / time.Minute {
		f.must(f.Sweep())
		f.pass(time.Minute)
	}
}

func (f *fleet) state(alias string) state.Cluster {
	f.t.Helper()
	known, _, err := state.Items.Get(f.t.Context(), f.Env.Store, idOf(alias))
	f.must(err)
	return known
}

func (f *fleet) expectReady(alias string, status cluster.ConditionStatus, reason string) cluster.Condition {
	f.t.Helper()
	ready, _ := f.state(alias).Status.Conditions.Get(cluster.ReadyCondition)
	if ready.Status != status || ready.Reason != reason {
		f.t.Fatalf("cluster %s is Ready=%s for the reason %s (%s), want %s and %s", alias, ready.Status, ready.Reason, ready.Message, status, reason)
	}
	return ready
}

func (f *fleet) expectApplied(alias string, generation int64) {
	f.t.Helper()
	known := f.state(alias)
	if known.Applied == nil || known.Applied.Revision.Generation != generation || known.Unfinished || known.Lock != nil {
		text, _ := json.MarshalIndent(known, "", " ")
		f.t.Fatalf("cluster %s is not at rest at generation %d: %s", alias, generation, text)
	}
}

// executions lists those that are for a cluster, newest first.
func (f *fleet) executions() []runner.Execution {
	return slices.DeleteFunc(f.Runner.List(), func(e runner.Execution) bool { return e.Parent != "" || e.Workflow == workflow.Rollout })
}

func (f *fleet) expectExecutions(want int) {
	f.t.Helper()
	if got := f.executions(); len(got) != want {
		f.t.Fatalf("there were %d executions, want %d: %+v", len(got), want, got)
	}
}

func (f *fleet) start(workflow workflow.Workflow, input string) runner.Execution {
	f.t.Helper()
	execution, err := f.Runner.Start(workflow, "", []byte(input))
	f.must(err)
	return execution
}

func (f *fleet) wait(execution runner.Execution) runner.Execution {
	f.t.Helper()
	execution, err := f.Runner.Wait(f.t.Context(), execution.ARN)
	f.must(err)
	return execution
}
