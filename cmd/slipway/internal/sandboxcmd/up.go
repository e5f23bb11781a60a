package sandboxcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/sandbox"
	"github.com/slipway-dev/slipway/sandbox/cloud"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/config/deployment"
	"github.com/slipway-dev/slipway/shared/config/render"
)

var accountNumber = regexp.MustCompile(`^\d{12}$`)

type up struct {
	dir       *folder
	detach    bool
	accounts  []string
	factsFile string
	config    deployment.Config

	discovered *render.Discovered
}

func upCommand(dir *folder) *cobra.Command {
	u := &up{dir: dir}
	cmd := &cobra.Command{
		Use:     "up",
		Short:   "Start an empty sandbox, with Slipway deployed in it",
		Example: "  slipway sandbox up --dir my-sandbox --detach",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return u.run(ctx, cmd.ErrOrStderr())
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&u.detach, "detach", false, "return when it is ready, and leave it running")
	flags.StringSliceVar(&u.accounts, "account", nil, "a further account `number` (repeatable)")
	flags.StringVar(&u.factsFile, "facts", "", "create the VPC, images, certificate and etcd key that this facts `file` describes")
	flags.BoolVar(&u.config.ManageEtcdStack, "manage-etcd-stack", false, "the deployment creates and updates the etcd stack")
	flags.BoolVar(&u.config.RemoveVolumes, "remove-volumes", false, "the deployment deletes a decommissioned cluster's volumes")
	flags.BoolVar(&u.config.ApplyOnly, "apply-only", false, "the deployment replaces no nodes")
	flags.StringVar(&u.config.AssumedRole, "assumed-role", sandbox.Role, "the role through which the deployment works")
	flags.StringVar(&u.config.Filter.Include, "include", "", "the deployment serves only accounts that match this `regexp`")
	flags.StringVar(&u.config.Filter.Exclude, "exclude", "", "the deployment leaves out accounts that match this `regexp`")
	return cmd
}

func (u *up) run(ctx context.Context, progress io.Writer) error {
	if err := u.check(); err != nil {
		return err
	}
	if err := u.dir.prepare(); err != nil {
		return err
	}
	if parent := reportToParent(); parent != nil {
		err := u.serve(ctx, parent, func() { _ = parent.Close() })
		if err != nil {
			_, _ = fmt.Fprintln(parent, err) // Closed, if the sandbox had become ready.
		}
		return err
	}
	announce := func(howToEnd string) {
		_, _ = fmt.Fprintf(progress, "The sandbox is ready.\n  Use it:  eval \"$(%s)\"\n  End it:  %s\n", u.dir.command("env"), howToEnd)
	}
	if !u.detach {
		return u.serve(ctx, progress, func() { announce("Ctrl-C") })
	}
	if err := detach(ctx, *u.dir, progress); err != nil {
		return err
	}
	announce(u.dir.command("down"))
	return nil
}

func (u *up) check() error {
	if *u.dir == "" {
		return fault.Invalid("BadFlag", "--dir is empty: name a folder")
	}
	for _, account := range u.accounts {
		if !accountNumber.MatchString(account) {
			return fault.Invalid("BadFlag", "--account %q is not an account number of 12 digits", account)
		}
	}
	if u.factsFile != "" {
		content, err := yamlfile.Read(u.factsFile)
		if err != nil {
			return err
		}
		if u.discovered, err = render.ParseDiscovered(u.factsFile, content); err != nil {
			return err
		}
	}
	return u.config.Filter.Check()
}

// serve runs the sandbox until the context ends.
func (u *up) serve(ctx context.Context, progress io.Writer, ready func()) (err error) {
	release, err := u.dir.claim(ctx)
	if err != nil {
		return err
	}
	defer release()
	box, err := sandbox.Start(ctx, sandbox.Options{Dir: string(*u.dir), Progress: progress, Accounts: u.accounts, Configure: u.configure})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Close()) }()
	if u.discovered != nil {
		if err := box.Seed(ctx, cloud.Account, u.discovered); err != nil {
			return err
		}
	}
	if err := u.dir.write(state{Env: box.Env(), Registry: box.RegistryURL, AdminToken: box.Clusters.AdminToken}); err != nil {
		return err
	}
	ready()
	<-ctx.Done()
	return nil
}

func (u *up) configure(config *deployment.Config) {
	config.ManageEtcdStack, config.RemoveVolumes, config.ApplyOnly = u.config.ManageEtcdStack, u.config.RemoveVolumes, u.config.ApplyOnly
	config.AssumedRole, config.Filter = u.config.AssumedRole, u.config.Filter
}
