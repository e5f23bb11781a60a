package main

import (
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/shared/fleet/registrysync"
)

func main() { host.Serve(registrysync.Handler) }
