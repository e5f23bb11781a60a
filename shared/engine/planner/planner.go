// Package planner makes a plan of what the steps would do, and holds a run at the gate until that plan may be carried out.
package planner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/engine/approval"
	"github.com/slipway-dev/slipway/shared/engine/deploy"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/readonly"
	"github.com/slipway-dev/slipway/shared/engine/redact"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/settings"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// Planner knows the steps only by their contract.
type Planner struct {
	// Begin pins and checks a run's inputs.
	Begin run.Harness
	Steps map[workflow.Workflow][]step.Step
	// Detections, if set, have a plan with drift wait for none. While they are Awaited, the plan is incomplete.
	Detections *cloudformation.Detections
	// ChangeSets, if set, have a plan wait for none: it ends with cloudformation.ErrAwaited, and is tried again with the same.
	ChangeSets *cloudformation.ChangeSets
}

type options struct {
	changeSets *cloudformation.ChangeSets
	// drift has CloudFormation compare each stack with its resources.
	drift      bool
	detections *cloudformation.Detections
	// gate is the run that waits for this plan. What cannot decide whether that may go on is then left out.
	gate *run.Run
}

// collect plans the run that the payload is from, which must have passed Begin. Whatever env it is given, it cannot write.
// Of the refusals it keeps those of safety rules, for which a run must not begin. After cloudformation.ErrAwaited it must be called again.
func (pl Planner) collect(ctx context.Context, env *deployment.Env, from workflow.Payload, o options) (result *step.Collector, err error) {
	shadow := readonly.Env(env)
	// The caller may hold the lease, and the plan needs one of its own.
	_, err = state.Items.Update(ctx, shadow.Store, from.Cluster, func(known *state.Cluster) error {
		known.Lease = nil
		return nil
	})
	if err != nil {
		return nil, err
	}
	awaited := false
	// Final, since whoever asks notices for itself that the run is superseded.
	_, err = run.Harness{Function: workflow.Plan, Final: true, Do: func(ctx context.Context, r *run.Run) (_ progress.Result, err error) {
		r.PlanSecrets()
		in := step.InputsOf(r)
		in.Ahead.ChangeSets = cmp.Or(o.changeSets, &cloudformation.ChangeSets{})
		result, err = pl.collectIn(ctx, r, in, from.Needs, o)
		if awaited = errors.Is(err, cloudformation.ErrAwaited); awaited {
			return progress.Wait("%v", err), nil
		}
		// What is left behind outweighs the answer.
		if err = cmp.Or(deploy.Inspector(in).RemoveChangeSets(ctx), err); err != nil {
			return progress.Result{}, err
		}
		return progress.Done("%s", result.Plan.Summary()), nil
	}}.Invoke(ctx, shadow, from)
	if err == nil && awaited {
		err = cloudformation.ErrAwaited
	}
	return result, err
}

func (pl Planner) collectIn(ctx context.Context, r *run.Run, in *step.Inputs, needs workflow.Needs, o options) (_ *step.Collector, err error) {
	known := r.State()
	if in.Ahead.Redactor, err = redact.New(ctx, r); err != nil {
		return nil, err
	}
	in.Ahead.DetectDrift, in.Ahead.Detections = o.drift, o.detections
	p := &plan.Plan{
		Format: plan.Format, Cluster: r.Situation.ID, Alias: r.Pin.Record.Alias, Workflow: in.Workflow, Version: known.Lock.Version,
		Made: time.Now().UTC().Truncate(time.Second), Inputs: r.Pin.InputsDigest(), Discovered: discoveredOf(r.Pin.Discovered),
		SecretVersions: secretVersions(r),
	}
	result := step.Collect(in, p)
	if in.Workflow == workflow.Provision {
		rotated, err := rotations(ctx, r)
		if err != nil {
			return nil, err
		}
		result.Show(guards(in), rotated)
	}
	for s := range o.toPlan(pl.Steps[in.Workflow], needs) {
		if err := result.Add(ctx, s); err != nil {
			return nil, err
		}
		if o.gate == nil || s.Function != "" {
			continue
		}
		if err := passOn(ctx, o.gate, in, p); err != nil {
			return nil, err
		}
		if len(result.Refusals)+len(result.Busy) > 0 || !p.Destructive() && !known.RequiredApproval().Asked() {
			break
		}
	}
	result.Close()
	result.Refusals = slices.DeleteFunc(result.Refusals, func(err error) bool { return fault.Classify(err).Kind != fault.KindRefused })
	for i, refusal := range result.Refusals {
		result.Refusals[i] = fault.Refused(fault.ReasonOf(refusal), "%s", in.Mask(refusal.Error()))
	}
	p.Warnings = append(p.Warnings, r.State().Status.Warnings...)
	in.Ahead.Redactor.Conceal(p)
	p.Seal()
	p.NeedsApproval = approval.Needed(known.RequiredApproval(), p)
	return result, nil
}

// toPlan yields the steps that a plan shows. One that will be made again only needs to start the detection of each stack.
func (o options) toPlan(steps []step.Step, needs workflow.Needs) iter.Seq[step.Step] {
	return func(yield func(step.Step) bool) {
		for i, s := range steps {
			if o.detections.Awaited() && !slices.ContainsFunc(steps[i:], func(s step.Step) bool { return s.Function == workflow.Stacks }) {
				return
			}
			// A roll that the run leaves out still shows which nodes stay outdated.
			if (s.Optional == "" || needs[s.Optional] || s.Optional == workflow.NeedsRoll) && !yield(s) {
				return
			}
		}
	}
}

// passOn gives the run what a step without a function has found, as nothing else will.
func passOn(ctx context.Context, gate *run.Run, in *step.Inputs, p *plan.Plan) error {
	for _, warning := range p.Warnings {
		gate.Warn(ctx, in.Mask(warning))
	}
	if in.Ahead.Kubernetes == "" || gate.State().Kubernetes != "" {
		return nil
	}
	return step.JournalOf(gate).ReachKubernetes(ctx, in.Ahead.Kubernetes)
}

// guards shows each guard that the run lifts, which would else pass as no change at all.
func guards(in *step.Inputs) step.Action {
	known := in.State()
	action := step.Action{Section: step.Section{Name: "settings", Title: "Settings"}, Changes: approval.Lifted(&known)}
	for _, node := range in.Options.ForceDrain {
		action.Changes = append(action.Changes, plan.Change{
			Action: plan.Update, Kind: "option", Name: "--force-drain " + node, Destructive: true, Reason: "the node's pods are deleted in spite of their budgets",
		})
	}
	if known.Lock.UndoOnFailure {
		action.Warnings = []string{fmt.Sprintf("should this launch fail, what it has made is removed, as %s is %s", settings.OnCreateFailureItem, settings.Destroy)}
	}
	return action
}

// discoveredOf lists the look-ups whose answers change by themselves.
func discoveredOf(discovered render.Discovered) map[string]string {
	found := map[string]string{}
	for name, id := range discovered.AMIs {
		found["image "+name] = id
	}
	if arn := discovered.Values.LoadBalancerCertificate; arn != "" {
		found["the certificate"] = arn
	}
	return found
}
