package main

import (
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/shared/fleet/api"
)

func main() { host.Serve(api.Handler) }
