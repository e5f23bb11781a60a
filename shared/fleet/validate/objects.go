package validate

import (
	"cmp"
	"context"

	"github.com/slipway-dev/slipway/shared/cloud/controlplane"
	"github.com/slipway-dev/slipway/shared/config/apischema"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/config/source"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

// schemas serves all clusters of a command, which have most objects in common.
var schemas apischema.Checker

func versionOf(report *render.Report) controlplane.Version {
	version, _ := controlplane.Of(controlplane.Access{Cluster: report.Cluster}).Declared(report.Files, lifecycle.Policy{})
	return cmp.Or(version, controlplane.Parse(report.Cluster.ConfigItems[controlplane.VersionItem]))
}

func checkObjects(ctx context.Context, objects []source.Object, version controlplane.Version) (problems, warnings render.Problems, _ error) {
	found, err := schemas.Check(ctx, objects, apischema.Cluster{Minor: uint(version), MadeUp: render.IsMadeUp})
	for i, object := range objects {
		for _, finding := range found[i] {
			at := object.PositionOf(finding.Path)
			problem := render.Problem{File: at.File, Line: at.Line, Message: object.String() + ": " + finding.String()}
			if finding.Warning {
				warnings = append(warnings, problem)
			} else {
				problems = append(problems, problem)
			}
		}
	}
	return problems, warnings, err
}
