package addons

import (
	"context"
	"maps"
	"slices"

	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/engine/step"
)

// This file tells a new installation from one that goes on.

// releaseOf is empty for an add-on that is no chart, or is disabled.
func releaseOf(a render.Addon) string {
	if a.Chart == nil || !a.Enabled {
		return ""
	}
	return a.Namespace + "/" + a.Release
}

// heirOf names the add-on that now has the release of another's record, as after its folder was renamed.
func heirOf(name string, r record, declared []render.Addon) (heir string) {
	for _, a := range declared {
		switch {
		case r.Release == "" || releaseOf(a) != r.Release:
		case a.Name == name:
			return ""
		default:
			heir = a.Name
		}
	}
	return heir
}

// resume leaves in the record what still holds of the installation. Without an Operation, a new revision begins.
func (i *installation) resume(ctx context.Context, api kubernetes.Interface) error {
	r, release := &i.record, releaseOf(i.addon)
	continues := release == "" || release == r.Release
	if api != nil && release != "" && (!continues || r.Operation == removed) {
		if former, found, err := i.formerRecord(ctx, api); err != nil {
			return err
		} else if found && (!continues || former.Operation != removed) {
			former.Hooked = r.Hooked
			*r, continues = former, true
		}
	}
	leaving := r.Operation == remove || r.Operation == removed
	switch gone := leaving && !slices.Contains(r.Due, remove.before()) || i.lacksNamespace && r.Applied; {
	case gone || !continues:
		*r = record{Revision: r.Revision, Generated: r.Generated, Spent: r.Spent, Hooked: r.Hooked, Adopted: r.Adopted && !gone}
	case leaving:
		// Its removal has deleted nothing yet.
		r.Operation, r.Due, r.Failed = "", nil, ""
	}
	r.Release = release
	return nil
}

// formerRecord is that of the add-on's release under another name. One that is still installed comes first.
func (i *installation) formerRecord(ctx context.Context, api kubernetes.Interface) (former record, found bool, _ error) {
	secrets, err := listRecords(ctx, api)
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		// A damaged record is reported where removals are planned.
		if other, _, err := decodeRecord(secrets[name]); err == nil && heirOf(name, other, i.declared) == i.name && (!found || former.Operation == removed) {
			former, found = other, true
		}
	}
	return former, found, err
}

// noteAdoption looks, before the first write, whether the cluster has the add-on's objects already.
func (i *installation) noteAdoption(ctx context.Context, _ step.Writers) (progress.Result, error) {
	if i.stored.resourceVersion != "" || i.record.Applied || i.record.Adopted {
		return step.Done, nil
	}
	// These are often shared, and their deletion needs consent anyway.
	set := i.set()
	set.Objects = slices.DeleteFunc(set.Objects, func(o source.Object) bool { return applier.IDOf(o).IsPrecious() })
	report, err := i.dryRun(ctx, set)
	i.record.Adopted = err == nil && len(report.With(applier.Updated)) > 0
	return step.Done, err
}
