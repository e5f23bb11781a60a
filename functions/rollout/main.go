package main

import (
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/shared/fleet/rollout/rolloutstep"
)

func main() { host.Serve(rolloutstep.Handler) }
