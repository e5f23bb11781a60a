package step

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/engine/run"
	"github.com/slipway-dev/slipway/shared/model/cluster"
	"github.com/slipway-dev/slipway/shared/model/state"
)

// Journal is a step's way to Slipway's own state of the cluster.
type Journal struct {
	run       *run.Run
	saveNotes func(context.Context) error
}

// JournalOf is for work outside a step's stages, which has no notes.
func JournalOf(r *run.Run) Journal { return Journal{run: r} }

// Record changes what steps remember of the cluster. It may call change more than once.
func (j Journal) Record(ctx context.Context, change func(*state.Footprint)) error {
	return j.run.Update(ctx, func(known *state.Cluster) { change(&known.Footprint) })
}

// Say shows what the step is doing while it is still at it.
func (j Journal) Say(ctx context.Context, text string) { j.run.Say(ctx, text) }

// Interrupted is closed when the run is to end. An action that is watching should then return at its next safe point.
func (j Journal) Interrupted() <-chan struct{} { return j.run.Interrupted() }

// Watch repeats try for as long as things move, and stores the step's notes after each.
func (j Journal) Watch(ctx context.Context, try func(context.Context) (progress.Result, error)) (progress.Result, error) {
	return progress.Watch(ctx, j.Interrupted(), func(ctx context.Context) (progress.Result, error) {
		result, err := try(ctx)
		if result.Moving {
			j.Say(ctx, result.Reason)
		}
		return result, errors.Join(err, j.saveNotes(ctx))
	})
}

// MarkLaunch must precede the creation of the main stack. It makes the cluster new until a run finishes.
func (j Journal) MarkLaunch(ctx context.Context) error {
	return j.run.Update(ctx, func(known *state.Cluster) {
		known.Launch, known.Reached = &state.Launch{Revision: known.Lock.Revision}, ""
	})
}

// MarkForCleanUp must precede any temporary change, such as a surge or a cordon.
func (j Journal) MarkForCleanUp(ctx context.Context) error { return j.run.MarkForCleanUp(ctx) }

// SaveRoll stores how a roll stands, under a name for what it is for. Nil ends it.
func (j Journal) SaveRoll(ctx context.Context, name string, roll *state.Roll) error {
	return j.run.Update(ctx, func(known *state.Cluster) {
		rolls := map[string]state.Roll{}
		maps.Copy(rolls, known.Lock.Rolls)
		if delete(rolls, name); roll != nil {
			rolls[name] = *roll
		}
		known.Lock.Rolls = rolls
	})
}

// ReportParts sets conditions whose types begin with the prefix, and drops those of the parts that are gone.
func (j Journal) ReportParts(ctx context.Context, prefix string, parts []string, conditions []cluster.Condition) error {
	return j.run.Update(ctx, func(known *state.Cluster) {
		known.Status.Conditions = slices.DeleteFunc(known.Status.Conditions, func(c cluster.Condition) bool {
			part, isPart := strings.CutPrefix(c.Type, prefix)
			return isPart && !slices.Contains(parts, part)
		})
		for _, condition := range conditions {
			condition.ObservedGeneration = known.Lock.Revision.Generation
			known.Status.Conditions.Set(condition, time.Now())
		}
	})
}

// AimAtKubernetes notes the version that the inputs ask for, and whether the way there must be checked before the first write.
func (j Journal) AimAtKubernetes(ctx context.Context, version string, check bool) error {
	return j.run.Update(ctx, func(known *state.Cluster) { known.Lock.Kubernetes, known.Lock.CheckVersions = version, check })
}

// ReachKubernetes must precede the write that gives the control plane a version. From then on nothing rolls back by itself.
func (j Journal) ReachKubernetes(ctx context.Context, version string) error {
	if j.run.State().Kubernetes == version {
		return nil
	}
	return j.run.Update(ctx, func(known *state.Cluster) { known.ReachKubernetes(version) })
}

// EndRotation takes this run's rotation of secrets out of the request.
func (j Journal) EndRotation(ctx context.Context) error {
	if len(j.run.Options().RotateSecrets) == 0 {
		return nil
	}
	return j.run.Update(ctx, func(known *state.Cluster) {
		if known.Request.Serial == known.Lock.Revision.Request {
			known.Request.Options.RotateSecrets = nil
		}
	})
}

// Need makes the workflow take a later optional step after all.
func (j Journal) Need(name string) { j.run.Need(name, true) }

// Repin gives later steps the values that have been discovered since the run began. The channel was checked
// against stand-ins or the old values, so it is checked anew.
func (j Journal) Repin(ctx context.Context) error {
	r := j.run
	digest, err := r.Pin.Save(ctx, r.Env.Blobs)
	if err != nil || digest == r.Lock().Pin {
		return err
	}
	report, err := r.Renderer.Check(ctx)
	if err != nil {
		return err
	}
	if err := report.Err(); err != nil {
		return err
	}
	return r.Update(ctx, func(known *state.Cluster) { known.Lock.Pin = digest })
}

// DropForcedRoll takes a pool out of the request's --force-roll.
func (j Journal) DropForcedRoll(ctx context.Context, pool string) error {
	return j.run.Update(ctx, func(known *state.Cluster) {
		known.Request.Options.ForceRoll = slices.DeleteFunc(slices.Clone(known.Request.Options.ForceRoll), func(forced string) bool { return forced == pool })
	})
}
