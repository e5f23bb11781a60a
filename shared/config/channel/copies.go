package channel

import (
	"context"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
)

// Copy is a remote chart or Kustomize base, as it was when it was fetched.
type Copy struct {
	// Digest is what its host knows it by: "sha256:" and the digest of an OCI manifest or of a file, or a git commit.
	Digest string `json:"digest"`
	// Path is the file or folder of Content that the reference names.
	Path    string   `json:"path"`
	Content *Content `json:"content"`
}

// FirstCopies is the table's kind for the first copy of each reference, keyed by the digest of the reference.
var FirstCopies = store.Declare[Copy]("copy", 1)

// Finder looks up copies.
type Finder interface {
	// Find returns the first copy of a reference, or nil.
	Find(ctx context.Context, ref string) (*Copy, error)
}

// Find implements Finder.
func (s *Snapshot) Find(ctx context.Context, ref string) (*Copy, error) {
	if copied, ok := s.Copies[ref]; ok || s.Later == nil {
		return copied, nil
	}
	return s.Later.Find(ctx, ref)
}

// Copies remembers what each reference named when it was first fetched. All channels share it,
// so a version that was tried on one is the same on the next, whatever its host serves by then.
type Copies struct {
	Table store.Table
	Blobs blob.Store
}

// Find implements Finder.
func (c Copies) Find(ctx context.Context, ref string) (*Copy, error) {
	first, version, err := FirstCopies.Get(ctx, c.Table, blob.Digest([]byte(ref)))
	if err != nil || version == 0 {
		return nil, err
	} else if !first.Content.wellFormed() {
		return nil, fault.Invalid(badChannel, "the stored entry for the copy of %s is damaged: restore it", ref)
	}
	first.Content.In(c.Blobs)
	return &first, nil
}

// Keep stores a copy. It refuses one that is not what the reference named before.
func (c Copies) Keep(ctx context.Context, ref string, copied *Copy) error {
	if err := storeParts(ctx, c.Blobs, []*Content{copied.Content}, everyPart); err != nil {
		return fmt.Errorf("storing %s: %w", ref, err)
	}
	_, err := FirstCopies.Update(ctx, c.Table, blob.Digest([]byte(ref)), func(first *Copy) error {
		if first.Digest != "" && first.Digest != copied.Digest {
			return fault.Invalid(badChannel, "%s was %s when it was first stored, and is %s in this snapshot: push again to keep the first, or name the digest that you want", ref, first.Digest, copied.Digest)
		}
		stands, err := c.stands(ctx, first, copied)
		if err == nil && !stands {
			*first = *copied
		}
		return err
	})
	return err
}

// stands reports whether the first copy stays, as it does unless it is lost. That the next one has its digest is only the sender's word.
func (c Copies) stands(ctx context.Context, first, next *Copy) (bool, error) {
	if !first.Content.wellFormed() {
		return false, nil
	} else if first.Content.Size == next.Content.Size && slices.Equal(first.Content.Parts, next.Content.Parts) {
		return true, nil
	}
	first.Content.In(c.Blobs)
	_, err := first.Content.Files(ctx)
	if err != nil && fault.Classify(err).Kind == fault.KindInvalid {
		return false, nil
	}
	return true, err
}
