// Package gitsource reads a channel's source from a git repository. It fetches
// single commits where it can, so the length of the history does not matter.
package gitsource

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/channel"
)

// The reasons of this package's errors.
const (
	// UnknownRevision is for a name that the repository does not have.
	UnknownRevision = "UnknownRevision"
	// Inaccessible is for a server that refuses the credentials, or is not trusted.
	Inaccessible = "SourceInaccessible"
	badSource    = "BadSource"
)

// Repository is a remote's refs at one moment. It is not safe for concurrent use.
type Repository struct {
	name   string
	server *server
	refs   *packp.AdvRefs
	// scratch holds what has been fetched.
	scratch string
	history *objects
	last    channel.Source
}

// Read fetches the source called name at a revision.
func Read(ctx context.Context, name string, remote Remote, revision string) (channel.Source, error) {
	repository, err := Open(ctx, name, remote)
	if err != nil {
		return channel.Source{}, err
	}
	defer repository.Close()
	return repository.Read(ctx, revision)
}

// Open lists a remote's refs, and fetches nothing.
func Open(ctx context.Context, name string, remote Remote) (_ *Repository, err error) {
	r := &Repository{name: name}
	if r.scratch, err = os.MkdirTemp(remote.Workdir, "slipway-git-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.Close()
			err = fmt.Errorf("source %s: %w", name, err)
		}
	}()
	if r.server, err = newServer(remote, r.scratch); err != nil {
		return nil, err
	}
	session, refs, err := r.server.connect(ctx)
	if err != nil {
		return nil, err
	}
	_ = session.Close() // The refs have arrived.
	r.refs = refs
	return r, nil
}

// Close removes what was fetched.
func (r *Repository) Close() {
	if r.history != nil {
		r.history.remove()
	}
	if r.server != nil {
		r.server.close()
	}
	_ = os.RemoveAll(r.scratch) // It is in the temporary folder.
}

// Read fetches the source at a branch, tag, other ref or SHA, which ~N or ^N may follow.
// Its Version is the commit's full SHA.
func (r *Repository) Read(ctx context.Context, revision string) (channel.Source, error) {
	if revision == "" {
		return channel.Source{}, fault.Invalid(UnknownRevision, "source %s is in git, so the record needs a channel: name a branch, tag or commit", r.name)
	}
	commit, err := r.resolve(ctx, revision)
	if err == nil && r.last.Version != commit.String() {
		err = r.visit(ctx, commit, func(files fs.FS) (err error) {
			r.last, err = channel.Read(r.name, commit.String(), files)
			return err
		})
	}
	if err != nil {
		return channel.Source{}, fmt.Errorf("source %s at %q: %w", r.name, revision, err)
	}
	return r.last, nil
}

// Visit fetches a revision, and shows all its files to look. It returns the commit's full SHA.
func (r *Repository) Visit(ctx context.Context, revision string, look func(fs.FS) error) (string, error) {
	commit, err := r.resolve(ctx, revision)
	if err != nil {
		return "", err
	}
	return commit.String(), r.visit(ctx, commit, look)
}

func (r *Repository) visit(ctx context.Context, hash plumbing.Hash, look func(fs.FS) error) error {
	var fetched *objects
	if r.history != nil && !r.history.onlyCommits && r.history.HasEncodedObject(hash) == nil {
		fetched = r.history
	} else {
		var err error
		if fetched, err = r.fetchCommit(ctx, hash); err != nil {
			return err
		}
		if fetched != r.history {
			defer fetched.remove()
		}
	}
	commit, err := object.GetCommit(fetched, hash)
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return fault.Invalid(UnknownRevision, "no branch or tag holds a commit %s: push it, or name another", hash)
	} else if err != nil {
		return err
	}
	return look(newTree(fetched, commit.TreeHash))
}
