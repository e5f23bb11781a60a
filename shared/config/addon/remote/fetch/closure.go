package fetch

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/channel"
)

var (
	kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
	// pluginKeys name files that may in turn name any file under the kustomization's folder.
	pluginKeys = []string{"generators", "transformers", "validators"}
)

// filesOfBase returns the files of a repository that a base can read. The rest, such as a program's source, is often many times larger.
func filesOfBase(tree fs.FS, base string) (map[string][]byte, error) {
	if !fs.ValidPath(base) {
		return nil, fault.Invalid(badRemote, "the path leads out of the repository")
	}
	if _, err := fs.Stat(tree, base); err != nil {
		return nil, fault.Invalid(badRemote, "reading %s in the repository: %w", base, err)
	}
	c := closure{tree: tree, files: map[string][]byte{}, seen: map[string]bool{}}
	if err := c.add(base); err != nil {
		return nil, err
	}
	if len(c.files) == 0 {
		return nil, fault.Invalid(badRemote, "the repository's folder %s has no kustomization.yaml: name one that has, after //", base)
	}
	return c.files, nil
}

type closure struct {
	tree  fs.FS
	files map[string][]byte
	seen  map[string]bool
	size  int64
}

// add takes a file, or a folder's kustomization and what that names. What does not exist is for Kustomize to report.
func (c *closure) add(name string) error {
	if !fs.ValidPath(name) || c.seen[name] {
		return nil
	}
	info, err := fs.Stat(c.tree, name)
	if err != nil {
		return nil //nolint:nilerr // Most values of a kustomization are no paths.
	}
	c.seen[name] = true
	if c.size += info.Size(); c.size > channel.MaxAddonFileSize || len(c.seen) > channel.MaxFiles {
		return fault.Invalid(badRemote, "the base has more than %d MiB or %d files, at %s", channel.MaxAddonFileSize>>20, channel.MaxFiles, name)
	}
	if !info.IsDir() {
		c.files[name], err = fs.ReadFile(c.tree, name)
		return err
	}
	for _, file := range kustomizationNames {
		if err := c.addKustomization(name, path.Join(name, file)); err != nil {
			return err
		}
	}
	return nil
}

// addKustomization takes every value for a path, so that it need not know each field that can hold one.
func (c *closure) addKustomization(folder, file string) error {
	if err := c.add(file); err != nil {
		return err
	}
	var document yaml.Node
	if text := c.files[file]; len(text) <= maxParsed {
		_ = yaml.Unmarshal(text, &document) // Kustomize reports what is wrong with it.
	}
	for nodes := []*yaml.Node{&document}; len(nodes) > 0; nodes = nodes[1:] {
		nodes = append(nodes, nodes[0].Content...)
		value := nodes[0].Value
		if slices.Contains(pluginKeys, value) {
			if err := c.addAll(folder); err != nil {
				return err
			}
		}
		// A generator's file may be written as KEY=PATH.
		_, keyed, _ := strings.Cut(value, "=")
		for _, name := range []string{value, keyed} {
			if err := c.add(path.Join(folder, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *closure) addAll(folder string) error {
	return fs.WalkDir(c.tree, folder, func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return c.add(name)
	})
}
