package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/output"
)

// The linker sets these for a release. Any other build has what Go recorded.
var releaseVersion, releaseCommit string

type build struct {
	Version   string `json:"version"`
	Commit    string `json:"commit"`
	GoVersion string `json:"go_version"`
	Platform  string `json:"platform"`
}

func thisBuild() build {
	info, _ := debug.ReadBuildInfo()
	return buildOf(cmp.Or(info, new(debug.BuildInfo)), releaseVersion, releaseCommit)
}

func buildOf(info *debug.BuildInfo, version, commit string) build {
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			commit = cmp.Or(commit, setting.Value)
		}
	}
	return build{
		Version: cmp.Or(version, info.Main.Version, "(devel)"), Commit: cmp.Or(commit, "unknown"),
		GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}

func versionCommand() *cobra.Command {
	var format output.Format
	command := &cobra.Command{
		Use:     "version",
		Short:   "Show which build of Slipway this is",
		Example: "  slipway version\n  slipway version -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			b := thisBuild()
			if format.IsJSON() {
				return output.JSON(cmd.OutOrStdout(), b)
			}
			return output.Table(cmd.OutOrStdout(), [][]string{{"Version:", b.Version}, {"Commit:", b.Commit}, {"Go version:", b.GoVersion}, {"Platform:", b.Platform}})
		},
	}
	format.AddTo(command.Flags())
	return command
}
