package controlcmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/options"
	"github.com/slipway-dev/slipway/cmd/slipway/internal/output"
	"github.com/slipway-dev/slipway/cmd/slipway/internal/plancmd"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/fleet/api/client"
)

func approve() *cobra.Command {
	var registry options.Registry
	var format output.Format
	var body api.ApproveRequest
	var dryRun bool
	command := &cobra.Command{
		Use:     "approve C",
		Short:   "Approve the plan that a cluster is waiting with",
		Long:    "Shows the waiting plan, records you as its approver, and starts a run that may do no more than that plan.\nTo look first, use --dry-run, then pass the digest that it shows.",
		Example: "  slipway approve demo --dry-run\n  slipway approve demo --digest 3f9c0a1b2c3d4e5f60718293",
		Args:    cobra.ExactArgs(1),
		RunE: registry.WithDeployment(func(cmd *cobra.Command, deployment *client.Client, args []string) error {
			if body.Digest == "" || dryRun {
				pending, err := deployment.Plan(cmd.Context(), args[0], api.PendingPlan)
				if err == nil && !format.IsJSON() {
					err = (&plancmd.Printer{Format: &format}).Print(cmd.OutOrStdout(), pending)
				}
				if err != nil {
					return err
				}
				// What is approved is what was shown, even if another plan has taken its place by now.
				body.Digest = cmp.Or(body.Digest, pending.Digest)
			}
			call := client.Post(body, dryRun, client.ClusterPath(args[0], "approve")...)
			return send(cmd, deployment, call, format)
		}),
	}
	registry.AddTo(command.Flags())
	format.AddTo(command.Flags())
	command.Flags().StringVar(&body.Digest, "digest", "", "approve only the plan with this digest")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "show the plan, and approve nothing")
	return command
}
