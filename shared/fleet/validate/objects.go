package validate

import (
	"context"
	"regexp"
	"slices"

	"github.com/slipway-dev/slipway/shared/cloud/controlplane"
	"github.com/slipway-dev/slipway/shared/config/apischema"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

// schemas serves all clusters of a command, which have most objects in common.
var schemas apischema.Checker

// madeUp matches the items that only a run can read, and render's stand-ins for what AWS would say.
var madeUp = regexp.MustCompile(`(^|[^:])aws:(kms|secretsmanager|ssm):|stand-in|0{12}`)

func checkObjects(ctx context.Context, report *render.Report) (problems, warnings render.Problems, _ error) {
	version, _ := controlplane.Of(controlplane.Access{Cluster: report.Cluster}).Declared(report.Files, lifecycle.Policy{})
	if version == 0 {
		version = controlplane.Parse(report.Cluster.ConfigItems[controlplane.VersionItem])
	}
	objects := slices.Concat(report.Objects, report.PoolObjects)
	found, err := schemas.Check(ctx, objects, apischema.Cluster{Minor: uint(version), MadeUp: madeUp.MatchString})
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
