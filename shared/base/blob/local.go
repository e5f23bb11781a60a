package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
)

var wellFormed = regexp.MustCompile(`^[a-z][a-z0-9-]*/[0-9a-f]{64}$`)

// Path is where a Store keeps content. Digests come from workflow input, so their form is checked.
func Path(kind, digest string) (string, error) {
	path := kind + "/" + digest
	if !wellFormed.MatchString(path) {
		return "", fmt.Errorf("%.100q is no kind and digest: %w", path, ErrNotFound)
	}
	return path, nil
}

// Verify returns content if it has the digest. Place says where it was read.
func Verify(place, digest string, content []byte) ([]byte, error) {
	if Digest(content) != digest {
		return nil, fault.Invalid("DamagedContent", "%s has been changed since it was stored: restore it, or delete it and publish again", place)
	}
	return content, nil
}

// Memory is a Store that lasts as long as the process. Its zero value is empty and ready.
type Memory struct{ contents sync.Map }

// Put implements Store.
func (m *Memory) Put(_ context.Context, kind string, content []byte) (string, error) {
	digest := Digest(content)
	path, err := Path(kind, digest)
	if err != nil {
		return "", err
	}
	m.contents.Store(path, string(content))
	return digest, nil
}

// Get implements Store.
func (m *Memory) Get(_ context.Context, kind, digest string) ([]byte, error) {
	stored, _ := m.contents.Load(kind + "/" + digest)
	content, ok := stored.(string)
	if !ok {
		return nil, ErrNotFound
	}
	return []byte(content), nil
}

// Folder is a Store in the named folder, which the first Put creates. Processes may share it.
type Folder string

// Put implements Store. It repairs a damaged file.
func (f Folder) Put(ctx context.Context, kind string, content []byte) (string, error) {
	digest := Digest(content)
	path, err := Path(kind, digest)
	if err != nil {
		return "", err
	}
	if _, err := f.Get(ctx, kind, digest); err == nil {
		return digest, nil
	}
	path = filepath.Join(string(f), path)
	return digest, store.ReplaceFile(path, content)
}

// Get implements Store.
func (f Folder) Get(_ context.Context, kind, digest string) ([]byte, error) {
	path, err := Path(kind, digest)
	if err != nil {
		return nil, err
	}
	path = filepath.Join(string(f), path)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	return Verify(path, digest, content)
}
