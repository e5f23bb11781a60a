package progress

import (
	"context"
	"math/rand/v2"
	"time"
)

// Patience is how long a function may go on while nothing moves. That costs as much as a turn of the workflow, which does all further waiting.
const Patience = 5 * time.Second

const (
	firstPause   = 200 * time.Millisecond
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
		// The clusters of an account share one rate limit, so they should not call in step.
		jittered := pause + rand.N(pause/4) //nolint:gosec // Jitter guards nothing.
		if err != nil || result.Done || result.After > 0 || time.Since(moved) > Patience-jittered || time.Since(started) > longestWatch {
			return result, err
		}
		select {
		case <-time.After(jittered):
			pause += pause / 2
		case <-stop:
			return result, nil
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}
