package deploy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/readonly"
	"github.com/slipway-dev/slipway/shared/engine/redact"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// Inspector is that of a plan.
func Inspector(in *step.Inputs) cloudformation.Inspector {
	return cloudformation.Inspector{Client: in.Stacks, Prefix: readonly.Temporary, ChangeSets: in.Ahead.ChangeSets, Bucket: in.Bucket}
}

// explain asks CloudFormation what an action does to the stack's resources.
func (s Stack) explain(ctx context.Context, in *step.Inputs, live *cloudformation.Stack, decision cloudformation.Decision, action *step.Action) (err error) {
	inspector := Inspector(in)
	var preview cloudformation.Preview
	if len(action.Changes) > 0 && decision.Action != cloudformation.Protect {
		if preview, err = inspector.Preview(ctx, s.Spec, decision, live); err != nil {
			return err
		}
		action.Changes[0].Parts = ResourceChanges(preview)
	}
	switch {
	case preview.Empty && live.Protected:
		decision.Action, action.Changes, action.Unchanged = cloudformation.None, nil, 1
	case preview.Empty:
		decision.Action, action.Changes[0].Reason = cloudformation.Protect, "its termination protection is off"
	case preview.Rejected:
		action.Problems = append(action.Problems, preview.Local)
	case preview.Local != "":
		action.Warnings = append(action.Warnings, fmt.Sprintf("stack %s was compared by its templates alone, so any changed resource may be replaced: %s", s.Spec.Name, preview.Local))
	}
	if decision.Action == cloudformation.Update {
		s.addFields(ctx, in.Ahead.Redactor, live, preview, &action.Changes[0])
	}
	settled := decision.Action == cloudformation.None || decision.Action == cloudformation.Protect
	if in.Ahead.DetectDrift && (settled || decision.Action == cloudformation.Update) {
		if err := detectDrift(ctx, inspector, live, in.Ahead.Detections, action); err != nil {
			return err
		}
	}
	if settled || s.Foresee == nil {
		return nil
	}
	return s.Foresee(ctx, decision.Action, preview)
}

func (s Stack) addFields(ctx context.Context, redactor *redact.Redactor, live *cloudformation.Stack, preview cloudformation.Preview, change *plan.Change) {
	wanted, blind := s.Spec.Template.Tree(), cloudformation.ParseTree(redactor.BlindText(ctx, s.File))
	outside := func(tree cloudformation.Tree, tags map[string]string) map[string]any {
		rest := map[string]any{"Tags": tags}
		for name, part := range tree {
			if name != "Resources" {
				rest[name] = part
			}
		}
		return rest
	}
	// Metadata.Tags is where a template's tags come from, so a secret among them is found there by its value.
	change.Fields = redactor.Fields(outside(preview.Before, live.Tags), outside(preview.After, s.Spec.Tags), redact.Derived(outside(wanted, nil), outside(blind, nil)))
	for i, resource := range preview.Resources {
		before, after := preview.Before.Resource(resource.ID), preview.After.Resource(resource.ID)
		if before == nil || after == nil {
			continue
		}
		part := &change.Parts[i]
		if part.Fields = redactor.Fields(before, after, redact.Derived(wanted.Resource(resource.ID), blind.Resource(resource.ID))); len(part.Fields) == 0 {
			part.Reason = "through what it refers to or inherits: " + strings.Join(resource.Properties, ", ")
		}
	}
}

var effects = map[cloudformation.Effect]plan.Change{
	cloudformation.Added:           {Action: plan.Create},
	cloudformation.Modified:        {Action: plan.Update},
	cloudformation.PerhapsReplaced: {Action: plan.MayReplace, Destructive: true},
	cloudformation.Replaced:        {Action: plan.Replace, Destructive: true},
	cloudformation.Removed:         {Action: plan.Delete, Destructive: true},
	cloudformation.Released:        {Action: plan.Keep, Reason: "it leaves the stack, and its DeletionPolicy retains it"},
}

// ResourceChanges are the parts of a stack's change, in the order of the preview's resources.
func ResourceChanges(preview cloudformation.Preview) (parts []plan.Change) {
	for _, resource := range preview.Resources {
		part := effects[resource.Effect]
		part.Kind, part.Name = resource.Type, resource.ID
		if condition := preview.After.Resource(resource.ID).Text("Condition"); condition != "" && preview.Before == nil {
			part.Reason = "if " + condition + " holds"
		}
		parts = append(parts, part)
	}
	return parts
}

// ForeseeOutputs puts stand-ins in place of the outputs that the stack lacks or is about to change. Whatever reads one
// then differs from what is live, and so shows as a change. It returns all that is assumed.
func (s Stack) ForeseeOutputs(ctx context.Context, in *step.Inputs, preview cloudformation.Preview, outputsIn func(*render.Values) *map[string]string) (render.Discovered, error) {
	outputs := outputsIn(&in.Pin.Discovered.Values)
	known := maps.Clone(*outputs)
	for _, name := range preview.ChangingOutputs() {
		delete(known, name)
	}
	*outputs = known
	report, err := in.Renderer.Check(ctx)
	if err != nil {
		return render.Discovered{}, err
	}
	*outputs = *outputsIn(&report.Assumed.Values)
	var unknown, standIns []string
	declared := s.Spec.Template.Tree().At("Outputs")
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if _, kept := known[name]; !kept && declared.At(name).Text("Value") == "" {
			unknown, standIns = append(unknown, name), append(standIns, (*outputs)[name])
		}
	}
	if in.Ahead.Redactor.Assume(standIns...); len(unknown) > 0 {
		in.Ahead.Later("the outputs of stack %s (%s), and all that is rendered from them", s.Spec.Name, progress.Names(unknown))
	}
	return report.Assumed, nil
}
