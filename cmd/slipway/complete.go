package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/options"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

const completeWithin = 5 * time.Second

// completeClusters has the shell offer cluster names wherever a command that reads the registry takes one.
func completeClusters(command *cobra.Command) {
	for _, child := range command.Commands() {
		completeClusters(child)
	}
	if command.Flags().Lookup("registry") == nil {
		return
	}
	if command.Flags().Lookup("cluster") != nil {
		_ = command.RegisterFlagCompletionFunc("cluster", clusterNames) // The flag exists, and has no other.
	}
	if words := strings.Fields(command.Use); len(words) > 1 && slices.Contains([]string{"C", "[C]", "C|--all", "CLUSTER"}, words[1]) {
		command.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return clusterNames(cmd, args, typed)
		}
	}
}

func clusterNames(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	clusters, err := listClusters(cmd)
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	var names []string
	for _, c := range clusters {
		if strings.HasPrefix(c.Alias, typed) && cluster.IDPattern.MatchString(c.Alias) {
			names = append(names, c.Alias)
		}
	}
	slices.Sort(names)
	return names, cobra.ShellCompDirectiveNoFileComp
}

// listClusters reads the registry that the flags typed so far, or else the environment, name.
func listClusters(cmd *cobra.Command) ([]*cluster.Cluster, error) {
	var registry options.Registry
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	registry.AddTo(flags)
	// Set refuses the command's other flags, which do not matter here.
	cmd.Flags().Visit(func(flag *pflag.Flag) { _ = flags.Set(flag.Name, flag.Value.String()) })
	if err := options.FromEnvironment(flags); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completeWithin)
	defer cancel()
	lister, err := registry.Open(ctx)
	if err != nil {
		return nil, err
	}
	clusters, _, err := lister.Clusters(ctx)
	return clusters, err
}
