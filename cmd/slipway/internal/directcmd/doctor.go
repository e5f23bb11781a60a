package directcmd

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/output"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/fleet/api/client"
	"github.com/slipway-dev/slipway/shared/fleet/dispatch"
	"github.com/slipway-dev/slipway/shared/fleet/dryrun"
	"github.com/slipway-dev/slipway/shared/model/diagnosis"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/shared/steps"
)

func doctorCommand() *cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:   "doctor C",
		Short: "Check all that a run needs, and say how to mend it",
		Long: "Checks the record, the role and its permissions, the keys, the channel, the account lock, the token, and the route to the API server. It changes nothing.\n" +
			"Given a deployment's URL, it runs where that deployment's steps run. Given a channel, it runs here, as provision would.",
		Example: "  slipway doctor demo\n  slipway doctor demo -f clusters.yaml --directory channel",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			examine := f.examineHere
			if f.selection.Cluster = args[0]; client.IsURL(f.registry.Location) && !f.channel.Given() {
				examine = f.examineThere
			}
			found, err := examine(cmd)
			if err == nil {
				err = printDiagnosis(cmd.OutOrStdout(), f.format, found)
			}
			if failures := found.Failures(); err == nil && len(failures) > 0 {
				return fault.Invalid("Unhealthy", "cluster %s failed these checks: %s", found.Alias, strings.Join(failures, ", "))
			}
			return err
		},
	}
	f.addReach(command.Flags())
	f.format.AddTo(command.Flags())
	return command
}

func (f *flags) examineHere(cmd *cobra.Command) (none diagnosis.Diagnosis, _ error) {
	ctx := cmd.Context()
	mode, jobs, err := f.prepare(cmd, workflow.Provision)
	if err != nil {
		return none, err
	}
	job := jobs[0]
	if job.Skipped() {
		job.Workflow = workflow.Decommission
	}
	env, err := job.ReadOnly(ctx, mode.Env, mode.Folder)
	if err != nil {
		return none, err
	}
	found, err := dryrun.Diagnose(ctx, steps.Planner, env, job.Record.ID, dispatch.RunName(job.Record.Alias, "doctor"))
	return found, errors.Join(err, ctx.Err())
}

func (f *flags) examineThere(cmd *cobra.Command) (found diagnosis.Diagnosis, _ error) {
	ctx := cmd.Context()
	deployment, err := f.registry.Deployment(ctx)
	if err != nil {
		return found, err
	}
	defer deployment.Close()
	return deployment.Diagnose(ctx, f.selection.Cluster)
}

var outcomeStyles = map[diagnosis.Outcome]lipgloss.Style{
	diagnosis.Passed: output.Good, diagnosis.Warned: output.Busy, diagnosis.Failed: output.Bad, diagnosis.Skipped: output.Faint,
}

func printDiagnosis(to io.Writer, format output.Format, found diagnosis.Diagnosis) error {
	if format.IsJSON() {
		return output.JSON(to, found)
	}
	var text strings.Builder
	for _, check := range found.Checks {
		outcome := outcomeStyles[check.Outcome].Render(fmt.Sprintf("%-7s", output.Line(string(check.Outcome))))
		fmt.Fprintf(&text, "%s  %-11s  %s\n", outcome, output.Line(check.Name), output.Line(check.Found))
		if check.Remedy != "" {
			fmt.Fprintf(&text, "%22s%s %s\n", "", output.Bold.Render("Remedy:"), output.Line(check.Remedy))
		}
	}
	_, err := lipgloss.Fprint(to, text.String())
	return err
}
