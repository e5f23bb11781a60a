// Package synclock lets one invocation of a sync run at a time, so that an old reading never overwrites a newer one.
package synclock

import (
	"context"
	"errors"
	"time"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
)

// The kind keeps the name under which it is stored.
var locks = store.Declare[lock]("turn", 1)

type lock struct {
	// Started counts the syncs, and Succeeded is the number of the last that ended well.
	Started   int64     `json:"started"`
	Succeeded int64     `json:"succeeded"`
	Until     time.Time `json:"until,omitzero"`
}

const (
	longest = 15 * time.Minute
	// margin is kept free before the caller's deadline, to free the lock.
	margin = 3 * time.Second
	poll   = 500 * time.Millisecond
)

// Take runs work when no other holder of name is at work. It skips it if a sync that began after
// the call has succeeded meanwhile, so a burst of calls costs two syncs. A dead holder's lock lapses at its deadline.
func Take(ctx context.Context, table store.Table, name string, work func(context.Context) error) error {
	until := time.Now().Add(longest)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(until) {
		until = deadline
	}
	working, cancel := context.WithDeadline(ctx, until.Add(-margin))
	defer cancel()
	number, err := wait(working, table, name, until)
	if err != nil || number == 0 {
		return err
	}
	failure := work(working)

	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), margin)
	defer cancel()
	_, err = locks.Update(ending, table, name, func(t *lock) error {
		if t.Started == number {
			t.Until = time.Time{}
		}
		if failure == nil {
			t.Succeeded = max(t.Succeeded, number)
		}
		return nil
	})
	return errors.Join(failure, err)
}

// wait returns the number of the sync that may now run, or zero if none is needed any more.
func wait(ctx context.Context, table store.Table, name string, until time.Time) (number int64, err error) {
	before, _, err := locks.Get(ctx, table, name)
	for err == nil {
		var current lock
		current, err = locks.Update(ctx, table, name, func(t *lock) error {
			if number = 0; t.Succeeded <= before.Started && !time.Now().Before(t.Until) {
				t.Started++
				number, t.Until = t.Started, until
			}
			return nil
		})
		if err != nil || number > 0 || current.Succeeded > before.Started {
			break
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			err = fault.Transient("Busy", "another %s is still running: %w", name, ctx.Err())
		}
	}
	return number, err
}
