package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

const concurrentChecks = 8

// Writer is a Registry, or the client of one.
type Writer interface {
	Put(ctx context.Context, c *cluster.Cluster, options Options) (Result, error)
}

// ImportOptions qualify an import.
type ImportOptions struct {
	DryRun bool
	// Revive names the clusters, by ID or alias, that get Options.Revive.
	Revive []string
}

// Import puts the clusters of a file, and leaves all others alone. It writes nothing unless every
// one would be accepted. If a write then fails, the results say what was written before it.
func Import(ctx context.Context, registry Writer, clusters []*cluster.Cluster, options ImportOptions) ([]Result, error) {
	revived := map[string]bool{}
	for _, name := range options.Revive {
		c, err := Find(clusters, name)
		if err != nil {
			return nil, fmt.Errorf("--revive: %w", err)
		}
		revived[c.ID] = true
	}
	planned, refusals := make([]Result, len(clusters)), make([]error, len(clusters))
	checks, checking := errgroup.WithContext(ctx)
	checks.SetLimit(concurrentChecks)
	for i, c := range clusters {
		checks.Go(func() (err error) {
			planned[i], err = registry.Put(checking, c, Options{DryRun: true, Revive: revived[c.ID]})
			if typed, ok := errors.AsType[*fault.Error](err); ok && (typed.Kind == fault.KindInvalid || typed.Kind == fault.KindRefused) {
				refusals[i], err = err, nil
			}
			return err
		})
	}
	if err := errors.Join(checks.Wait(), errors.Join(refusals...)); err != nil {
		return nil, fmt.Errorf("%w\nnothing was imported", err)
	}
	if options.DryRun {
		return planned, nil
	}
	results := slices.Clone(planned)
	for i, plan := range planned {
		if plan.Outcome == Unchanged {
			continue
		}
		var err error
		if results[i], err = registry.Put(ctx, clusters[i], Options{Revive: revived[plan.ID]}); err != nil {
			return results[:i], fmt.Errorf("%w\nthe clusters before %s were imported: import the file again for the rest", err, plan.Alias)
		}
	}
	return results, nil
}
