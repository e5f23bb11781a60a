package controlcmd

import (
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/shared/fleet/api/client"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

func rotate() *cobra.Command {
	var names []string
	command := sending(&cobra.Command{
		Use:   "rotate C SECRET...",
		Short: "Give generated secrets new values, and roll them out",
		Long: "Starts a run that replaces the secrets once, and updates all that is rendered from them, nodes included.\n" +
			"Without a deployment, use `slipway provision --rotate-secret SECRET`.",
		Example: "  slipway rotate demo join_token",
	}, func(call *client.Call) { call.Path[2], call.Body = "run", workflow.Options{RotateSecrets: names} })
	command.Args = cobra.MinimumNArgs(2)
	command.PreRun = func(_ *cobra.Command, args []string) { names = args[1:] }
	return command
}
