package main

import (
	"github.com/slipway-dev/slipway/functions/host"
	"github.com/slipway-dev/slipway/shared/engine/cleanup"
)

func main() { host.Serve(cleanup.Harness.Handler) }
