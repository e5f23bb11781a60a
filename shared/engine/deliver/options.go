package deliver

import (
	"context"
	"fmt"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/settings"
)

// PruneMode reads the value of slipway_prune.
func PruneMode(setting string) applier.PruneMode {
	return map[string]applier.PruneMode{"on": applier.PruneOn, "dry-run": applier.PruneDryRun, "off": applier.PruneOff}[setting]
}

// OptionsFor turns a cluster's settings into the applier's options.
func OptionsFor(s settings.Manifests) applier.Options {
	return applier.Options{
		Prune: PruneMode(s.Prune), Namespaces: s.AllowedNamespaces, Order: s.ComponentOrder,
		RetryFor: s.ApplyTimeout, HealthTimeout: s.HealthTimeout,
	}
}

// OptionsOfRun adds the run's revision, and the consent that it has.
func OptionsOfRun(ctx context.Context, in *step.Inputs) (applier.Options, error) {
	consents, err := in.Consents(ctx)
	options := OptionsFor(in.Settings.Manifests)
	options.AllowPruneAll, options.Revision = in.Options.AllowPruneAll, fmt.Sprint(in.Revision().Generation, in.Revision().Snapshot)
	options.Consents = func(id applier.ID) bool { return consents(id.Group, id.Kind, in.Mask(id.Path())) }
	return options, err
}
