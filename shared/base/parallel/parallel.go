// Package parallel makes a bounded number of calls at once.
package parallel

import "golang.org/x/sync/errgroup"

// Each calls do for all items, and returns the first error. With a limit below 2 it goes in order, and stops at an error.
func Each[T any](limit int, items []T, do func(int, T) error) error {
	if limit < 2 {
		for i, item := range items {
			if err := do(i, item); err != nil {
				return err
			}
		}
		return nil
	}
	var calls errgroup.Group
	calls.SetLimit(limit)
	for i, item := range items {
		calls.Go(func() error { return do(i, item) })
	}
	return calls.Wait()
}
