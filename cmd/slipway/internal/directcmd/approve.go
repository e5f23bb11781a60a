package directcmd

import (
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/output"
	"github.com/slipway-dev/slipway/cmd/slipway/internal/plancmd"
	"github.com/slipway-dev/slipway/shared/engine/plan"
)

// approver approves the plans whose digests were given. It shows any other and, unless digests were given, asks.
func approver(cmd *cobra.Command, digests []string) func(*plan.Plan) (bool, error) {
	var asking sync.Mutex
	return func(p *plan.Plan) (bool, error) {
		if slices.Contains(digests, p.Digest) {
			return true, nil
		}
		asking.Lock()
		defer asking.Unlock()
		if err := (&plancmd.Printer{Format: &output.Format{}}).Print(cmd.ErrOrStderr(), p); err != nil {
			return false, err
		}
		question := "Carry out this plan for " + output.Line(p.Alias) + "? Only yes approves it:"
		return len(digests) == 0 && cmd.Context().Err() == nil && output.Confirm(cmd, question), nil
	}
}
