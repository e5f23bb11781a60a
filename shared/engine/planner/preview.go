package planner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/control"
	"github.com/slipway-dev/slipway/shared/engine/lock"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/readonly"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Preview plans a run by really beginning it, in an environment that cannot write. The input names the cluster by its ID.
// What would make the run fail is among the plan's problems. An error is one that may pass, or cloudformation.ErrAwaited.
func (pl Planner) Preview(ctx context.Context, env *deployment.Env, workflow workflow.Workflow, name string, input workflow.Input) (*plan.Plan, state.Revision, error) {
	shadow := Shadow(env)
	situation, err := target.Load(ctx, shadow.Store, input.Cluster)
	if err != nil {
		return nil, state.Revision{}, err
	}
	situation = assumed(situation, env.Filter, input.After)
	aim, _ := situation.Aim() // Taking the lock says what is wrong.
	var result *step.Collector
	payload, err := pl.Rehearse(ctx, shadow, situation, lock.Claim{Workflow: workflow, Execution: name, Input: input})
	if err == nil {
		result, err = pl.collect(ctx, shadow, payload, options{changeSets: pl.ChangeSets, drift: input.CheckDrift, detections: pl.Detections})
	}
	switch {
	case fault.IsTransient(err) || errors.Is(err, cloudformation.ErrAwaited) || ctx.Err() != nil:
		return nil, aim.Revision, errors.Join(err, ctx.Err())
	case err != nil:
		result = &step.Collector{}
		result.Plan = &plan.Plan{
			Format: plan.Format, Cluster: situation.ID, Alias: situation.Alias(), Workflow: workflow,
			Made: time.Now().UTC().Truncate(time.Second), Problems: []string{err.Error()},
		}
	}
	result.Plan.Warnings = append(result.Plan.Warnings, holds(situation, env.Filter)...)
	return result.Plan, aim.Revision, nil
}

// assumed gives the cluster the release that the plan is to be for.
func assumed(s target.Situation, filter deployment.Filter, after string) target.Situation {
	switch {
	case after == workflow.AfterRollout && s.Behind():
		return s.CaughtUp()
	case s.Fleet.Frozen(filter):
		return s.Thawed()
	}
	return s
}

// Shadow cannot write, and so may plan what is frozen or only observed.
func Shadow(env *deployment.Env) *deployment.Env {
	shadow := readonly.Env(env)
	shadow.Filter.ObserveOnly, shadow.Filter.Freeze = false, ""
	return shadow
}

// Rehearse takes the lock and pins the inputs, in an environment from Shadow.
func (pl Planner) Rehearse(ctx context.Context, shadow *deployment.Env, situation target.Situation, claim lock.Claim) (workflow.Payload, error) {
	if err := clearTheWay(ctx, shadow, situation, claim); err != nil {
		return workflow.Payload{}, err
	}
	// The options are in the state by now, and a drift check is due by no other measure.
	claim.Input = workflow.Input{IfDue: true}
	held, err := lock.Acquire(ctx, shadow, situation.ID, claim)
	if err != nil {
		return workflow.Payload{}, err
	}
	payload := workflow.Payload{Format: workflow.Format, Cluster: situation.ID, Run: held.Run}
	if payload, err = pl.Begin.Invoke(ctx, shadow, payload); err != nil {
		return payload, err
	}
	if payload.Outcome != workflow.Done {
		return payload, fault.Refused("NotBegun", "a run could not begin now: %s", payload.Reason)
	}
	return payload, nil
}

// clearTheWay lifts, in the plan's own copy of the table, what only holds a run back, and asks for the run.
func clearTheWay(ctx context.Context, shadow *deployment.Env, situation target.Situation, claim lock.Claim) error {
	if situation.Unreadable != nil {
		return situation.Unreadable
	}
	_, err := registry.Records.Update(ctx, shadow.Store, situation.ID, func(record *registry.Record) error {
		return record.Override(func(c *cluster.Cluster) {
			delete(c.ConfigItems, cluster.UpdateBlockItem)
			if claim.Workflow == workflow.Decommission {
				c.LifecycleStatus = cluster.DecommissionRequested
			}
		})
	})
	if err != nil {
		return err
	}
	if err := target.Fleets.Delete(ctx, shadow.Store, target.FleetKey); err != nil {
		return err
	}
	commands := []control.Command{func(s *target.Situation, _ deployment.Filter, _ time.Time) (string, error) {
		s.State.Lock, s.State.Lease, s.State.Paused = nil, nil, nil
		s.State.Handover, s.State.Released, s.State.Admitted = nil, false, situation.State.Admitted
		if s.Withdrawal() != nil {
			s.State.NeedsCleanUp = nil // The clean-up comes before the run.
		}
		return "", nil
	}}
	switch claim.Input.After {
	case workflow.AfterRollback:
		commands = append(commands, control.Rollback)
	case workflow.AfterRelease:
		commands = append(commands, control.ReleaseRollback)
	}
	for _, command := range append(commands, control.Run(claim.Input.Options)) {
		if _, err := control.Apply(ctx, shadow, situation.ID, command); err != nil {
			return err
		}
	}
	return nil
}

// holds says why the run would not start just now.
func holds(s target.Situation, filter deployment.Filter) (warnings []string) {
	if s.Observed(filter) {
		warnings = append(warnings, "no run starts until the cluster has been adopted")
	}
	if s.Fleet.Frozen(filter) {
		warnings = append(warnings, "no run starts while the deployment is frozen")
	}
	if s.Record.Cluster.Blocked() {
		warnings = append(warnings, "no run starts while the config item "+cluster.UpdateBlockItem+" is set")
	}
	if s.Fleet.Paused != nil {
		warnings = append(warnings, "no run starts while the fleet is paused")
	}
	if s.Behind() {
		warnings = append(warnings, "the plan leaves out a newer snapshot or record, to which no rollout has admitted this cluster yet")
	}
	if s.State.Paused != nil {
		warnings = append(warnings, "no run starts while the cluster is paused")
	}
	if held := s.State.Lock; held != nil {
		warnings = append(warnings, fmt.Sprintf("run %s is at work, so this is what remains to be done", held.Run))
	}
	return warnings
}
