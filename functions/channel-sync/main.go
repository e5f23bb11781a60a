package main

import (
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/shared/fleet/channelsync"
)

func main() { host.Serve(channelsync.Handler) }
