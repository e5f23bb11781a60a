// Package drift reports what a scheduled plan has found in a cluster that should need no work.
package drift

import (
	"context"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/engine/notify"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/fleet/dispatch"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

const longestMessage = 1500

// finding is a plan, read as drift.
type finding struct {
	status          cluster.ConditionStatus
	reason, message string
	// repairable says that a run would undo some of it, and lasting names what no run does.
	repairable bool
	lasting    string
	// identity is the same for the same differences.
	identity string
}

func read(p *plan.Plan) finding {
	var differences, drifted []string
	for change := range p.Changes() {
		if change.Acts() {
			differences = append(differences, change.Kind+" "+change.Name)
		} else if change.Action == plan.Drifted {
			drifted = append(drifted, change.Name)
		}
	}
	found := finding{status: cluster.True, repairable: len(differences) > 0}
	found.identity = blob.Digest([]byte(strings.Join(differences, "\n") + "\n" + strings.Join(drifted, "\n")))
	if len(drifted) > 0 {
		found.lasting = "changed outside CloudFormation, which no run undoes: " + progress.Names(drifted)
	}
	switch obstacles := append(p.Unseen(), p.Problems...); {
	case found.repairable:
		found.reason, found.message = "Differences", strings.TrimSuffix("a run would change "+progress.Names(differences)+"; "+found.lasting, "; ")
	case len(drifted) > 0:
		found.reason, found.message = "StackDrift", found.lasting
	case len(obstacles) > 0:
		found.status, found.reason, found.message = cluster.Unknown, "CheckFailed", progress.Names(obstacles)
	default:
		found.status, found.reason, found.identity = cluster.False, "NoDifferences", ""
	}
	found.message = fault.Shorten(fault.Printable(found.message), longestMessage)
	return found
}

// Report sets the Drifted condition from a plan for the revision, tells people of new differences, and starts a repair if the cluster asks for that.
// It does nothing if the cluster has not been idle at that revision all along: the differences are then intended.
func Report(ctx context.Context, env *deployment.Env, run string, revision state.Revision, p *plan.Plan) error {
	found := read(p)
	if found.status != cluster.False {
		if _, err := p.Publish(ctx, env.Store, env.Blobs, run, plan.ForDrift); err != nil {
			return err
		}
	}
	var news, repair bool
	_, err := state.Items.Update(ctx, env.Store, p.Cluster, func(known *state.Cluster) error {
		news, repair = false, false
		situation, err := target.Around(ctx, env.Store, p.Cluster, *known)
		if err != nil || known.Applied == nil || known.Applied.Revision != revision || known.Unfinished || known.Lock != nil {
			return err
		}
		now := time.Now()
		known.SetDrifted(found.status, found.reason, found.message, now)
		if found.status == cluster.Unknown {
			return nil
		}
		news = found.status == cluster.True && found.identity != known.Review.Drift.Found
		known.Review.Drift.Found, known.Review.Drift.Lasting = found.identity, found.lasting
		aim, held := situation.Pick(env.Filter)
		if repair = found.repairable && known.Review.Settings.RepairDrift && held == nil && aim.Revision == revision; repair {
			known.Ask(workflow.Options{}, revision, now)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if news {
		notify.Drift(ctx, env, p.Cluster, p.Alias, run, found.reason, found.message)
	}
	if !repair || env.Workflows == nil {
		return nil
	}
	return dispatch.Cluster(ctx, env, p.Cluster)
}
