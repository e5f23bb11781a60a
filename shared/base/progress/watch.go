package progress

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	firstPause = 200 * time.Millisecond
	// stillAfter is how long nothing may change before waiting is left to the workflow, where it costs nothing.
	stillAfter   = 8 * time.Second
	longestWatch = 45 * time.Second
)

// Watch repeats try while things are moving, so that short operations follow each other without delay.
// It returns the last result, and returns early when stop is closed.
func Watch(ctx context.Context, stop <-chan struct{}, try func(context.Context) (Result, error)) (Result, error) {
	started := time.Now()
	var moved time.Time
	pause := firstPause
	for {
		result, err := try(ctx)
		if result.Moving {
			moved, pause = time.Now(), firstPause
		}
		if err != nil || result.Done || result.After > 0 || time.Since(moved) > stillAfter || time.Since(started) > longestWatch {
			return result, err
		}
		// The clusters of an account share one rate limit, so they should not call in step.
		select {
		case <-time.After(pause + rand.N(pause/4)): //nolint:gosec // Jitter guards nothing.
			pause += pause / 2
		case <-stop:
			return result, nil
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}
