package synclock_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/base/synclock"
)

func TestABurstDuringATurnCostsOneMoreUnlessThatFails(t *testing.T) {
	for failing, want := range map[int64]int64{0: 2, 2: 3} {
		synctest.Test(t, func(t *testing.T) {
			var table store.Memory
			var syncs, inside atomic.Int64
			var callers sync.WaitGroup
			for range 10 {
				callers.Go(func() {
					_ = synclock.Take(t.Context(), &table, "sync", func(context.Context) error {
						number := syncs.Add(1)
						if inside.Add(1) > 1 {
							t.Error("two at once")
						}
						time.Sleep(time.Minute)
						if inside.Add(-1); number == failing {
							return errors.New("failed")
						}
						return nil
					})
				})
				time.Sleep(time.Second)
			}
			if callers.Wait(); syncs.Load() != want {
				t.Errorf("took %d syncs, want %d", syncs.Load(), want)
			}
		})
	}
}

func TestADeadHoldersTurnEndsAtItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table store.Memory
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		go func() {
			_ = synclock.Take(ctx, &table, "sync", func(context.Context) error {
				runtime.Goexit()
				return nil
			})
		}()
		synctest.Wait()
		started, waited := time.Now(), time.Duration(0)
		err := synclock.Take(t.Context(), &table, "sync", func(context.Context) error {
			waited = time.Since(started)
			return nil
		})
		if err != nil || waited.Truncate(time.Second) != 5*time.Minute {
			t.Errorf("waited %v, %v", waited, err)
		}
	})
}
