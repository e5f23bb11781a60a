package rendercmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/output"
	"github.com/slipway-dev/slipway/shared/cloud/account"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/fleet/validate"
)

func factsCommand() *cobra.Command {
	var in inputs
	command := &cobra.Command{
		Use:   "facts CLUSTER",
		Short: "Print what a run would look up in AWS, for --facts",
		Long: "Reads the cluster's network, certificate and stack outputs, and the images and instance types that its channel asks for.\n" +
			"It changes nothing in AWS.",
		Example: "  slipway facts shop -f clusters.yaml --directory channel > facts.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			in.warnings = cmd.ErrOrStderr()
			found, report, err := in.gather(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if in.format.IsJSON() {
				err = output.JSON(cmd.OutOrStdout(), found)
			} else if text, marshalErr := yaml.Marshal(found); marshalErr != nil {
				err = marshalErr
			} else {
				_, err = cmd.OutOrStdout().Write(text)
			}
			if err == nil && report.Err() != nil {
				return fmt.Errorf("the output may lack images or instance types, because the channel has problems:\n%w", report.Err())
			}
			return err
		},
	}
	in.addTo(command.Flags())
	return command
}

func (in *inputs) gather(ctx context.Context, name string) (*render.Discovered, *render.Report, error) {
	all, _, err := in.list(ctx)
	if err != nil {
		return nil, nil, err
	}
	record, err := registry.Find(all, name)
	if err != nil {
		return nil, nil, err
	}
	if err := registry.Check(record); err != nil {
		return nil, nil, err
	}
	input, err := in.forCluster(ctx, record, all)
	if err != nil {
		return nil, nil, err
	}
	own, err := in.aws.Own(ctx, record.Region)
	if err != nil {
		return nil, nil, err
	}
	roots, err := secret.Roots(ctx, own, in.registry.CAFile, "")
	if err != nil {
		return nil, nil, err
	}
	inAccount, err := account.Enter(ctx, own, record, in.aws.AssumedRole, "facts")
	if err != nil {
		return nil, nil, err
	}
	return validate.Discover(ctx, input, inAccount, roots)
}
