package cloudformation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/base/progress"
)

// ErrAwaited ends a plan that is to be made again, once CloudFormation has had more time for a change set.
var ErrAwaited = errors.New("CloudFormation is working out a change set")

const (
	removalsAtOnce = 4
	// Past these, a plan does its own waiting: the tries must come to an end, and the payload stay small.
	triesLimit, mostStackBytes = 5 * time.Minute, 2048
	// stagedSuffix ends the name of a change set whose template is in the bucket.
	stagedSuffix = "-staged"
)

// ChangeSets are those of one plan. They stay until it is complete, and each try at it finds them by their names.
type ChangeSets struct {
	// Owner names the execution that makes the plan. With none, the caller cannot come back, and each change set is awaited.
	Owner string `json:"-"`
	// Since is when a try first left one for the next, and Stacks are those that may have one.
	Since  time.Time `json:"since,omitzero"`
	Stacks []string  `json:"stacks,omitempty"`

	// waitingSince is when this try first found one unfinished, in Unix nanoseconds.
	waitingSince atomic.Int64
	mu           sync.Mutex
	// known has the names that this try has made or found, by stack.
	known map[string][]string
}

// ownedPrefix is how the names of the plan's change sets begin.
func (i Inspector) ownedPrefix() string {
	return i.Prefix + blob.Digest([]byte(i.ChangeSets.Owner))[:12]
}

// samePrefix is how the name of the one for this update of a stack begins.
func (i Inspector) samePrefix(spec Spec, body string, live *Stack) string {
	return i.ownedPrefix() + blob.Digest(fmt.Append(nil, body, spec.Tags, live.Tags))[:12]
}

// leaves reports whether the try is to end for a change set that is unfinished. It allows for a last pause that is half as long as all before it.
func (c *ChangeSets) leaves() bool {
	c.waitingSince.CompareAndSwap(0, time.Now().UnixNano())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Owner == "" || time.Since(time.Unix(0, c.waitingSince.Load())) <= progress.Patience/2 {
		return false
	}
	if c.Since.IsZero() {
		c.Since = time.Now().UTC()
	}
	return time.Since(c.Since) < triesLimit && len(strings.Join(c.Stacks, "")) < mostStackBytes
}

func (c *ChangeSets) note(stack string, names ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = map[string][]string{}
	}
	if c.known[stack] = append(c.known[stack], names...); !slices.Contains(c.Stacks, stack) {
		c.Stacks = append(c.Stacks, stack)
	}
}

// RemoveChangeSets deletes those of all tries with their templates, also when ctx has ended.
func (i Inspector) RemoveChangeSets(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeSetLimit)
	defer cancel()
	return parallel.Each(removalsAtOnce, i.ChangeSets.Stacks, func(_ int, stack string) (err error) {
		names, visited := i.ChangeSets.known[stack]
		if !visited {
			owned, err := i.ownChangeSets(ctx, stack)
			if err != nil && !refusedWith(err, "does not exist") {
				return err
			}
			for name := range owned {
				names = append(names, name)
			}
		}
		for _, name := range names {
			// If it could not be read, it may still be being made.
			err = errors.Join(err, poll(ctx, func() (bool, error) {
				if err := i.removeChangeSet(ctx, stack, name); !fault.HasCode(err, "InvalidChangeSetStatus") {
					return true, err
				}
				return false, nil
			}))
		}
		return err
	})
}
