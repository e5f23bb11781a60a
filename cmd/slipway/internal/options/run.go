package options

import (
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// AddRunFlags declares what may be asked of one provisioning run.
func AddRunFlags(flags *pflag.FlagSet, run *workflow.Options) {
	flags.Var((*phaseList)(&run.Phases), "phase", "sync only these phases: "+lifecycle.Join(lifecycle.Phases(), ", "))
	AddLifecycleFlags(flags, run)
	flags.BoolVar(&run.ApplyOnly, "apply-only", false, "leave outdated nodes in place")
	flags.BoolVar(&run.AllowPruneAll, "allow-prune-all", false, "consent to pruning that is large or destroys data")
	flags.StringSliceVar(&run.ForceRoll, "force-roll", nil, "replace up-to-date nodes too: in all pools, or as --force-roll=POOL in one")
	flags.Lookup("force-roll").NoOptDefVal = workflow.AllPools
	flags.StringSliceVar(&run.SkipNodes, "skip-node", nil, "leave this node in place (repeatable)")
	flags.StringSliceVar(&run.ForceDrain, "force-drain", nil, "delete this node's pods in spite of their disruption budgets (repeatable)")
	flags.StringSliceVar(&run.RotateSecrets, "rotate-secret", nil, "give this generated secret a new value (repeatable)")
	addServiceFlags(flags, &run.Services)
}
