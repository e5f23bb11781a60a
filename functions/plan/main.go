package main

import (
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/shared/fleet/dryrun"
	"github.com/slipway-dev/slipway/shared/steps"
)

func main() { host.Serve(dryrun.Handler(steps.Planner)) }
