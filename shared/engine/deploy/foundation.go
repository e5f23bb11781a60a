package deploy

import (
	"context"

	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/cloud/discovery"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

// Foundation is an optional stack below the main one, whose outputs the rest of the channel renders from.
type Foundation struct {
	Task     lifecycle.Task
	Section  step.Section
	Render   func(*render.Renderer, context.Context) (*render.Stack, error)
	Spec     func(*cluster.Cluster, *render.Stack) (cloudformation.Spec, error)
	Discover func(discovery.Foundation, context.Context) error
	// Foresee is Stack's.
	Foresee func(context.Context, *step.Inputs, Stack, cloudformation.Preview) error
}

// Work deploys the stack, and then pins the discovered values anew.
func (f Foundation) Work(in *step.Inputs) step.Work {
	notes := Notes{}
	parts := func(ctx context.Context) (stages []step.Stage, err error) {
		rendered, err := f.Render(in.Renderer, ctx)
		if rendered != nil {
			stack := Stack{File: rendered.File}
			if stack.Spec, err = f.Spec(in.Cluster, rendered); err != nil {
				return nil, err
			}
			stack.Note = notes.Of(stack.Spec.Name)
			stack.Foresee = func(ctx context.Context, _ cloudformation.Action, preview cloudformation.Preview) error {
				return f.Foresee(ctx, in, stack, preview)
			}
			if cloudformation.NeedsUpload(stack.Spec.Template.Body) {
				stages = append(stages, Bucket(in))
			}
			stages = append(stages, stack.Stage(in, f.Task))
		}
		return append(stages, step.Bookkeeping(func(ctx context.Context, w step.Writers) error {
			if err := f.Discover(discovery.Foundation{Account: in.AWS, Renderer: in.Renderer, Discovered: &in.Pin.Discovered, Policy: in.Policy, Done: true}, ctx); err != nil {
				return err
			}
			return w.Repin(ctx)
		})), err
	}
	return step.Work{Stages: []step.Stage{{Section: f.Section, Tasks: step.For(f.Task), Parts: parts}}, Notes: &notes, Watch: true, Summary: notes.Summary}
}
