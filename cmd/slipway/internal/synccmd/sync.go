// Package synccmd is slipway sync, the manifest applier by itself.
package synccmd

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/cmd/slipway/internal/output"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/source"
)

type request struct {
	kubeconfig, context string
	name, dir           string
	prune, dryRun, wait bool
	options             applier.Options
	format              output.Format
}

// Commands returns sync.
func Commands() []*cobra.Command {
	var r request
	cmd := &cobra.Command{
		Use:   "sync --kubeconfig FILE --name SET --dir DIR",
		Short: "Apply a folder of manifests, and prune what has left it",
		Long: "Apply the YAML and JSON files under DIR on the server's side, repair hand edits, and with --prune delete\n" +
			"the objects that this set applied before and no longer has. See docs/manifests.md.",
		Example: "  slipway sync --kubeconfig prod.yaml --name platform --dir manifests --prune --dry-run",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return r.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&r.kubeconfig, "kubeconfig", "", "the cluster's kubeconfig; there is no default")
	flags.StringVar(&r.context, "context", "", "a context other than the kubeconfig's current one")
	flags.StringVar(&r.name, "name", "", "the set's name, the same on every run")
	flags.StringVar(&r.dir, "dir", "", "the folder of manifests")
	flags.BoolVar(&r.prune, "prune", false, "delete the objects that have left the set")
	flags.BoolVar(&r.options.AllowPruneAll, "allow-prune-all", false, "consent to an empty set, a large sweep, and deleting namespaces, CRDs and volumes")
	flags.BoolVar(&r.dryRun, "dry-run", false, "report what would happen, and write nothing")
	flags.BoolVar(&r.wait, "wait", true, "wait until the objects that changed are healthy, before pruning")
	flags.DurationVar(&r.options.RetryFor, "timeout", 2*time.Minute, "the limit on each wait: for unknown kinds, passing errors and health")
	flags.StringSliceVar(&r.options.Namespaces, "allowed-namespaces", nil, "the only namespaces to write to")
	flags.StringSliceVar(&r.options.Order, "order", nil, "folders of DIR to apply one after another; * stands for the rest")
	flags.StringVar(&r.options.InventoryNamespace, "inventory-namespace", "kube-system", "where the set's inventory is kept, the same on every run")
	r.format.AddTo(flags)
	return []*cobra.Command{cmd}
}

func (r *request) run(cmd *cobra.Command) error {
	if err := r.check(cmd); err != nil {
		return err
	}
	config, err := r.connect()
	if err != nil {
		return err
	}
	folder, err := source.ReadDirectory(r.dir)
	if err == nil {
		err = source.CheckOrder(r.options.Order, folder.Components)
	}
	if err != nil {
		return err
	}

	options, act := r.options, applier.Sync
	options.Alone = true
	options.Say = func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), output.Line(text)) }
	if r.prune {
		options.Prune = applier.PruneOn
	}
	if r.wait {
		options.HealthTimeout = max(options.RetryFor, time.Nanosecond)
	}
	if r.dryRun {
		act = applier.Plan
	}
	report, err := act(cmd.Context(), config, applier.Set{Name: r.name, Objects: folder.Objects, Deletions: folder.Deletions}, options)
	if err != nil && !report.Changed() {
		return err
	}
	for _, warning := range report.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
	}
	if err = cmp.Or(err, r.print(cmd.OutOrStdout(), report), report.Err()); err == nil && report.Consent != "" {
		return fault.Refused("NeedsConsent", "pruning needs consent, because %s; if that is meant, run again with --allow-prune-all", report.Consent)
	}
	return err
}

func (r *request) check(cmd *cobra.Command) error {
	switch {
	case r.kubeconfig == "" || r.name == "" || r.dir == "":
		return fault.Invalid("BadFlag", "--kubeconfig, --name and --dir are all needed; see `slipway sync --help`")
	case r.options.RetryFor < 0:
		return fault.Invalid("BadFlag", "--timeout cannot be negative")
	case cmd.Flags().Changed("allowed-namespaces") && len(r.options.Namespaces) == 0:
		return fault.Invalid("BadFlag", "--allowed-namespaces is empty: name a namespace, or leave the flag out to allow all")
	}
	return nil
}

// connect reads the one file, and never falls back to the environment or a pod's own credentials.
func (r *request) connect() (*rest.Config, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: r.kubeconfig}
	file, err := rules.Load()
	if err != nil {
		return nil, fault.Invalid("BadKubeconfig", "reading the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, r.context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fault.Invalid("BadKubeconfig", "%s leads to no cluster: set its current-context, or pass --context", r.kubeconfig)
	} else if err != nil {
		return nil, fault.Invalid("BadKubeconfig", "%s: %w", r.kubeconfig, err)
	}
	config.UserAgent = "slipway"
	return config, nil
}

func (r *request) print(to io.Writer, report *applier.Report) error {
	if r.format.IsJSON() {
		return output.JSON(to, struct {
			*applier.Report
			Counts map[applier.Outcome]int `json:"counts"`
		}{report, report.Counts()})
	}
	var rows [][]string
	for _, change := range report.Changes {
		rows = append(rows, []string{string(change.Outcome), change.String(), change.Source(), change.Detail})
	}
	for _, ailment := range report.Unhealthy {
		rows = append(rows, []string{"unhealthy", ailment.String(), "", ailment.Detail})
	}
	for _, ailment := range report.AlreadyUnhealthy {
		rows = append(rows, []string{"unhealthy", ailment.String(), "", "not by this change: " + ailment.Detail})
	}
	if err := output.Table(to, rows); err != nil {
		return err
	}
	summary := report.Summary()
	if report.DryRun {
		summary += " (dry run: nothing was written)"
	} else if !r.prune && len(report.Where(func(c applier.Change) bool { return c.Prunable })) > 0 {
		summary += " (add --prune to delete what left the set)"
	}
	_, err := fmt.Fprintf(to, "%s: %s\n", report.Set, summary)
	return err
}
