package controlcmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/output"
	"github.com/slipway-dev/slipway/cmd/slipway/internal/plancmd"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/fleet/api/client"
	"github.com/slipway-dev/slipway/shared/fleet/freeze"
)

// thaw is `resume --all` on a frozen deployment.
func thaw(cmd *cobra.Command, deployment *client.Client, report freeze.Report, printer *plancmd.Printer, dryRun bool) error {
	digest, _ := cmd.Flags().GetString("digest")
	if digest == "" {
		var err error
		if digest, err = showFrozenPlans(cmd, deployment, report, printer); err != nil {
			return err
		}
		next := "to go on with these plans, type `slipway resume --all --digest " + output.Line(digest) + "`"
		if dryRun {
			_, err := fmt.Fprintln(cmd.ErrOrStderr(), "\nThe deployment is frozen: "+next)
			return err
		}
		if !output.Confirm(cmd, "End the freeze? Only yes does:") {
			return errors.New("the deployment stays frozen: " + next)
		}
	}
	return send(cmd, deployment, client.Post(api.ResumeRequest{Digest: digest}, dryRun, "fleet", "resume"), *printer.Format)
}

func showFrozenPlans(cmd *cobra.Command, deployment *client.Client, report freeze.Report, printer *plancmd.Printer) (digest string, _ error) {
	if missing := report.Unplanned(); len(missing) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "Planning %s.\n", progress.Count(len(missing), "cluster"))
	}
	plans, digest, err := deployment.FrozenPlans(cmd.Context(), report)
	if err != nil {
		return "", err
	}
	if len(plans) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "No cluster would get a run.")
	}
	return digest, printer.Print(cmd.OutOrStdout(), plans...)
}
