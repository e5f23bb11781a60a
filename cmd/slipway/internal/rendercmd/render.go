package rendercmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/shared/base/progress"
	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/config/render"
)

func renderCommand() *cobra.Command {
	var c checker
	command := &cobra.Command{
		Use:   "render --out DIR",
		Short: "Write what the channel renders to, without AWS",
		Long: "Does what validate does, and writes the rendered files. With several clusters, each gets a folder.\n" +
			"Encrypted config items and references to secrets stay as they are unless you pass --decrypt.",
		Example: "  slipway render -f clusters.yaml --directory channel --facts facts.yaml --out rendered",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if c.out == "" {
				return errors.New("name the folder to write to with --out DIR")
			}
			return c.run(cmd)
		},
	}
	c.addTo(command.Flags())
	command.Flags().StringVar(&c.out, "out", "", "folder to write to")
	return command
}

// write creates everything for the owner alone, because the files hold config items.
func (c *checker) write(checked *clusterOutcome, snapshot *channel.Snapshot, files []render.File, ownFolder bool) error {
	folder := c.out
	if ownFolder {
		if !filepath.IsLocal(checked.Alias) {
			return fmt.Errorf("the alias %q cannot name a folder: render that cluster alone, with --cluster", checked.Alias)
		}
		folder = filepath.Join(folder, checked.Alias)
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return fmt.Errorf("creating the folder for --out: %w", err)
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	if holdsTemplates(root, snapshot) {
		return fmt.Errorf("%s holds the channel's templates, and rendering would overwrite them: choose another --out", folder)
	}
	written := map[string]bool{}
	for _, file := range files {
		if parent := path.Dir(file.Path); !written[parent] {
			err, written[parent] = root.MkdirAll(parent, 0o700), true
		}
		if err == nil {
			err, written[file.Path] = root.WriteFile(file.Path, []byte(file.Text), 0o600), true
		}
		if err != nil {
			return fmt.Errorf("writing to %s: %w", folder, err)
		}
	}
	checked.Folder = folder
	if stale := staleFiles(root, written); len(stale) > 0 {
		checked.Warnings = append(checked.Warnings, render.Problem{Message: fmt.Sprintf(
			"%s also holds %s from before, such as %s", folder, progress.Count(len(stale), "file"), stale[0])})
	}
	return nil
}

// holdsTemplates goes by content, which also recognises a link to the channel and a checkout of a git source.
func holdsTemplates(root *os.Root, snapshot *channel.Snapshot) bool {
	for _, source := range snapshot.Sources {
		for name, text := range source.Files {
			if !strings.Contains(text, "{{") {
				continue
			}
			if info, err := root.Stat(name); err != nil || info.Size() != int64(len(text)) {
				continue
			}
			if content, err := root.ReadFile(name); err == nil && string(content) == text {
				return true
			}
		}
	}
	return false
}

// staleFiles looks only where a render writes, since the folder may be a large one that holds other things.
func staleFiles(root *os.Root, written map[string]bool) []string {
	var stale []string
	for _, folder := range []string{"addons", "cf-manifests", "etcd", "manifests", "node-pools", "sources"} {
		// A folder that is absent or unreadable has nothing to report.
		_ = fs.WalkDir(root.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && !written[name] {
				stale = append(stale, name)
			}
			return err
		})
	}
	return stale
}
