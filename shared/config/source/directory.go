package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

const (
	deletionsFile = "deletions.yaml"
	// maxFolderDepth also ends a loop of symbolic links.
	maxFolderDepth = 20
	// maxEntries counts folders too, as links can multiply them without a loop.
	maxEntries = 100_000
)

// Directory is the content of a folder of manifests.
type Directory struct {
	Objects   []Object
	Deletions Deletions
	// Components are the folders directly in it that hold manifest files.
	Components []string
}

// ReadDirectory reads the .yaml, .yml and .json files under dir, following links and skipping names that
// start with a dot. A deletions.yaml directly in dir is read as such.
func ReadDirectory(dir string) (Directory, error) {
	files, err := findFiles(dir, "", nil, new(int))
	if err != nil {
		return Directory{}, err
	}
	var found Directory
	parsed, problems := make([][]Object, len(files)), make([]error, len(files))
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, file := range files {
		component, _, nested := strings.Cut(file, string(filepath.Separator))
		if !nested {
			component = ""
		} else if !slices.Contains(found.Components, component) {
			found.Components = append(found.Components, component)
		}
		group.Go(func() error {
			path := filepath.Join(dir, file)
			text, err := yamlfile.Read(path)
			switch {
			case err != nil:
				problems[i] = err
			case file == deletionsFile:
				found.Deletions, problems[i] = ParseDeletions(path, text)
			default:
				parsed[i], problems[i] = Parse(component, path, text)
			}
			return nil
		})
	}
	_ = group.Wait()
	found.Objects, err = Unique(slices.Concat(parsed...))
	return found, errors.Join(append(problems, err)...)
}

func findFiles(root, folder string, files []string, entered *int) ([]string, error) {
	if strings.Count(folder, string(filepath.Separator)) >= maxFolderDepth {
		return nil, fmt.Errorf("%s is more than %d folders deep: look for a link that loops", filepath.Join(root, folder), maxFolderDepth)
	}
	entries, err := os.ReadDir(filepath.Join(root, folder))
	if err != nil {
		return nil, fmt.Errorf("reading manifests: %w", err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name, mode := filepath.Join(folder, entry.Name()), entry.Type()
		if mode&fs.ModeSymlink != 0 {
			// Skipping a broken link would make its objects look removed.
			target, err := os.Stat(filepath.Join(root, name))
			if err != nil {
				return nil, fmt.Errorf("following a link: %w", err)
			}
			mode = target.Mode()
		}
		switch {
		case mode.IsDir():
			*entered++
			if files, err = findFiles(root, name, files, entered); err != nil {
				return nil, err
			}
		case mode.IsRegular() && IsManifestName(name):
			files = append(files, name)
		}
		if len(files)+*entered > maxEntries {
			return nil, fmt.Errorf("%s holds more than %d manifest files and folders: name a narrower folder", root, maxEntries)
		}
	}
	return files, nil
}

// IsManifestName reports whether a file of this name is read from a folder of manifests.
func IsManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}
