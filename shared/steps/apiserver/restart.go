package apiserver

import (
	"context"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/shutdown"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// restartControllers comes before all else in the cluster, as nodes and manifests may need what a withdrawn teardown has stopped.
func restartControllers(ctx context.Context, in *step.Inputs) (actions []step.Action, _ error) {
	if in.Ahead.NewCluster {
		return nil, nil
	}
	api, err := in.Kube(ctx)
	if err != nil {
		return step.One(step.Action{Unobserved: err}, nil)
	}
	stopped, err := shutdown.Stopped(ctx, api)
	if err != nil {
		return step.One(step.Action{Unobserved: err}, nil)
	}
	for _, deployment := range stopped {
		name := deployment.Namespace + "/" + deployment.Name
		actions = append(actions, step.Action{
			Changes: []plan.Change{{Action: plan.Update, Group: "apps", Kind: "Deployment", Name: name, Reason: "it gets back the replicas that a teardown took"}},
			Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
				api, err := w.Kube(ctx)
				if err != nil {
					return progress.Result{}, err
				}
				return step.Done, shutdown.Restart(ctx, api, &deployment)
			},
		})
	}
	return actions, nil
}
