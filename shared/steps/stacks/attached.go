package stacks

import (
	"context"
	"fmt"
	"time"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/controlplane"
	"github.com/slipway-dev/slipway/shared/cloud/eks"
	"github.com/slipway-dev/slipway/shared/engine/cleanup"
	"github.com/slipway-dev/slipway/shared/engine/plan"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

const upgradeLimit = 3 * time.Hour

// upgradeNotes may be lost: EKS shows that a cluster is being updated, and gives a repeated request the same update.
type upgradeNotes struct {
	Update  string         `json:"update,omitempty"`
	Waiting progress.Clock `json:"waiting,omitzero"`
}

// attachedUpgrade takes the place of the main stack in a cluster that another tool made.
type attachedUpgrade struct {
	in     *step.Inputs
	notes  *upgradeNotes
	plane  *eks.ControlPlane
	wanted controlplane.Version
}

func (u *attachedUpgrade) stage() step.Stage {
	return step.Stage{Section: step.Section{Name: "kubernetes", Title: "Kubernetes version"}, Tasks: step.For(lifecycle.ClusterStack), Plan: u.plan}
}

func (u *attachedUpgrade) plan(ctx context.Context) (_ []step.Action, err error) {
	in, lock := u.in, u.in.State().Lock
	if u.wanted = controlplane.Parse(lock.Kubernetes); u.wanted == 0 {
		return nil, nil
	}
	if u.plane, err = eks.Find(ctx, in.AWS, in.Cluster); err != nil {
		return nil, err
	}
	running := controlplane.Parse(u.plane.Version)
	switch {
	case u.notes.Update != "":
		return step.One(step.Action{Apply: u.await}, nil)
	case running == u.wanted && !u.plane.Updating:
		return step.One(step.Action{Unchanged: 1, Apply: func(ctx context.Context, w step.Writers) (progress.Result, error) {
			return step.Done, w.ReachKubernetes(ctx, running.String())
		}}, nil)
	case running == u.wanted:
		return step.One(step.Action{Unchanged: 1, Apply: u.awaitOther}, nil)
	}
	action := step.Action{
		Changes: []plan.Change{{Action: plan.Update, Kind: "EKS cluster", Name: u.plane.Name, Incidental: true, Reason: "EKS's API gives it Kubernetes " + u.wanted.String()}},
		Explain: func(context.Context, *step.Action) error {
			in.Ahead.MainStackChanges = true // Add-ons are then chosen for the coming version.
			return nil
		},
		Apply: u.awaitOther,
	}
	if !u.plane.Updating {
		action.Apply, action.Disrupts.What = u.start, fmt.Sprintf("the upgrade from Kubernetes %s to %s", running, u.wanted)
	}
	action.Refusal = refuseUpgrade(in, running, u.wanted, "the config item "+controlplane.VersionItem)
	return step.One(action, nil)
}

func (u *attachedUpgrade) start(ctx context.Context, w step.Writers) (progress.Result, error) {
	if err := cleanup.ShieldFromUpgrade(ctx, u.in, w); err != nil {
		return progress.Result{}, err
	}
	if err := w.ReachKubernetes(ctx, u.wanted.String()); err != nil {
		return progress.Result{}, err
	}
	token := blob.Digest([]byte(u.in.Run + " " + u.wanted.String()))
	id, err := u.plane.Upgrade(ctx, w.AWS, u.wanted.String(), token, !u.in.Settings.CheckUpgrades)
	switch {
	case eks.IsInUse(err), eks.HasAlready(err, u.wanted.String()):
		return u.awaitOther(ctx, w)
	case eks.IsRejected(err):
		return progress.Result{}, u.fail(ctx, w, err.Error())
	case err != nil:
		return progress.Result{}, err
	}
	u.notes.Update = id
	u.notes.Waiting.Restart()
	return progress.Moving("the control plane goes to Kubernetes %s before any node", u.wanted), nil
}

func (u *attachedUpgrade) await(ctx context.Context, w step.Writers) (progress.Result, error) {
	switch update, err := u.plane.UpdateOf(ctx, w.AWS, u.notes.Update); {
	case err != nil:
		return progress.Result{}, err
	case update.Failed:
		return progress.Result{}, u.fail(ctx, w, fmt.Sprintf("EKS has ended update %s of cluster %s without success: %v", u.notes.Update, u.plane.Name, update.Issues))
	case update.Running || controlplane.Parse(u.plane.Version) != u.wanted:
		return u.notes.Waiting.Limit(upgradeLimit, "TimedOut", progress.Wait("EKS is taking the control plane to Kubernetes %s", u.wanted))
	default:
		return progress.Done("the control plane runs Kubernetes %s", u.wanted), nil
	}
}

// awaitOther is for an update that an earlier run or another tool has started. EKS takes one at a time.
func (u *attachedUpgrade) awaitOther(context.Context, step.Writers) (progress.Result, error) {
	return u.notes.Waiting.Limit(upgradeLimit, "TimedOut", progress.Wait("EKS cluster %s is being updated, and is at Kubernetes %s", u.plane.Name, u.plane.Version))
}

// fail notes that the control plane has kept its version, so that rolling back is safe again.
func (u *attachedUpgrade) fail(ctx context.Context, w step.Writers, cause string) error {
	if err := w.ReachKubernetes(ctx, controlplane.Parse(u.plane.Version).String()); err != nil {
		return err
	}
	return fault.Failed("UpgradeFailed", "the control plane stays at Kubernetes %s: %s", u.plane.Version, cause)
}
