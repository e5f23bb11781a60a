package sandboxcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

const (
	stopTimeout = 30 * time.Second
	// exitTimeout is short, as an ended process stays listed until its parent collects it.
	exitTimeout = 2 * time.Second
)

func downCommand(dir *folder) *cobra.Command {
	return &cobra.Command{
		Use:     "down",
		Short:   "End the sandbox and every process that it started",
		Example: "  slipway sandbox down --dir my-sandbox",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			running, err := dir.running()
			if err != nil {
				return err
			}
			if running == nil {
				cmd.PrintErrf("No sandbox is running in %s.\n", *dir)
				return cleanUp(cmd.Context(), *dir)
			}
			if err := stop(cmd.Context(), *dir, running.PID); err != nil {
				return fmt.Errorf("ending the sandbox (process %d): %w", running.PID, err)
			}
			cmd.PrintErrf("The sandbox has ended. Its logs are in %s.\n", *dir)
			return cleanUp(cmd.Context(), *dir)
		},
	}
}

// cleanUp removes the data that a killed sandbox left.
func cleanUp(ctx context.Context, dir folder) error {
	if !dir.used() {
		return nil
	}
	release, err := dir.claim(ctx)
	if err == nil {
		release()
	}
	return err
}

func stop(ctx context.Context, dir folder, pid int) error {
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	released := func() bool { locked, err := dir.locked(); return !locked && err == nil }
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if err := process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return err
		}
		if await(ctx, stopTimeout, released) {
			await(ctx, exitTimeout, func() bool { return process.Signal(syscall.Signal(0)) != nil })
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return errors.New("it does not end")
}

func await(ctx context.Context, timeout time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for !holds() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollInterval):
		}
	}
	return true
}
