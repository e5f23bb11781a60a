package teardown

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/shutdown"
)

const (
	// apiAttempts is how often a failing API server is tried before the teardown goes on without it.
	apiAttempts = 4
	// finalizerLimit is how long controllers get while they hold a Service or Ingress.
	finalizerLimit = 5 * time.Minute
	// balancerLimit is how long load balancers are awaited once no object stands for them.
	balancerLimit = 30 * time.Second
)

// Release is the progress of releasing what the cluster's controllers hold.
type Release struct {
	// Noted is when the volume policies were saved, and the wait for controllers began.
	Noted time.Time `json:"noted,omitzero"`
	// Failures counts the polls at which the API server failed.
	Failures int `json:"failures,omitempty"`
}

// unanswered is an error of the API server, which never stops a teardown.
type unanswered struct{ error }

// Release notes volume policies, has controllers remove their load balancers, and then stops them.
func (t *Teardown) Release(ctx context.Context, connect func(context.Context) (kubernetes.Interface, error), notes *Release) (progress.Result, error) {
	if why, err := t.whyNotRelease(ctx); why != "" || err != nil {
		return progress.Done("%s", why), err
	}
	result, err := t.release(ctx, connect, notes)
	failure, ok := errors.AsType[unanswered](err)
	if !ok || ctx.Err() != nil {
		return result, err
	}
	if notes.Failures++; notes.Failures < apiAttempts {
		return progress.Wait("the API server failed, attempt %d of %d: %v", notes.Failures, apiAttempts, failure), nil
	}
	zerolog.Ctx(ctx).Warn().Err(failure).Msg("going on without the API server")
	return progress.Done("went on without the API server: %v", failure), nil
}

// whyNotRelease is empty if the teardown reaches into the cluster.
func (t *Teardown) whyNotRelease(ctx context.Context) (string, error) {
	main, err := t.stacks.Get(ctx, t.cluster.LocalID)
	// Without its main stack, whatever answers at the cluster's address is another cluster.
	if err != nil || main == nil || !t.cluster.Owns(main.Tags) || !main.Works() {
		return "the cluster has no control plane, so there is nothing to release", err
	}
	if stays, err := t.mainStays(ctx); stays || err != nil {
		return mainStackStays + ", so nothing inside the cluster is touched", err
	}
	return "", nil
}

func (t *Teardown) release(ctx context.Context, connect func(context.Context) (kubernetes.Interface, error), notes *Release) (progress.Result, error) {
	api, err := connect(ctx)
	if err != nil {
		return progress.Result{}, unanswered{err}
	}
	ours, err := t.recognises(ctx, api)
	if err != nil {
		return progress.Result{}, err
	}
	if !ours {
		zerolog.Ctx(ctx).Warn().Msg("the API server's nodes are not this cluster's instances")
		return progress.Done("left the API server alone: its nodes are not this cluster's instances"), nil
	}
	if notes.Noted.IsZero() {
		policies, err := reclaimPolicies(ctx, api)
		if err != nil {
			return progress.Result{}, unanswered{err}
		}
		if err := t.notePolicies(ctx, policies); err != nil {
			return progress.Result{}, err
		}
		notes.Noted = time.Now()
	}

	objects, refusal := shutdown.DeleteEntrances(ctx, api)
	// On the last attempt the controllers must still be stopped.
	if refusal != nil && notes.Failures < apiAttempts-1 {
		return progress.Result{}, unanswered{refusal}
	}
	balancers, err := t.loadBalancers(ctx)
	if err != nil {
		return progress.Result{}, err
	}
	held, limit := objects, finalizerLimit
	if len(objects) == 0 {
		limit = balancerLimit
	}
	for _, balancer := range balancers {
		held = append(held, balancer.name)
	}
	if waited := time.Since(notes.Noted); len(held) > 0 && waited < limit && refusal == nil {
		return progress.Wait("waiting for controllers to remove %s, %s of %s",
			progress.Names(held), progress.Duration(waited), progress.Duration(limit)), nil
	}

	stopped, err := shutdown.StopControllers(ctx, api)
	if err = errors.Join(refusal, err); err != nil {
		return progress.Result{}, unanswered{err}
	}
	if len(held) > 0 {
		return progress.Done("stopped %s; they had not removed %s", progress.Count(stopped, "controller"), progress.Names(held)), nil
	}
	return progress.Done("no load balancer is left, and stopped %s", progress.Count(stopped, "controller")), nil
}

// recognises guards against an address that now leads to another cluster, such as this one's successor.
func (t *Teardown) recognises(ctx context.Context, api kubernetes.Interface) (bool, error) {
	nodes, err := nodeInstances(ctx, api)
	if err != nil {
		return false, unanswered{err}
	}
	// An EKS endpoint comes from AWS, and without nodes there is nothing to hurt.
	if t.cluster.IsEKS() || len(nodes) == 0 {
		return true, nil
	}
	instances, err := t.instances(ctx)
	return slices.ContainsFunc(instances, func(i instance) bool { return slices.Contains(nodes, i.id) }), err
}

// readPolicies returns nil if whatever answers is another cluster.
func (t *Teardown) readPolicies(ctx context.Context, connect func(context.Context) (kubernetes.Interface, error)) (map[string]string, error) {
	api, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	if ours, err := t.recognises(ctx, api); err != nil || !ours {
		return nil, err
	}
	return reclaimPolicies(ctx, api)
}
