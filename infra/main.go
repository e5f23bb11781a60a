// Command infra is the CDK app. The scripts behind `make synth` and `make deploy` run it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/aws/jsii-runtime-go"

	"github.com/slipway-dev/slipway/infra/app"
	"github.com/slipway-dev/slipway/infra/config"
	"github.com/slipway-dev/slipway/infra/preflight"
	"github.com/slipway-dev/slipway/shared/cloud/account"
)

var errUsage = errors.New(`usage:
  infra check CONFIG                 check the settings
  infra preflight CONFIG             check them against AWS; print the account, the region, and whether it is bootstrapped
  infra synth CONFIG FUNCTIONS OUT   write the cloud assembly`)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errUsage
	}
	settings, err := config.Load(args[1])
	switch {
	case err != nil, args[0] == "check":
		return err
	case args[0] == "preflight":
		return printTarget(ctx, settings)
	case args[0] == "synth" && len(args) == 4:
		defer jsii.Close()
		template, err := app.Synthesize(app.Options{Config: settings, Functions: args[2], Out: args[3]})
		if err == nil {
			fmt.Println("Wrote", template)
		}
		return err
	default:
		return errUsage
	}
}

func printTarget(ctx context.Context, settings config.Config) error {
	credentials, err := account.Own(ctx, account.DefaultRetries, account.DefaultRetryInterval)
	if err != nil {
		return err
	}
	target, err := preflight.Check(ctx, credentials, settings)
	if err == nil {
		fmt.Println(target.Account, target.Region, target.Bootstrapped)
	}
	return err
}
