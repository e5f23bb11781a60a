package fetch

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/gitsource"
)

// gitBase is a folder in a git repository. Its digest is the commit.
type gitBase struct {
	fetcher *Fetcher
	ref     string
	// url is the repository as git takes it, which for user@host:path is not the same as address.
	url              string
	address          *url.URL
	folder, revision string
}

func (b gitBase) String() string { return b.ref }

func (b gitBase) pinned() bool { return plumbing.IsHash(b.revision) }

func (gitBase) pin(commit string) string { return "write ?ref=" + commit }

func (b gitBase) current(ctx context.Context, earlier string) (string, error) {
	repository, err := b.open(ctx)
	if err != nil {
		return "", err
	}
	defer repository.Close()
	if commit := repository.Fingerprint(b.revision, earlier); plumbing.IsHash(commit) {
		return commit, nil
	}
	return "", b.unknown()
}

func (b gitBase) unknown() error {
	return fault.Invalid(badRemote, "the repository has no branch, tag or commit %.100q: check ?ref=", b.revision)
}

func (b gitBase) download(ctx context.Context) (*channel.Copy, error) {
	b.fetcher.cloning.Lock()
	defer b.fetcher.cloning.Unlock()
	repository, err := b.open(ctx)
	if err != nil {
		return nil, err
	}
	defer repository.Close()
	copied := &channel.Copy{Path: b.folder}
	copied.Digest, err = repository.Visit(ctx, b.revision, func(tree fs.FS) error {
		files, err := filesOfBase(tree, b.folder)
		if err == nil {
			copied.Content, err = channel.Pack(files)
		}
		return err
	})
	if err != nil && fault.ReasonOf(err) == gitsource.UnknownRevision {
		err = b.unknown()
	}
	return copied, err
}

// open asks for a login over HTTPS only when the server does, as git would.
func (b gitBase) open(ctx context.Context) (*gitsource.Repository, error) {
	server := gitsource.Remote{URL: b.url, Transport: b.fetcher.transport(b.address)}
	name := strings.TrimPrefix(b.address.Path, "/")
	var refused error
	if b.address.Scheme != "ssh" {
		repository, err := gitsource.Open(ctx, name, server)
		if err == nil || fault.ReasonOf(err) != gitsource.Inaccessible {
			return repository, err
		}
		refused = err
	}
	var err error
	server.Credentials, server.KnownHosts, err = b.fetcher.logins().Git(ctx, b.address)
	if err != nil || refused != nil && server.Credentials == "" {
		return nil, errors.Join(refused, err)
	}
	return gitsource.Open(ctx, name, server)
}
