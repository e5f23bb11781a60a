package options

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/shared/model/lifecycle"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// AddLifecycleFlags declares the overrides, which hold for decommissioning too.
func AddLifecycleFlags(flags *pflag.FlagSet, run *workflow.Options) {
	value := (*overrideList)(&run.LifecycleOverrides)
	flags.Var(value, "lifecycle-overrides", "name=Lifecycle,... for a phase, a task or task/instance: "+lifecycle.Join(lifecycle.Lifecycles(), ", "))
	flags.Var(value, "phase-overrides", "the same as --lifecycle-overrides")
}

type phaseList []string

func (l *phaseList) Type() string   { return "phases" }
func (l *phaseList) String() string { return strings.Join(*l, ",") }

// Set refuses an empty value: an unset variable in a script must not turn a partial run into a full one.
func (l *phaseList) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		*l = append(*l, strings.TrimSpace(name))
	}
	_, err := lifecycle.Select(*l)
	return err
}

type overrideList string

func (l *overrideList) Type() string   { return "overrides" }
func (l *overrideList) String() string { return string(*l) }

func (l *overrideList) Set(text string) error {
	overrides, err := lifecycle.ParseOverrides(string(*l) + "," + text)
	*l = overrideList(overrides.String())
	return err
}
