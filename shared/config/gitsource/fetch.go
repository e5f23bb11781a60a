package gitsource

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

const (
	// MaxFetch bounds one download, so that two fit in a function's temporary storage.
	MaxFetch    = 900 << 20
	objectCache = 32 * cache.MiByte
)

// objects is one downloaded pack. It is kept on disk, so memory does not grow with the repository.
type objects struct {
	*filesystem.Storage
	dir         string
	onlyCommits bool
}

func (o *objects) remove() {
	_ = o.Close() // Both only clean up the temporary folder.
	_ = os.RemoveAll(o.dir)
}

var errNotOffered = errors.New("the server does not offer this commit by itself")

// fetchCommit gets one commit without its history. Only if the server will not give that does it get everything.
func (r *Repository) fetchCommit(ctx context.Context, commit plumbing.Hash) (*objects, error) {
	isTip := false
	fetched, err := r.fetch(ctx, func(refs *packp.AdvRefs, request *packp.UploadPackRequest) error {
		want := commit
		for name, hash := range refs.References {
			if cmp.Or(refs.Peeled[name], hash) == commit {
				want, isTip = hash, true
			}
		}
		isTip = isTip || refs.Head != nil && *refs.Head == commit
		if !isTip && !refs.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
			return errNotOffered
		}
		request.Wants = []plumbing.Hash{want}
		if !refs.Capabilities.Supports(capability.Shallow) {
			return nil
		}
		request.Depth = packp.DepthCommits(1)
		return request.Capabilities.Set(capability.Shallow)
	})
	if err == nil || isTip || ctx.Err() != nil {
		return fetched, err
	}
	return r.fetchHistory(ctx, false)
}

// fetchHistory gets all branches and tags, once. With onlyCommits it leaves out their files if the server can.
func (r *Repository) fetchHistory(ctx context.Context, onlyCommits bool) (*objects, error) {
	if r.history != nil && (onlyCommits || !r.history.onlyCommits) {
		return r.history, nil
	}
	fetched, err := r.fetch(ctx, func(refs *packp.AdvRefs, request *packp.UploadPackRequest) error {
		for name, hash := range refs.References {
			if ref := plumbing.ReferenceName(name); ref.IsBranch() || ref.IsTag() {
				request.Wants = append(request.Wants, hash)
			}
		}
		if onlyCommits = onlyCommits && refs.Capabilities.Supports(capability.Filter); !onlyCommits {
			return nil
		}
		request.Filter = packp.FilterTreeDepth(0)
		return request.Capabilities.Set(capability.Filter)
	})
	if err != nil && onlyCommits && ctx.Err() == nil {
		return r.fetchHistory(ctx, false) // A server may allow some filters and not this one.
	}
	if err != nil {
		return nil, err
	}
	if r.history != nil {
		r.history.remove()
	}
	r.history, fetched.onlyCommits = fetched, onlyCommits
	return fetched, nil
}

// fetch downloads what ask requests, given the refs as they are now.
func (r *Repository) fetch(ctx context.Context, ask func(*packp.AdvRefs, *packp.UploadPackRequest) error) (*objects, error) {
	session, refs, err := r.server.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	request := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	if refs.Capabilities.Supports(capability.NoProgress) {
		if err := request.Capabilities.Set(capability.NoProgress); err != nil {
			return nil, err
		}
	}
	if err := ask(refs, request); err != nil {
		return nil, err
	}
	response, err := session.UploadPack(ctx, request)
	if err != nil {
		return nil, r.server.explain(err)
	}
	defer response.Close()
	var pack io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) {
		pack = sideband.NewDemuxer(sideband.Sideband64k, response)
	} else if request.Capabilities.Supports(capability.Sideband) {
		pack = sideband.NewDemuxer(sideband.Sideband, response)
	}
	return r.keep(pack)
}

func (r *Repository) keep(pack io.Reader) (*objects, error) {
	dir, err := os.MkdirTemp(r.scratch, "objects-")
	if err != nil {
		return nil, err
	}
	kept := &objects{dir: dir, Storage: filesystem.NewStorageWithOptions(osfs.New(dir), cache.NewObjectLRU(objectCache), filesystem.Options{KeepDescriptors: true})}
	limited := &io.LimitedReader{R: pack, N: MaxFetch}
	if err = packfile.UpdateObjectStorage(kept.Storage, limited); err == nil {
		return kept, nil
	}
	kept.remove()
	if limited.N == 0 {
		return nil, fault.Invalid(badSource, "the download passes %d MiB: name a branch or tag, which needs no history, or move large files out of the repository", MaxFetch>>20)
	}
	return nil, r.server.explain(err)
}
