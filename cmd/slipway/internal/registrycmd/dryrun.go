package registrycmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/output"
	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/fleet/api/client"
)

// previewPush says whether a push would move the channel, and for which clusters. It only reads.
func previewPush(cmd *cobra.Command, deployment *client.Client, key string, snapshot *channel.Snapshot, format output.Format) error {
	packed, err := snapshot.Encode()
	if err != nil {
		return err
	}
	head, err := deployment.Channel(cmd.Context(), key)
	if errors.Is(err, registry.ErrNotFound) {
		head.Name = key
	} else if err != nil {
		return err
	}
	fleet, err := deployment.Overviews(cmd.Context())
	if err != nil {
		return err
	}
	answer := struct {
		Name     string   `json:"name"`
		Snapshot string   `json:"snapshot"`
		Changed  bool     `json:"changed"`
		Clusters []string `json:"clusters"`
	}{head.Name, blob.Digest(packed), blob.Digest(packed) != head.Snapshot, []string{}}
	for _, overview := range fleet.Items {
		if overview.Channel == head.Name {
			answer.Clusters = append(answer.Clusters, overview.Alias)
		}
	}
	if format.IsJSON() {
		return output.JSON(cmd.OutOrStdout(), answer)
	}
	text := fmt.Sprintf("Dry run: channel %s is already at snapshot %.12s.", answer.Name, answer.Snapshot)
	if answer.Changed {
		text = fmt.Sprintf("Dry run: channel %s would move to snapshot %.12s, for %s", answer.Name, answer.Snapshot, progress.Count(len(answer.Clusters), "cluster"))
		if len(answer.Clusters) > 0 {
			text += ": " + progress.Names(answer.Clusters) + ". `slipway plan` with the same flags shows what would change there"
		}
		text += "."
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), output.Line(text))
	return err
}
