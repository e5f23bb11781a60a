package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

const metadataFile = "Chart.yaml"

// Load reads a chart from a folder, less what its .helmignore names, or from an archive.
func Load(tree fs.FS, path string) (*Chart, error) {
	if !fs.ValidPath(path) {
		return nil, problem(path, 0, "is outside the channel: keep the chart inside it")
	}
	info, err := fs.Stat(tree, path)
	if err != nil {
		return nil, problem(path, 0, "there is no chart here: name a folder with a %s, or a .tgz file", metadataFile)
	}
	if !info.IsDir() {
		if info.Size() > maxArchiveSize {
			return nil, archiveTooLarge(path)
		}
		content, err := fs.ReadFile(tree, path)
		if err != nil {
			return nil, err
		}
		return LoadArchive(path, content)
	}
	l := loading{digest: sha256.New()}
	files, err := l.readFolder(tree, path)
	if err != nil {
		return nil, err
	}
	return l.root(path, files)
}

// LoadArchive reads a chart as `helm package` writes it. The name is for errors.
func LoadArchive(name string, archive []byte) (*Chart, error) {
	l := loading{digest: sha256.New()}
	files, err := l.unpack(name, archive)
	if err != nil {
		return nil, err
	}
	return l.root(name, files)
}

// loading holds a chart and all its subcharts to one set of limits.
type loading struct {
	files  int
	bytes  int64
	digest hash.Hash
}

func (l *loading) count(name string, size int64) error {
	if l.files++; l.files > maxFiles {
		return problem(name, 0, "the chart has more than %d files and folders", maxFiles)
	}
	if l.bytes += min(size, maxUnpackedSize+1); l.bytes > maxUnpackedSize {
		return problem(name, 0, "the chart takes more than %d MiB unpacked", maxUnpackedSize>>20)
	}
	return nil
}

func archiveTooLarge(name string) error {
	return problem(name, 0, "the archive takes more than %d MiB", maxArchiveSize>>20)
}

func (l *loading) readFolder(tree fs.FS, folder string) ([]*archive.BufferedFile, error) {
	rulesFile := path.Join(folder, ignore.HelmIgnore)
	text, err := fs.ReadFile(tree, rulesFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	rules, err := ignore.Parse(bytes.NewReader(text))
	if err != nil {
		return nil, problem(rulesFile, 0, "%v", err)
	}
	rules.AddDefaults()
	var files []*archive.BufferedFile
	err = fs.WalkDir(tree, folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == folder {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		relative := strings.TrimPrefix(name, folder+"/")
		switch ignored := rules.Ignore(relative, info); {
		case ignored && entry.IsDir():
			return fs.SkipDir
		case ignored:
			return nil
		case entry.IsDir():
			return l.count(folder, 0)
		case !entry.Type().IsRegular():
			return problem(name, 0, "is a link or a device, which could lead out of the chart: put a copy of the file here")
		}
		if err := l.count(folder, info.Size()); err != nil {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		files = append(files, &archive.BufferedFile{Name: relative, Data: bytes.TrimPrefix(content, []byte("\uFEFF"))})
		return err
	})
	return files, err
}

// unpack counts the entries before Helm reads them, since Helm's own limit is on one archive and not on those inside it.
func (l *loading) unpack(name string, content []byte) ([]*archive.BufferedFile, error) {
	if len(content) > maxArchiveSize {
		return nil, archiveTooLarge(name)
	}
	damaged := func(err error) error {
		return problem(name, 0, "is not a chart's archive (%v): make it with `helm package`", err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, damaged(err)
	}
	for entries := tar.NewReader(io.LimitReader(unzipped, 2*maxUnpackedSize)); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, damaged(err)
		}
		if err := l.count(name, header.Size); err != nil {
			return nil, err
		}
	}
	files, err := archive.LoadArchiveFiles(bytes.NewReader(content))
	if err != nil {
		return nil, damaged(err)
	}
	return files, nil
}

func (l *loading) root(name string, files []*archive.BufferedFile) (*Chart, error) {
	loaded, err := l.assemble(name, files, 0)
	if err != nil {
		return nil, err
	}
	at := path.Join(name, metadataFile)
	if loaded.Metadata.Type == "library" {
		return nil, problem(at, 0, "a library chart has no objects: make it a dependency of another chart")
	}
	if instances(loaded) > maxSubcharts {
		return nil, problem(at, 0, "the chart has more than %d subcharts, counting each alias", maxSubcharts)
	}
	if err := checkDependencies(loaded, at); err != nil {
		return nil, err
	}
	return &Chart{helm: loaded, digest: fmt.Sprintf("sha256:%x", l.digest.Sum(nil))}, nil
}

func (l *loading) assemble(name string, files []*archive.BufferedFile, depth int) (*helmchart.Chart, error) {
	if depth > maxSubchartDepth {
		return nil, problem(name, 0, "subcharts are nested more than %d deep", maxSubchartDepth)
	}
	// In a folder's order, which a tar file need not keep.
	slices.SortStableFunc(files, func(a, b *archive.BufferedFile) int {
		return slices.Compare(strings.Split(a.Name, "/"), strings.Split(b.Name, "/"))
	})
	var own []*archive.BufferedFile
	subcharts := map[string][]*archive.BufferedFile{}
	for _, file := range files {
		rest, nested := strings.CutPrefix(file.Name, "charts/")
		subchart, inner, _ := strings.Cut(rest, "/")
		switch {
		case !nested || path.Ext(rest) == ".prov":
			own = append(own, file)
			fmt.Fprintf(l.digest, "%d %q %x\n", depth, file.Name, sha256.Sum256(file.Data))
		case strings.IndexAny(subchart, "_.") != 0:
			subcharts[subchart] = append(subcharts[subchart], &archive.BufferedFile{Name: inner, Data: file.Data})
		}
	}
	loaded, err := loadFiles(name, own)
	if err != nil {
		return nil, err
	}
	for _, subchart := range slices.Sorted(maps.Keys(subcharts)) {
		at, files := path.Join(name, "charts", subchart), subcharts[subchart]
		if path.Ext(subchart) == ".tgz" {
			if files, err = l.unpack(at, files[0].Data); err != nil {
				return nil, err
			}
		}
		dependency, err := l.assemble(at, files, depth+1)
		if err != nil {
			return nil, err
		}
		loaded.AddDependency(dependency)
	}
	return loaded, nil
}

// helmsOwn are the files that Helm's loader decodes.
var helmsOwn = []string{metadataFile, "Chart.lock", valuesFile, "requirements.yaml", "requirements.lock"}

func loadFiles(name string, files []*archive.BufferedFile) (*helmchart.Chart, error) {
	decoded := slices.DeleteFunc(slices.Clone(files), func(file *archive.BufferedFile) bool { return !slices.Contains(helmsOwn, file.Name) })
	if !slices.ContainsFunc(decoded, func(file *archive.BufferedFile) bool { return file.Name == metadataFile }) {
		return nil, problem(name, 0, "is not a chart: it has no %s", metadataFile)
	}
	for _, file := range decoded {
		if len(file.Data) > maxDecodedSize || yamlfile.ExpandsPast(file.Data, maxSize) {
			return nil, problem(path.Join(name, file.Name), 0, "takes more than %d MiB, or its aliases more than %d", maxDecodedSize>>20, maxSize>>20)
		}
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		at := metadataFile
		for _, file := range decoded {
			if _, err := yamlfile.Parse(path.Join(name, file.Name), file.Data); err != nil {
				return nil, err
			}
			if strings.HasPrefix(err.Error(), "cannot load "+file.Name) {
				at = file.Name
			}
		}
		return nil, problem(path.Join(name, at), 0, "%v", err)
	}
	if version := loaded.Metadata.APIVersion; version != helmchart.APIVersionV1 && version != helmchart.APIVersionV2 {
		return nil, problem(path.Join(name, metadataFile), 0, "apiVersion is %q, and must be v1 or v2", version)
	}
	return loaded, nil
}

// instances is the most charts that a render can hold. Aliases multiply from level to level.
func instances(c *helmchart.Chart) int {
	total := 1
	for _, subchart := range c.Dependencies() {
		uses := 0
		for _, wanted := range c.Metadata.Dependencies {
			if wanted.Name == subchart.Name() {
				uses++
			}
		}
		total = min(total+max(uses, 1)*instances(subchart), maxSubcharts+1)
	}
	return total
}

func checkDependencies(c *helmchart.Chart, file string) error {
	for _, wanted := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(subchart *helmchart.Chart) bool { return subchart.Name() == wanted.Name }) {
			return problem(file, 0, "the dependency %q is not in charts/: run `helm dependency build`, and keep what it fetches with the chart", wanted.Name)
		}
	}
	return nil
}
