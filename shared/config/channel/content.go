package channel

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"testing/fstest"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
)

const (
	// PartKind is where the parts of contents are kept in the blob store.
	PartKind = "parts"
	// PartSize is the most that one blob of a Content holds. It fits in a request to a Lambda, and in its reply.
	PartSize = 4 << 20
	// transfers is how many blobs travel at once.
	transfers = 8
)

// Content is a set of files that a snapshot names but does not hold. It is stored as a tar.gz, cut
// into blobs beside the snapshots, and is fetched when it is first read. Snapshots share equal content.
type Content struct {
	// Size is that of the files, in bytes.
	Size int64 `json:"size"`
	// Parts are the digests of the blobs.
	Parts []string `json:"parts,omitempty"`

	// blobs has the parts.
	blobs blob.Store
	mu    sync.Mutex
	files fstest.MapFS
}

// Pack makes the Content of files, which are by their paths. Equal files give equal parts.
func Pack(files map[string][]byte) (*Content, error) {
	c := &Content{blobs: &blob.Memory{}}
	if len(files) == 0 {
		return c, nil
	}
	var packed bytes.Buffer
	compressed, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := addFile(archive, name, files[name]); err != nil {
			return nil, err
		}
		c.Size += int64(len(files[name]))
	}
	if err := errors.Join(archive.Close(), compressed.Close()); err != nil {
		return nil, err
	}
	for part := range slices.Chunk(packed.Bytes(), PartSize) {
		digest, err := c.blobs.Put(context.Background(), PartKind, part)
		if err != nil {
			return nil, err
		}
		c.Parts = append(c.Parts, digest)
	}
	return c, nil
}

// In says where the parts of a decoded Content are.
func (c *Content) In(blobs blob.Store) { c.blobs = blobs }

// Files fetches and verifies the content, once.
func (c *Content) Files(ctx context.Context) (fs.FS, error) { return c.load(ctx) }

func (c *Content) load(ctx context.Context) (fstest.MapFS, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files != nil || len(c.Parts) == 0 {
		return c.files, nil
	}
	parts := make([]io.Reader, len(c.Parts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for i, digest := range c.Parts {
		group.Go(func() error {
			part, err := c.part(ctx, digest)
			parts[i] = bytes.NewReader(part)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	files, err := unpackFiles(io.MultiReader(parts...), c.Size)
	if err != nil {
		return nil, fault.Invalid(badChannel, "unpacking part %.12s of the channel's snapshot: %w", c.Parts[0], err)
	}
	c.files = files
	return files, nil
}

func (c *Content) part(ctx context.Context, digest string) (part []byte, err error) {
	if err = blob.ErrNotFound; c.blobs != nil {
		part, err = c.blobs.Get(ctx, PartKind, digest)
	}
	if errors.Is(err, blob.ErrNotFound) {
		return nil, fault.Invalid(badChannel, "part %.12s of the channel's snapshot is %w: restore it, or push the channel again", digest, err)
	} else if err != nil {
		return nil, fmt.Errorf("fetching part %.12s of the channel's snapshot: %w", digest, err)
	}
	return part, nil
}

func unpackFiles(packed io.Reader, size int64) (fstest.MapFS, error) {
	compressed, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	archive, files := tar.NewReader(compressed), fstest.MapFS{}
	for count := 1; ; count++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		if size -= header.Size; size < 0 || count > MaxFiles || !fs.ValidPath(header.Name) {
			return nil, fmt.Errorf("%.100q is not a file that the snapshot has room for", header.Name)
		}
		data := make([]byte, header.Size)
		if _, err := io.ReadFull(archive, data); err != nil {
			return nil, err
		}
		files[header.Name] = &fstest.MapFile{Data: data, Mode: 0o444}
	}
}

// contents lists all that the snapshot names, by where it comes from.
func (s *Snapshot) contents() map[string]*Content {
	all := map[string]*Content{}
	for i, source := range s.Sources {
		for name, content := range source.Addons {
			all[fmt.Sprintf("cluster/addons/%s of source %d", name, i+1)] = content
		}
	}
	for ref, copied := range s.Copies {
		all[ref] = copied.Content
	}
	return all
}

// eachPart visits every part once, several at a time.
func eachPart(ctx context.Context, contents []*Content, visit func(ctx context.Context, of *Content, digest string) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	seen := map[string]bool{}
	for _, content := range contents {
		for _, digest := range content.Parts {
			if !seen[digest] {
				seen[digest] = true
				group.Go(func() error { return visit(ctx, content, digest) })
			}
		}
	}
	return group.Wait()
}

func storeParts(ctx context.Context, blobs blob.Store, contents []*Content, wanted func(digest string) bool) error {
	return eachPart(ctx, contents, func(ctx context.Context, of *Content, digest string) error {
		if of.blobs == blobs || !wanted(digest) {
			return nil
		}
		part, err := of.part(ctx, digest)
		if err == nil {
			_, err = blobs.Put(ctx, PartKind, part)
		}
		return err
	})
}

func everyPart(string) bool { return true }

// Send stores those of the snapshot's parts that Missing has named.
func (s *Snapshot) Send(ctx context.Context, to blob.Store, digests []string) error {
	return storeParts(ctx, to, slices.Collect(maps.Values(s.contents())), func(digest string) bool { return slices.Contains(digests, digest) })
}

// Missing lists the parts that the snapshot names and its store lacks.
func (s *Snapshot) Missing(ctx context.Context) (missing []string, err error) {
	var mu sync.Mutex
	err = eachPart(ctx, slices.Collect(maps.Values(s.contents())), func(ctx context.Context, of *Content, digest string) error {
		if _, err := of.part(ctx, digest); !errors.Is(err, blob.ErrNotFound) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		missing = append(missing, digest)
		return nil
	})
	slices.Sort(missing)
	return missing, err
}
