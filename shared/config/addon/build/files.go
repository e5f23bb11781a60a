package build

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// readFiles takes the manifests at or under a path as they are, with no templating.
func readFiles(tree fs.FS, root string) (objects []source.Object, _ error) {
	var problems []error
	err := fs.WalkDir(tree, root, func(name string, entry fs.DirEntry, err error) error {
		hidden := name != root && strings.HasPrefix(path.Base(name), ".")
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !source.IsManifestName(name) || isAddonFile(name):
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		if err == nil {
			found, err := source.Parse("", name, text)
			source.Locate(found, string(text), nil)
			objects, problems = append(objects, found...), append(problems, err)
		}
		return err
	})
	if err = errors.Join(append(problems, err)...); err == nil && len(objects) == 0 {
		err = fault.Invalid(brokenChannel, "cluster/addons/%s holds no Kubernetes object: put .yaml, .yml or .json files there, or write enabled: false", root)
	}
	return objects, err
}

func isAddonFile(name string) bool {
	return slices.Equal(strings.Split(name, "/")[1:], []string{"addon.yaml"})
}
