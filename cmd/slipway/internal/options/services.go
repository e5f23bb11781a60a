package options

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/shared/model/workflow"
)

func addServiceFlags(flags *pflag.FlagSet, asked *workflow.ServiceOptions) {
	flags.StringSliceVar(&asked.Names, "services", nil, "run these services, changed or not, in place of each pool's list")
	flags.StringSliceVar(&asked.Pools, "service-pools", nil, "run services only for these pools")
	flags.StringSliceVar(&asked.Nodes, "service-nodes", nil, "run services now, on these nodes only")
	flags.StringSliceVar(&asked.Tags, "tags", nil, "run services now, with these tags")
	flags.StringSliceVar(&asked.SkipTags, "skip-tags", nil, "run services now, without these tags")
	flags.Var((*variables)(&asked.Vars), "extra-var", "run services now, with this variable; not for secrets (repeatable)")
}

// variables takes a value as it is. pflag's own map would split it at commas.
type variables map[string]string

func (v *variables) Type() string   { return "NAME=VALUE" }
func (v *variables) String() string { return "" }

func (v *variables) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		return errors.New("write NAME=VALUE")
	}
	if *v == nil {
		*v = variables{}
	}
	(*v)[name] = value
	return nil
}
