package channel

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Limits on a channel. A large production channel has some 300 files and 3 MiB.
const (
	MaxFileSize  = 8 << 20
	MaxTotalSize = 64 << 20
	MaxFiles     = 20_000
	MaxDepth     = 16
)

const (
	rootFolder = "cluster"
	badChannel = "BadChannel"
)

// ReadDirectory reads the source in dir, which holds the folder cluster/.
// Links are followed as long as they stay inside dir.
func ReadDirectory(name, dir string) (Source, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Source{}, fault.Invalid(badChannel, "opening the channel: %w", err)
	}
	defer root.Close()
	source, err := Read(name, DirectoryVersion, root.FS())
	if err != nil {
		return Source{}, fault.Invalid(badChannel, "channel %s: %w", dir, err)
	}
	return source, nil
}

// Read reads a source from a tree whose Stat and Open follow links.
func Read(name, version string, tree fs.FS) (Source, error) {
	if _, err := fs.Stat(tree, rootFolder); errors.Is(err, fs.ErrNotExist) {
		return Source{}, fault.Invalid(badChannel, "there is no folder cluster/: name the folder that holds it")
	}
	walk := walker{tree: tree, files: map[string]string{}, addons: budget{ofAddons: true}}
	if err := walk.folder(rootFolder, 1); err != nil {
		return Source{}, err
	}
	return NewSource(name, version, walk.files)
}

type walker struct {
	tree  fs.FS
	files map[string]string
	used  budget
	// addons counts the files of add-ons, which have limits of their own.
	addons budget
}

func (w *walker) folder(dir string, depth int) error {
	if depth > MaxDepth {
		return fault.Invalid(badChannel, "%s is more than %d folders deep: look for a link that leads in a circle", dir, MaxDepth)
	}
	entries, err := fs.ReadDir(w.tree, dir)
	if err != nil {
		return fault.Invalid(badChannel, "reading %s: %w", dir, err)
	}
	for _, entry := range entries {
		if isLitter(entry.Name()) {
			continue
		}
		if err := w.entry(path.Join(dir, entry.Name()), depth); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) entry(name string, depth int) error {
	info, err := fs.Stat(w.tree, name)
	used, ofAddon := &w.used, isAddonFile(strings.TrimPrefix(name, rootFolder+"/"))
	if ofAddon {
		used = &w.addons
	}
	switch {
	case err != nil && !ofAddon && !isYAML(name) && path.Ext(name) != "":
		return nil // A stray link to a document; one without a suffix may stand for a whole component.
	case err != nil:
		return fault.Invalid(badChannel, "%s cannot be read; a link must be relative and lead to a file inside the channel: %w", name, err)
	case info.IsDir():
		if err := used.add(name, 0); err != nil {
			return err
		}
		return w.folder(name, depth+1)
	case !ofAddon && !isYAML(name):
		return nil
	case !info.Mode().IsRegular():
		return fault.Invalid(badChannel, "%s is not a regular file", name)
	}
	if err := used.add(name, info.Size()); err != nil {
		return err
	}
	file, err := w.tree.Open(name)
	if err != nil {
		return fault.Invalid(badChannel, "reading %s: %w", name, err)
	}
	defer file.Close()
	var text strings.Builder
	text.Grow(int(info.Size()))
	if _, err := io.Copy(&text, io.LimitReader(file, info.Size())); err != nil {
		return fault.Invalid(badChannel, "reading %s: %w", name, err)
	}
	w.files[strings.TrimPrefix(name, rootFolder+"/")] = text.String()
	return nil
}

func isYAML(name string) bool { return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" }

// isLitter recognises what git, Emacs and macOS leave beside real files.
func isLitter(name string) bool {
	return name == ".git" || name == ".DS_Store" || strings.HasPrefix(name, ".#") || strings.HasPrefix(name, "._")
}

type budget struct {
	ofAddons bool
	entries  int
	bytes    int64
}

func (b *budget) add(name string, size int64) error {
	b.entries++
	b.bytes += size
	what, each, all := "YAML files", int64(MaxFileSize), int64(MaxTotalSize)
	if b.ofAddons {
		what, each, all = "add-on files", MaxAddonFileSize, MaxAddonsSize
	}
	switch {
	case size > each:
		return fault.Invalid(badChannel, "%s is larger than %d MiB: split it", name, each>>20)
	case b.bytes > all:
		return fault.Invalid(badChannel, "the %s pass %d MiB in all, at %s", what, all>>20, name)
	case b.entries > MaxFiles:
		return fault.Invalid(badChannel, "there are more than %d %s and folders, at %s", MaxFiles, what, name)
	}
	return nil
}
