// Package managed turns the add-ons that EKS manages into actions.
//
// All that must outlive an invocation is in the add-on's tags: whose it is, what it needs, and which run last wrote to it.
package managed

import (
	"context"
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/eks"
	"github.com/slipway-dev/slipway/shared/config/addon"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Kind is what a plan calls such an add-on.
const Kind = "EKS add-on"

const (
	// nameTag has the name of the channel's add-on. The owner mark alone is not enough, as a stack passes that on to the add-ons that it makes.
	nameTag  = "slipway.dev/addon"
	needsTag = "slipway.dev/needs"
	// adoptedTag marks an add-on that another has installed.
	adoptedTag = "slipway.dev/adopted"
	// attemptTag tells a run's own failure, which ends it, from an earlier one, which it repairs. After an update, its ID follows.
	attemptTag = "slipway.dev/attempt"

	longestTag = 256
)

// Addon is one that the channel asks for.
type Addon struct {
	addon.EKS
	Configuration map[string]any
	// File is its addon.yaml, for messages.
	File string
	// Values is the rendered file that Configuration was read from. Without it, a plan hides every value of the configuration.
	Values render.File
}

// Options place an add-on among the channel's others.
type Options struct {
	// Name and Needs are those of the channel's add-on.
	Name  string
	Needs []string
	// Clock times the wait. It must last across invocations.
	Clock *progress.Clock
	// Defer, if set, is asked when all has been written and the add-on is not healthy yet. If it returns true, Apply is done.
	Defer func() bool
}

func (o Options) tags(c *cluster.Cluster) map[string]string {
	return map[string]string{c.IDTag(): cluster.Owned, nameTag: o.Name, needsTag: strings.Join(o.Needs, " ")}
}

func isOurs(c *cluster.Cluster, live *eks.Addon) bool {
	return live.Tags[c.IDTag()] == cluster.Owned && live.Tags[nameTag] != ""
}

// attemptAt identifies one run's try at a goal. It begins with the run's edition.
func attemptAt(in *step.Inputs, goal string) string {
	return editionOf(in) + blob.Digest([]byte(in.Run + " " + goal))[:16]
}

// editionOf is the same for all runs of one record and channel.
func editionOf(in *step.Inputs) string {
	return blob.Digest(fmt.Append(nil, in.Revision().Generation, in.Revision().Snapshot))[:8]
}

func lastAttempt(live *eks.Addon) (attempt, update string) {
	attempt, update, _ = strings.Cut(live.Tags[attemptTag], " ")
	return attempt, update
}

func controlPlane(ctx context.Context, in *step.Inputs) (*eks.ControlPlane, error) {
	return step.Once(in, "EKS cluster", func() (*eks.ControlPlane, error) { return eks.Find(ctx, in.AWS, in.Cluster) })
}

// started is the result of a write that sets an operation going.
func started(name, doing string, err error) (progress.Result, error) {
	switch {
	case eks.IsInUse(err):
		return progress.Wait("EKS add-on %s waits for another operation: %v", name, err), nil
	case err != nil:
		return progress.Result{}, err
	}
	return progress.Moving("%s EKS add-on %s", doing, name), nil
}

func describe(issues []eks.Issue) string {
	if len(issues) == 0 {
		return ""
	}
	var texts []string
	for _, issue := range issues {
		texts = append(texts, issue.String())
	}
	return ": " + progress.FirstFew(3, texts)
}

func (a Addon) invalid(format string, args ...any) error {
	return fault.Invalid("BadEKSAddon", "%s: "+format, append([]any{a.File}, args...)...)
}
