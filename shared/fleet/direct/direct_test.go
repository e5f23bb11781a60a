package direct_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/direct"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/cluster/clustertest"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

type silent struct{}

func (silent) Step(cluster.Condition) {}
func (silent) Warnings([]string)      {}

// jobs are for the clusters gone, one and two, of which the first is decommissioned.
func jobs(t *testing.T) (all []direct.Job) {
	t.Helper()
	records := []*cluster.Cluster{clustertest.New("gone"), clustertest.New("one"), clustertest.New("two")}
	records[0].LifecycleStatus = cluster.Decommissioned
	for _, record := range records {
		job, err := direct.NewJob(workflow.Provision, workflow.Options{}, record, records)
		if err != nil {
			t.Fatal(err)
		}
		job.Snapshot = &channel.Snapshot{Sources: []channel.Source{{Name: "main", Version: "abc"}}}
		all = append(all, job)
	}
	return all
}

func TestNoJobStartsAfterAFailure(t *testing.T) {
	var executed []string
	runner := direct.Runner{
		Folder:   direct.Folder{Dir: t.TempDir()},
		Progress: func(direct.Job) direct.Progress { return silent{} },
		Execute: func(_ context.Context, _ *deployment.Env, _ workflow.Workflow, _ string, input workflow.Input) error {
			executed = append(executed, input.Cluster)
			return errors.New("refused")
		},
	}
	results, err := runner.Run(t.Context(), jobs(t))
	var outcomes []direct.Outcome
	for _, result := range results {
		outcomes = append(outcomes, result.Outcome)
	}
	if err != nil || !slices.Equal(outcomes, []direct.Outcome{direct.Skipped, direct.Failed, direct.NotStarted}) || !slices.Equal(executed, []string{results[1].ID}) {
		t.Errorf("executed %v, with the results %+v, %v", executed, results, err)
	}
}

func TestPlansSeeTheirInputsAndLeaveNoStateFolder(t *testing.T) {
	runner := direct.Runner{Folder: direct.Folder{Dir: filepath.Join(t.TempDir(), "state")}}
	plans, err := runner.Plan(t.Context(), jobs(t), func(ctx context.Context, env *deployment.Env, job direct.Job) (*plan.Plan, error) {
		if job.Record.Alias == "one" {
			return nil, errors.New("broken")
		}
		situation, err := target.Load(ctx, env.Store, job.Record.ID)
		return &plan.Plan{Alias: situation.Alias(), Version: situation.Head.Version}, err
	})
	if err != nil || len(plans[0].Warnings) != 1 || !slices.Equal(plans[1].Problems, []string{"broken"}) || plans[2].Alias != "two" || plans[2].Version == "" {
		t.Errorf("got %+v, %+v, %+v, %v", plans[0], plans[1], plans[2], err)
	}
	if _, err := os.Stat(runner.Folder.Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the state folder: %v", err)
	}
}
