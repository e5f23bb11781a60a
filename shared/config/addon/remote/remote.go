// Package remote reads the remote charts and Kustomize bases that a snapshot holds copies of. It never calls a host: package fetch does.
package remote

import (
	"context"
	"io/fs"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/addon"
	"github.com/slipway-dev/slipway/shared/config/channel"
)

// Chart returns the archive of a chart that is in a repository.
func Chart(ctx context.Context, s *channel.Snapshot, c addon.Chart) ([]byte, error) {
	ref, err := ParseChart(c)
	if err != nil {
		return nil, err
	}
	files, archive, err := open(ctx, s, ref.String())
	if err != nil {
		return nil, err
	}
	return fs.ReadFile(files, archive)
}

// Base returns the files of a remote base, and the folder or file among them that ref names.
func Base(ctx context.Context, s *channel.Snapshot, ref string) (fs.FS, string, error) {
	if err := CheckBase(ref); err != nil {
		return nil, "", err
	}
	return open(ctx, s, ref)
}

func open(ctx context.Context, s *channel.Snapshot, ref string) (fs.FS, string, error) {
	copied, err := s.Find(ctx, ref)
	if err != nil {
		return nil, "", err
	} else if copied == nil {
		return nil, "", fault.Invalid("NotInSnapshot", "the channel's snapshot has no copy of %s, which no record named or its host did not give when the snapshot was made: "+
			"run `slipway channel push` again, or wait for the next sync from git, which fetches it by itself", ref)
	}
	files, err := copied.Content.Files(ctx)
	return files, copied.Path, err
}
