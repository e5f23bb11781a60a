package deploy

import (
	"context"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

var filesSection = step.Section{Name: "files", Title: "Node files"}

// Bucket is the stage that creates the cluster's bucket.
func Bucket(in *step.Inputs) step.Stage {
	return step.Stage{Section: filesSection, Tasks: step.For(lifecycle.Bucket), Plan: func(ctx context.Context) ([]step.Action, error) {
		if exists, err := in.Bucket.Exists(ctx); exists || err != nil {
			return nil, err
		}
		return step.One(step.Action{
			Changes: []plan.Change{{Action: plan.Create, Kind: "bucket", Name: in.Cluster.Bucket()}},
			Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
				return step.Done, w.Bucket.Ensure(ctx)
			},
		}, nil)
	}}
}

// Files is the stage that uploads an archive for nodes to fetch, also to a bucket that someone has emptied.
// The archive's key is a digest of text that may be secret, so a plan names it by its user.
func Files(in *step.Inputs, user string, files *render.Bundle) step.Stage {
	return step.Stage{Section: filesSection, Tasks: step.For(lifecycle.Files), Plan: func(ctx context.Context) ([]step.Action, error) {
		if has, err := in.Bucket.HasFiles(ctx, files); has || err != nil {
			return step.One(step.Action{Unchanged: 1}, err)
		}
		return step.One(step.Action{
			Changes: []plan.Change{{Action: plan.Create, Kind: "archive for", Name: user, Source: files.Name}},
			Refusal: in.Require(ctx, lifecycle.Bucket, "", in.Bucket.Missing),
			Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
				return step.Done, w.Bucket.EnsureFiles(ctx, files)
			},
		}, nil)
	}}
}

func missingArchive(ctx context.Context, in *step.Inputs, files *render.Bundle) (string, error) {
	if has, err := in.Bucket.HasFiles(ctx, files); has || err != nil {
		return "", err
	}
	return "the archive of " + files.Name + " (" + files.URL() + ")", nil
}
