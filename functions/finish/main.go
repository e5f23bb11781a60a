package main

import (
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/shared/fleet/dispatch"
)

func main() { host.Serve(dispatch.FinishHandler) }
