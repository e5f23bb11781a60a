// Package sandboxcmd is slipway sandbox.
package sandboxcmd

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/sandbox"
	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Commands returns sandbox.
func Commands() []*cobra.Command {
	var dir folder
	cmd := &cobra.Command{
		Use:   "sandbox",
		Short: "Run a local AWS account with real Kubernetes control planes",
		Example: `  slipway sandbox up --detach
  eval "$(slipway sandbox env)"
  slipway sandbox down`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringVar((*string)(&dir), "dir", ".sandbox", "the sandbox's folder, for its logs and state")
	cmd.AddCommand(upCommand(&dir), envCommand(&dir), kubeconfigCommand(&dir), downCommand(&dir))
	return []*cobra.Command{cmd}
}

func envCommand(dir *folder) *cobra.Command {
	return &cobra.Command{
		Use:     "env",
		Short:   "Print the exports that point a shell at the sandbox",
		Example: "  eval \"$(slipway sandbox env --dir my-sandbox)\"",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			running, err := dir.ready()
			if err != nil {
				return err
			}
			var lines strings.Builder
			for _, variable := range running.Env {
				name, value, _ := strings.Cut(variable, "=")
				fmt.Fprintf(&lines, "export %s=%s\n", name, quote(value))
			}
			_, err = io.WriteString(cmd.OutOrStdout(), lines.String())
			return err
		},
	}
}

func kubeconfigCommand(dir *folder) *cobra.Command {
	return &cobra.Command{
		Use:     "kubeconfig CLUSTER",
		Short:   "Print a kubeconfig for one of the sandbox's clusters",
		Example: "  slipway sandbox kubeconfig demo --dir my-sandbox > demo.kubeconfig",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			running, err := dir.ready()
			if err != nil {
				return err
			}
			address := running.Registry + sandbox.KubeconfigPath + "?cluster=" + url.QueryEscape(args[0])
			request, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, address, nil)
			if err != nil {
				return err
			}
			request.Header.Set("Authorization", "Bearer "+running.AdminToken)
			response, err := (&http.Client{Timeout: time.Minute}).Do(request)
			if err != nil {
				return fmt.Errorf("asking the sandbox: %w", err)
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			if err != nil {
				return fmt.Errorf("asking the sandbox: %w", err)
			}
			if response.StatusCode != http.StatusOK {
				return fault.Invalid("NoCluster", "%s", strings.TrimSpace(string(body)))
			}
			_, err = cmd.OutOrStdout().Write(body)
			return err
		},
	}
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// quote makes one shell word of any text.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
