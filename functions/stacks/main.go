package main

import (
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/steps/network"
	"github.com/slipway-dev/slipway/shared/steps/security"
	"github.com/slipway-dev/slipway/shared/steps/stacks"
)

func main() { host.Serve(step.Handler(network.Step, security.Step, stacks.Step)) }
