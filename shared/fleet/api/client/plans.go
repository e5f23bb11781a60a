package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/fleet/freeze"
	"github.com/slipway-dev/slipway/shared/model/diagnosis"
)

const plansAtOnce = 8

// await repeats a call until an execution has stored the result that it asks for.
func await[T any](ctx context.Context, c *Client, call Call, stored func(T) bool) (T, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 300*time.Millisecond, 3*time.Second
	return backoff.Retry(ctx, func() (T, error) {
		answer, err := ask[T](ctx, c, call)
		if err == nil && !stored(answer) {
			return answer, errors.New("it is still being made")
		}
		return answer, backoff.Permanent(err)
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
}

// Diagnose has the deployment run the doctor, and waits for the result.
func (c *Client) Diagnose(ctx context.Context, cluster string) (diagnosis.Diagnosis, error) {
	started, err := ask[diagnosis.Diagnosis](ctx, c, Post(nil, false, clustersPath, cluster, "diagnoses"))
	if err != nil {
		return started, err
	}
	return await(ctx, c, get(nil, clustersPath, cluster, "diagnoses", started.Run), func(found diagnosis.Diagnosis) bool { return found.Checks != nil })
}

// DryRun has the deployment make a plan, and waits for it.
func (c *Client) DryRun(ctx context.Context, cluster string, request api.PlanRequest) (*plan.Plan, error) {
	started, err := ask[api.StoredPlan](ctx, c, Post(request, false, clustersPath, cluster, "plans"))
	if err != nil {
		return nil, err
	}
	return c.Plan(ctx, cluster, started.Run)
}

// Plan returns a stored plan, and waits for one that is still being made.
func (c *Client) Plan(ctx context.Context, cluster, run string) (*plan.Plan, error) {
	stored, err := await(ctx, c, get(nil, clustersPath, cluster, "plans", run), func(stored api.StoredPlan) bool { return stored.Plan != nil })
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("waiting for the plan, which `slipway plans %s %s` shows later: %w", cluster, run, ctx.Err())
	} else if err != nil {
		return nil, err
	}
	return stored.Plan, stored.Plan.CheckFormat()
}

// Plans lists a cluster's latest plans, newest first.
func (c *Client) Plans(ctx context.Context, cluster string) (api.List[plan.Entry], error) {
	return ask[api.List[plan.Entry]](ctx, c, get(nil, clustersPath, cluster, "plans"))
}

// Freeze says how the deployment's freeze stands.
func (c *Client) Freeze(ctx context.Context) (freeze.Report, error) {
	return ask[freeze.Report](ctx, c, get(nil, "fleet", "freeze"))
}

// FrozenPlans makes the plans that a freeze's report lacks. It returns them all, with the digest of exactly those.
func (c *Client) FrozenPlans(ctx context.Context, report freeze.Report) (plans []*plan.Plan, digest string, err error) {
	if len(report.Unplanned()) > 0 {
		err = each(report.Clusters, func(_ int, member freeze.Member) (err error) {
			if member.Plan == "" {
				_, err = c.DryRun(ctx, member.ID, api.PlanRequest{})
			}
			return err
		})
		if err != nil {
			return nil, "", fmt.Errorf("%w\nto resume without a cluster's plan, first type `slipway pause C`", err)
		}
		if report, err = c.Freeze(ctx); err != nil {
			return nil, "", err
		}
	}
	if missing := report.Unplanned(); len(missing) > 0 {
		return nil, "", fmt.Errorf("the record or channel of %s has changed meanwhile: try again", progress.Names(missing))
	}
	plans = make([]*plan.Plan, len(report.Clusters))
	return plans, report.Digest, each(report.Clusters, func(i int, member freeze.Member) (err error) {
		if plans[i], err = c.Plan(ctx, member.ID, member.Plan); errors.Is(err, registry.ErrNotFound) {
			err = fmt.Errorf("%w: make another with `slipway run C --dry-run`", err)
		}
		return err
	})
}

// each goes on after a failure, so that one cluster costs no other its plan.
func each(members []freeze.Member, do func(int, freeze.Member) error) error {
	var group errgroup.Group
	group.SetLimit(plansAtOnce)
	failures := make([]error, len(members))
	for i, member := range members {
		group.Go(func() error {
			if err := do(i, member); err != nil {
				failures[i] = fmt.Errorf("cluster %s: %w", member.Alias, err)
			}
			return nil
		})
	}
	return errors.Join(group.Wait(), errors.Join(failures...))
}
