package main

import (
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/shared/steps"
)

func main() { host.Serve(steps.Begin.Handler) }
