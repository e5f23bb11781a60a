package stacks

import (
	"cmp"
	"context"
	"fmt"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/engine/deploy"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

func (s *stacks) etcd(ctx context.Context) ([]step.Stage, error) {
	in, c := s.in, s.in.Cluster
	if !c.ManagesEtcd(in.Pin.ManageEtcd) {
		return nil, nil
	}
	rendered, err := in.Renderer.Etcd(ctx)
	if in.Excuses(ctx, err, lifecycle.EtcdStack) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	spec, err := cloudformation.Etcd(c, rendered.Stack)
	if err != nil {
		return nil, err
	}
	stack, files := s.stack(spec, rendered.Stack), *rendered.Files
	// Unlike the alias, the ARN changes with the key.
	stack.Files, files.KMSKey = &files, cmp.Or(in.Pin.Discovered.Values.EtcdKMSKeyARN, files.KMSKey)
	claim := func(ctx context.Context, table store.Table, action cloudformation.Action) (keeper string, missing bool, err error) {
		missing = action == cloudformation.Create || action == cloudformation.Replace
		keeper, err = Shared{Table: table, Cluster: c, Name: spec.Name}.Claim(ctx, missing)
		return keeper, missing, err
	}
	stack.Guard = func(ctx context.Context, decision *cloudformation.Decision, action *step.Action) ([]step.Action, error) {
		keeper, missing, err := claim(ctx, in.Table, decision.Action)
		if err != nil || keeper == c.ID || missing {
			return nil, err
		}
		if decision.Action == cloudformation.Update {
			action.Warnings = []string{fmt.Sprintf("the shared etcd stack %s differs from what this cluster renders, and only cluster %s updates it", spec.Name, keeper)}
		}
		*decision = cloudformation.Decision{Action: cloudformation.None}
		return nil, nil
	}
	stack.Before = func(ctx context.Context, w step.Writers, action cloudformation.Action) (progress.Result, error) {
		keeper, _, err := claim(ctx, w.Table, action)
		if err != nil || keeper == c.ID {
			return step.Done, err
		}
		return progress.Wait("cluster %s is creating the shared etcd stack %s", keeper, spec.Name), nil
	}
	join := step.Bookkeeping(func(ctx context.Context, w step.Writers) error {
		_, _, err := claim(ctx, w.Table, cloudformation.None)
		return err
	})
	return []step.Stage{join, deploy.Files(in, "etcd", &files), stack.Stage(in, lifecycle.EtcdStack)}, nil
}
