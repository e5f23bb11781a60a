package channel

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Limits on a channel's add-ons, so that a function can hold them in memory.
const (
	// MaxAddonFileSize is for one file, such as a chart's archive.
	MaxAddonFileSize = 64 << 20
	// MaxAddonsSize is for the add-ons' files and the copies of remote charts and bases, together.
	MaxAddonsSize = 128 << 20
	// MaxContents is for the entries of cluster/addons/ and those copies, together.
	MaxContents = 500
)

const addonsFolder = "addons/"

// isAddonFile reports whether a path under cluster/ is in the add-ons' folder, and is no template.
func isAddonFile(name string) bool {
	inside, ok := strings.CutPrefix(name, addonsFolder)
	_, file, _ := strings.Cut(inside, "/")
	return ok && file != "addon.yaml" && file != "values.yaml"
}

// NewSource makes a source of files, which are by their paths under cluster/.
func NewSource(name, version string, files map[string]string) (Source, error) {
	source := Source{Name: name, Version: version, Files: map[string]string{}}
	folders := map[string]map[string][]byte{}
	for file, text := range files {
		inside, ofAddon := strings.CutPrefix(file, addonsFolder)
		folder, _, _ := strings.Cut(inside, "/")
		if ofAddon && folders[folder] == nil {
			folders[folder] = map[string][]byte{}
		}
		if isAddonFile(file) {
			folders[folder][inside] = []byte(text)
		} else {
			source.Files[file] = text
		}
	}
	if len(folders) > 0 {
		source.Addons = map[string]*Content{}
	}
	for folder, files := range folders {
		var err error
		if source.Addons[folder], err = Pack(files); err != nil {
			return Source{}, err
		}
	}
	return source, (&Snapshot{Sources: []Source{source}}).CheckSize()
}

// Addons returns all files of a source's folder cluster/addons, the templates among them.
func (s *Snapshot) Addons(ctx context.Context, source int) (fs.FS, error) {
	tree := fstest.MapFS{}
	if source >= len(s.Sources) {
		return tree, nil
	}
	from := s.Sources[source]
	names := slices.Sorted(maps.Keys(from.Addons))
	folders := make([]fstest.MapFS, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for i, name := range names {
		group.Go(func() (err error) {
			if folders[i], err = from.Addons[name].load(ctx); err != nil {
				return fmt.Errorf("reading %s: %w", path.Join(rootFolder, addonsFolder, name), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, folder := range folders {
		maps.Copy(tree, folder)
	}
	for name, text := range from.Files {
		if inside, ok := strings.CutPrefix(name, addonsFolder); ok {
			tree[inside] = &fstest.MapFile{Data: []byte(text), Mode: 0o444}
		}
	}
	return tree, nil
}

// CheckSize refuses a snapshot whose add-ons pass the limits.
func (s *Snapshot) CheckSize() error {
	contents := s.contents()
	if len(contents) > MaxContents {
		return fault.Invalid(badChannel, "there are more than %d add-ons, remote charts and remote bases", MaxContents)
	}
	var total, most int64
	var largest string
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		content := contents[name]
		if !content.wellFormed() {
			return fault.Invalid(badChannel, "the entry for %.200q is not well-formed", name)
		}
		if total += min(content.Size, MaxAddonsSize+1); content.Size > most {
			largest, most = name, content.Size
		}
	}
	if total > MaxAddonsSize {
		return fault.Invalid(badChannel, "the add-ons' files, remote charts and remote bases pass %d MiB in all; the largest is %s, with %d MiB", MaxAddonsSize>>20, largest, most>>20)
	}
	return nil
}

func (c *Content) wellFormed() bool {
	// The archive's headers may need a part of their own.
	return c != nil && c.Size >= 0 && int64(len(c.Parts)) <= c.Size/PartSize+2 && !slices.ContainsFunc(c.Parts, func(digest string) bool {
		_, err := blob.Path(PartKind, digest)
		return err != nil
	})
}
