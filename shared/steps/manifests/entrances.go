package manifests

import (
	"context"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/shutdown"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

const finalizerTimeout = 15 * time.Minute

// recreateEntrances brings back the Services and Ingresses that a withdrawn teardown has deleted. It follows the apply,
// which makes those of the channel, and their controllers.
func (m *manifests) recreateEntrances(ctx context.Context) (actions []step.Action, _ error) {
	if m.in.Ahead.NewCluster {
		return nil, nil
	}
	api, err := m.in.Kube(ctx)
	if err != nil {
		return step.One(step.Action{Unobserved: err}, nil)
	}
	deleted, err := shutdown.Deleted(ctx, api)
	if err != nil {
		return step.One(step.Action{Unobserved: err}, nil)
	}
	for _, entrance := range deleted {
		actions = append(actions, step.Action{
			Changes: []plan.Change{{Action: plan.Create, Kind: entrance.Kind(), Name: entrance.Name(), Reason: "a teardown deleted it"}},
			Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
				api, err := w.Kube(ctx)
				done := false
				if err == nil {
					done, err = entrance.Recreate(ctx, api)
				}
				result := progress.Result{Done: done}
				if err != nil {
					return result, err
				} else if !done {
					result = progress.Wait("%s %s is made again once its controller has let the old one go", entrance.Kind(), entrance.Name())
				}
				return m.notes.Waiting.Limit(finalizerTimeout, "TimedOut", result)
			},
		})
	}
	return actions, nil
}
