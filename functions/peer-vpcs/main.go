package main

import (
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/steps/peering"
)

func main() { host.Serve(step.Handler(peering.Step)) }
