package cloudformation

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/base/progress"
)

// ErrAwaited ends a plan that is to be made again, once CloudFormation has had more time for a change set.
var ErrAwaited = errors.New("CloudFormation is working out a change set")

const removalsAtOnce = 4

// ChangeSets are those of one try at a plan. They stay until the plan is complete, and a later try finds them by their names.
type ChangeSets struct {
	// Owner names the execution that makes the plan. With none, the caller cannot come back, and each change set is awaited.
	Owner string

	// waitingSince is when the try first found a change set unfinished, in Unix nanoseconds.
	waitingSince atomic.Int64
	mu           sync.Mutex
	removals     []func(context.Context) error
}

// names gives how the names of the owner's change sets begin, and how that for this update of a stack does.
func (c *ChangeSets) names(prefix string, spec Spec, body string, live *Stack) (owned, same string) {
	owned = prefix + blob.Digest([]byte(c.Owner))[:12]
	return owned, owned + blob.Digest(fmt.Append(nil, body, spec.Tags, live.Tags))[:12]
}

// impatient allows for the pause that has just ended, which is half as long as all before it.
func (c *ChangeSets) impatient() bool {
	c.waitingSince.CompareAndSwap(0, time.Now().UnixNano())
	return c.Owner != "" && time.Since(time.Unix(0, c.waitingSince.Load())) > progress.Patience/2
}

func (c *ChangeSets) hold(removal func(context.Context) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removals = append(c.removals, removal)
}

// Remove deletes them with their templates, also when ctx has ended.
func (c *ChangeSets) Remove(ctx context.Context) error {
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeSetLimit)
	defer cancel()
	return parallel.Each(removalsAtOnce, c.removals, func(_ int, removal func(context.Context) error) error { return removal(lasting) })
}
