package teardown

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/cloudformation"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

const (
	// mostRounds stops a race with something that keeps creating stacks.
	mostRounds = 20
	// mostSetbacks is how many rounds in a row may delete nothing. Their pauses double from firstPause.
	mostSetbacks = 5
	firstPause   = 2 * time.Second
	// parallelCalls stays within CloudFormation's rate limit, which all clusters of an account share.
	parallelCalls = 4
)

// Rounds is the progress of deleting stacks. A round deletes in parallel what one listing found.
// Those that others import from fail, and go in a later round.
type Rounds struct {
	Round int `json:"round,omitempty"`
	// Pending are the round's stacks that still exist.
	Pending []string `json:"pending,omitempty"`
	// Deleted says that this round has deleted a stack.
	Deleted   bool      `json:"deleted,omitempty"`
	Setbacks  int       `json:"setbacks,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// Denied are the stacks that stay because Slipway may not delete them.
	Denied []string `json:"denied,omitempty"`
}

// NextStacks picks the stacks to delete now: the main stack only when no other is left but
// those of security and network, which follow in that order. Last is set from the main stack on.
func NextStacks(c *cluster.Cluster, stacks []cloudformation.Stack) (names []string, last bool) {
	for next := range networkLayer + 1 {
		for _, found := range stacks {
			if deletable(c)(found.Tags) && layer(c, found) == next {
				names = append(names, found.Name)
			}
		}
		if len(names) > 0 {
			return slices.Sorted(slices.Values(names)), next != topLayer
		}
	}
	return nil, false
}

// deletable spares the etcd stack even if its template gives it this cluster's mark.
func deletable(c *cluster.Cluster) cloudformation.Guard {
	return func(tags map[string]string) bool { return c.Owns(tags) && !cloudformation.IsEtcd(tags) }
}

// DeleteStacks terminates Karpenter's instances and deletes the cluster's stacks, whoever created them.
// It is done when a fresh listing finds none but those that stay, and those of security and network.
func (t *Teardown) DeleteStacks(ctx context.Context, notes *Rounds) (progress.Result, error) {
	return t.deleteDownTo(ctx, mainLayer, notes)
}

func (t *Teardown) deleteDownTo(ctx context.Context, lowest int, notes *Rounds) (progress.Result, error) {
	if pause := time.Until(notes.NotBefore); pause > 0 {
		return progress.Result{Reason: "pausing before deleting stacks again", After: pause}, nil
	}
	for {
		if len(notes.Pending) == 0 {
			if result, err := t.startRound(ctx, lowest, notes); err != nil || len(notes.Pending) == 0 {
				return result, err
			}
		}
		if result, err := t.advanceRound(ctx, notes); err != nil || !result.Done {
			return result, err
		}
	}
}

func (t *Teardown) stacksDownTo(ctx context.Context, lowest int, denied []string) (division, error) {
	stacks, err := t.stacks.List(ctx, deletable(t.cluster))
	if err != nil {
		return division{}, err
	}
	return t.divide(ctx, slices.DeleteFunc(stacks, func(found cloudformation.Stack) bool { return layer(t.cluster, found) > lowest }), denied)
}

func (t *Teardown) startRound(ctx context.Context, lowest int, notes *Rounds) (progress.Result, error) {
	instances, err := t.endKarpenterInstances(ctx)
	if err != nil {
		return progress.Result{}, err
	}
	parts, err := t.stacksDownTo(ctx, lowest, notes.Denied)
	if err != nil {
		return progress.Result{}, err
	}
	names, main := NextStacks(t.cluster, parts.rest)
	if len(instances)+len(names) == 0 && len(parts.spared) > 0 {
		return progress.Done("the cluster's stacks are gone, but for %s", progress.Names(slices.Sorted(maps.Keys(parts.spared)))), nil
	}
	// Pools do not wait for these: Karpenter may be replacing them until its own node goes.
	if len(instances) > 0 && (main || len(names) == 0) {
		return progress.Moving("terminating %s of Karpenter: %s", progress.Count(len(instances), "instance"), progress.Names(instances)), nil
	}
	if len(names) == 0 {
		return progress.Done("the cluster's stacks are gone"), nil
	}
	if notes.Round >= mostRounds {
		return progress.Result{}, fault.Failed("StacksKeepAppearing",
			"after %d rounds of deletion there are still stacks with the cluster's mark (%s): stop what creates them", mostRounds, progress.Names(names))
	}
	if err := t.noteStacksVolumes(ctx); err != nil {
		return progress.Result{}, err
	}
	if !main {
		if err := t.unprotect(ctx); err != nil {
			return progress.Result{}, err
		}
	}
	if (main || notes.Setbacks > 0) && !parts.mainStays {
		if _, err := t.sweep(ctx); err != nil {
			return progress.Result{}, err
		}
	}
	*notes = Rounds{Round: notes.Round + 1, Pending: names, Setbacks: notes.Setbacks, Denied: notes.Denied}
	return progress.Result{}, nil
}

// advanceRound is done when the next round can start at once.
func (t *Teardown) advanceRound(ctx context.Context, notes *Rounds) (progress.Result, error) {
	// A client tries each deletion once for each name of a run.
	client := t.stacks
	client.Run = fmt.Sprintf("%s round %d", client.Run, notes.Round)
	results, errs := make([]progress.Result, len(notes.Pending)), make([]error, len(notes.Pending))
	denied := make([]bool, len(notes.Pending))
	err := parallel.Each(parallelCalls, notes.Pending, func(i int, name string) error {
		if results[i], errs[i] = client.Delete(ctx, name, deletable(t.cluster)); fault.ReasonOf(errs[i]) == cloudformation.ReasonDeleteFailed {
			return nil
		}
		if denied[i] = t.forgivesDeletion(ctx, name, errs[i]); denied[i] {
			results[i], errs[i] = progress.Result{Done: true}, nil
		}
		return errs[i]
	})
	if err != nil {
		return progress.Result{}, err
	}

	var pending, going []string
	moving := false
	for i, name := range notes.Pending {
		if denied[i] {
			notes.Denied = append(notes.Denied, name)
		}
		moving = moving || results[i].Moving || results[i].Done
		if results[i].Done {
			notes.Deleted, notes.Setbacks = true, 0
			continue
		}
		if pending = append(pending, name); errs[i] == nil {
			going = append(going, name)
		}
	}
	if len(going) > 0 {
		notes.Pending = pending
		return progress.Result{Moving: moving, Reason: fmt.Sprintf("deleting %s: %s", progress.Count(len(going), "stack"), progress.Names(going))}, nil
	}
	if notes.Pending = nil; notes.Deleted {
		return progress.Done("round %d is over", notes.Round), nil
	}
	return t.setback(ctx, notes, pending, errors.Join(errs...))
}

func (t *Teardown) setback(ctx context.Context, notes *Rounds, stacks []string, failure error) (progress.Result, error) {
	if notes.Setbacks++; notes.Setbacks < mostSetbacks {
		pause := firstPause << (notes.Setbacks - 1)
		notes.NotBefore = time.Now().Add(pause)
		return progress.Result{After: pause, Reason: fmt.Sprintf("trying again, after attempt %d of %d: %v", notes.Setbacks, mostSetbacks, failure)}, nil
	}
	blockers, err := t.blockers(ctx, stacks)
	if err != nil {
		return progress.Result{}, errors.Join(failure, err)
	}
	if len(blockers) > 0 {
		failure = fmt.Errorf("%w; %s", failure, progress.Names(blockers))
	}
	return progress.Result{}, fault.Failed(cloudformation.ReasonDeleteFailed, "%w; remove what is in the way, then decommission again", failure)
}
