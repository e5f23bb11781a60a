package kustomize

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

// files is the file system that Kustomize sees. The tree and each remote are a folder at its root.
type files struct {
	// FileSystem is empty. It answers what a build does not ask.
	filesys.FileSystem
	mounts []mount
	// written holds the rewritten kustomizations, and the files that were put beside them.
	written map[string][]byte
	read    int
}

type mount struct {
	fs.FS
	// label goes before its paths in messages.
	label string
}

const mountPrefix = "/.mount-"

func newFiles(tree fs.FS) *files {
	return &files{FileSystem: filesys.MakeFsInMemory(), mounts: []mount{{FS: tree}}, written: map[string][]byte{}}
}

func (f *files) inTree(name string) string { return path.Join(mountPrefix+"0", name) }

func (f *files) mount(tree fs.FS, label string) (root string) {
	f.mounts = append(f.mounts, mount{tree, label})
	return mountPrefix + strconv.Itoa(len(f.mounts)-1)
}

// split returns -1 for a path that is in no mount.
func (f *files) split(name string) (mount int, inner string) {
	root, inner, _ := strings.Cut(strings.TrimPrefix(path.Clean(name), mountPrefix), "/")
	mount, err := strconv.Atoi(root)
	if err != nil || mount < 0 || mount >= len(f.mounts) {
		return -1, ""
	}
	return mount, path.Clean(inner)
}

// shown rewrites the paths in a text as the user knows them.
func (f *files) shown(text string) string {
	for i, m := range slices.Backward(f.mounts) {
		root := mountPrefix + strconv.Itoa(i)
		text = strings.NewReplacer(root+"/", m.label, root, m.label+".").Replace(text)
	}
	return text
}

var errLink = errors.New("it is a link or a device, which could lead elsewhere: put a copy of the file there")

func (f *files) stat(name string) (info fs.FileInfo, err error) {
	mount, inner := f.split(name)
	if mount < 0 {
		return nil, fs.ErrNotExist
	}
	walked := "."
	for part := range strings.SplitSeq(inner, "/") {
		walked = path.Join(walked, part)
		if info, err = fs.Lstat(f.mounts[mount].FS, walked); err != nil {
			return nil, fs.ErrNotExist
		}
		if !info.IsDir() && !info.Mode().IsRegular() {
			return nil, errLink
		}
	}
	return info, nil
}

// original reads a file as the user wrote it.
func (f *files) original(name string) ([]byte, error) {
	info, err := f.stat(name)
	if err != nil {
		return nil, err
	}
	if info.Size() > maxSize {
		return nil, fmt.Errorf("it takes more than %d MiB", maxSize>>20)
	}
	if f.read += int(info.Size()); f.read > maxRead {
		return nil, fmt.Errorf("the build reads more than %d MiB", maxRead>>20)
	}
	mount, inner := f.split(name)
	content, err := fs.ReadFile(f.mounts[mount].FS, inner)
	if yamlfile.ExpandsPast(content, maxSize) {
		return nil, errAliases
	}
	return content, err
}

var errAliases = fmt.Errorf("its aliases expand to more than %d MiB", maxSize>>20)

func (f *files) ReadFile(name string) ([]byte, error) {
	if content, written := f.written[name]; written {
		return content, nil
	}
	if slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)) {
		return nil, fmt.Errorf("%s: a kustomization is named by its folder", name)
	}
	content, err := f.original(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return content, nil
}

func (f *files) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if name = path.Clean(name); f.written[name] == nil {
		info, err := f.stat(name)
		if err != nil {
			return "", "", fmt.Errorf("%s: %w", name, err)
		}
		if info.IsDir() {
			return filesys.ConfirmedDir(name), "", nil
		}
	}
	return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), nil
}

// add puts a file into a folder, since a kustomization may only load those below it. It returns the path from the folder.
func (f *files) add(folder, base string, content []byte) string {
	// No kustomization can be found under this name, whatever base is.
	name := fmt.Sprintf(".added-%d-%s", len(f.written), base)
	f.written[path.Join(folder, name)] = append([]byte{}, content...)
	return name
}

// keepingLocal makes a build return even the objects that are marked as local configuration.
type keepingLocal struct{ *files }

func (k keepingLocal) ReadFile(name string) ([]byte, error) {
	content, err := k.files.ReadFile(name)
	return bytes.ReplaceAll(content, []byte(konfig.IgnoredByKustomizeAnnotation), []byte("kept")), err
}
