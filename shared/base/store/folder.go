package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/google/renameio/v2"
)

const (
	itemSuffix      = ".item"
	lockName        = ".lock"
	journalName     = ".journal"
	longestFileName = 160
)

// Folder is a Table in the named folder, which the first commit creates. Processes may share it.
// An item is a file: one line of header, then the body.
type Folder string

type header struct {
	Key     string `json:"key"`
	Version int64  `json:"version"`
	Format  int    `json:"format"`
}

// Get implements Table.
func (f Folder) Get(ctx context.Context, kind, key string) (item Item, err error) {
	err = f.locked(ctx, func() error {
		item, err = f.read(kind, fileName(key)+itemSuffix)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return Item{}, ErrNotFound
	}
	item.Key = key
	return item, err
}

// List implements Table.
func (f Folder) List(ctx context.Context, kind string) ([]Item, error) {
	var items []Item
	err := f.locked(ctx, func() error {
		entries, err := os.ReadDir(filepath.Join(string(f), fileName(kind)))
		for _, entry := range entries {
			if !strings.HasSuffix(entry.Name(), itemSuffix) || strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			item, err := f.read(kind, entry.Name())
			if err != nil {
				return err
			}
			items = append(items, item)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) && len(items) == 0 {
		return nil, nil
	}
	slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.Key, b.Key) })
	return items, err
}

// Commit implements Table.
func (f Folder) Commit(ctx context.Context, writes ...Write) error {
	if err := CheckLimits(writes); err != nil {
		return err
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return fmt.Errorf("making the state folder: %w", err)
	}
	return f.locked(ctx, func() error {
		for _, write := range writes {
			stored, err := f.read(write.Item.Kind, fileName(write.Item.Key)+itemSuffix)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			if stored.Version != write.Item.Version {
				return ErrConflict
			}
		}
		if len(writes) <= 1 {
			return f.apply(writes)
		}
		// Once the journal exists the commit has happened: whoever locks next completes it.
		journal, err := json.Marshal(writes)
		if err != nil {
			return err
		}
		if err := ReplaceFile(filepath.Join(string(f), journalName), journal); err != nil {
			return err
		}
		return f.replay()
	})
}

// locked runs work alone, and only on whole commits. The system frees the lock of a process that dies.
func (f Folder) locked(ctx context.Context, work func() error) error {
	lock := flock.New(filepath.Join(string(f), lockName))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return fmt.Errorf("locking the state folder %s: %w", f, err)
	}
	defer lock.Close()
	if err := f.replay(); err != nil {
		return fmt.Errorf("completing an interrupted write in %s: %w", f, err)
	}
	return work()
}

func (f Folder) replay() error {
	path := filepath.Join(string(f), journalName)
	journal, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var writes []Write
	if err := json.Unmarshal(journal, &writes); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	if err := f.apply(writes); err != nil {
		return err
	}
	return os.Remove(path)
}

func (f Folder) apply(writes []Write) error {
	for _, write := range writes {
		item := write.Item
		path := filepath.Join(string(f), fileName(item.Kind), fileName(item.Key)+itemSuffix)
		head, err := json.Marshal(header{Key: item.Key, Version: item.Version + 1, Format: item.Format})
		switch {
		case err != nil || write.Check:
		case write.Delete:
			err = os.RemoveAll(path) // A replay may find it gone.
		default:
			err = ReplaceFile(path, slices.Concat(head, []byte{'\n'}, item.Body))
		}
		if err != nil {
			return fmt.Errorf("writing %s %q: %w", item.Kind, item.Key, err)
		}
	}
	return nil
}

// ReplaceFile leaves the old content or the new if the process dies, never a part.
func ReplaceFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	// The library flushes only the file, and a power cut must not undo the rename.
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (f Folder) read(kind, name string) (Item, error) {
	content, err := os.ReadFile(filepath.Join(string(f), fileName(kind), name))
	if err != nil {
		return Item{}, err
	}
	line, body, _ := bytes.Cut(content, []byte{'\n'})
	var head header
	if json.Unmarshal(line, &head) == nil && head.Version > 0 {
		return Item{Kind: kind, Key: head.Key, Version: head.Version, Format: head.Format, Body: body}, nil
	}
	damaged := Item{Kind: kind, Key: strings.TrimSuffix(name, itemSuffix)}
	if key, err := url.PathUnescape(damaged.Key); err == nil {
		damaged.Key = key
	}
	return damaged, nil
}

// fileName is safe on every file system, including those that ignore case.
func fileName(key string) string {
	var name []byte
	for _, c := range []byte(key) {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '-' || c == '_' {
			name = append(name, c)
		} else {
			name = fmt.Appendf(name, "%%%02x", c)
		}
	}
	if len(name) > longestFileName {
		return fmt.Sprintf("%s~%x", name[:longestFileName], sha256.Sum256([]byte(key)))
	}
	return string(name)
}
