package main

import (
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/shared/engine/step"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps"
)

func main() { host.Serve(step.Handler(steps.ByFunction()[workflow.DeleteLeftovers]...)) }
