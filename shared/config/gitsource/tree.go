package gitsource

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	mostLinks   = 40
	longestLink = 4096
)

var (
	errOutside   = errors.New("a link leads out of the repository")
	errCircle    = errors.New("links lead in a circle")
	errSubmodule = errors.New("it is in a submodule, and those are not fetched: add that repository as another source")
)

// tree is a commit's files as an fs.FS. Nothing is checked out, so a link cannot reach the host's files.
type tree struct {
	objects *objects
	root    object.TreeEntry
	folders map[plumbing.Hash]map[string]object.TreeEntry
}

func newTree(objects *objects, root plumbing.Hash) *tree {
	return &tree{objects: objects, root: object.TreeEntry{Mode: filemode.Dir, Hash: root}, folders: map[plumbing.Hash]map[string]object.TreeEntry{}}
}

func (t *tree) folder(entry object.TreeEntry) (map[string]object.TreeEntry, error) {
	if entry.Mode != filemode.Dir {
		return nil, fs.ErrNotExist
	}
	if entries, ok := t.folders[entry.Hash]; ok {
		return entries, nil
	}
	stored, err := object.GetTree(t.objects, entry.Hash)
	if err != nil {
		return nil, err
	}
	entries := make(map[string]object.TreeEntry, len(stored.Entries))
	for _, child := range stored.Entries {
		// Git itself refuses to check out any other name.
		if child.Name != "." && fs.ValidPath(child.Name) && !strings.Contains(child.Name, "/") {
			entries[child.Name] = child
		}
	}
	t.folders[entry.Hash] = entries
	return entries, nil
}

// find walks to name as a file system would, following links.
func (t *tree) find(name string) (object.TreeEntry, error) {
	trail, ahead := []object.TreeEntry{t.root}, strings.Split(name, "/")
	for links := 0; len(ahead) > 0; {
		part := ahead[0]
		ahead = ahead[1:]
		entries, err := t.folder(trail[len(trail)-1])
		switch entry, exists := entries[part]; {
		case err != nil:
			return t.root, err
		case part == "" || part == ".":
		case part == ".." && len(trail) == 1:
			return t.root, errOutside
		case part == "..":
			trail = trail[:len(trail)-1]
		case !exists:
			return t.root, fs.ErrNotExist
		case entry.Mode == filemode.Submodule:
			return t.root, errSubmodule
		case entry.Mode != filemode.Symlink:
			trail = append(trail, entry)
		case links == mostLinks:
			return t.root, errCircle
		default:
			target, err := t.linkTarget(entry)
			if err != nil {
				return t.root, err
			}
			links, ahead = links+1, append(strings.Split(target, "/"), ahead...)
		}
	}
	return trail[len(trail)-1], nil
}

func (t *tree) linkTarget(link object.TreeEntry) (string, error) {
	content, err := t.content(link)
	if err != nil {
		return "", err
	}
	defer content.Close()
	target, err := io.ReadAll(io.LimitReader(content, longestLink))
	if path.IsAbs(string(target)) {
		return "", errOutside
	}
	return string(target), err
}

func (t *tree) content(entry object.TreeEntry) (io.ReadCloser, error) {
	blob, err := object.GetBlob(t.objects, entry.Hash)
	if err != nil {
		return nil, err
	}
	return blob.Reader()
}

func (t *tree) stat(name string) (info, error) {
	entry, err := t.find(name)
	found := info{entry: entry, name: path.Base(name)}
	if err == nil && !found.IsDir() {
		found.size, err = t.objects.EncodedObjectSize(entry.Hash)
	}
	return found, err
}

func (t *tree) Stat(name string) (fs.FileInfo, error) { return t.stat(name) }

func (t *tree) Open(name string) (fs.File, error) {
	found, err := t.stat(name)
	if err != nil {
		return nil, err
	}
	content, err := t.content(found.entry)
	return file{content, found}, err
}

func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) {
	entry, err := t.find(name)
	if err != nil {
		return nil, err
	}
	entries, err := t.folder(entry)
	var listed []fs.DirEntry
	for _, child := range slices.Sorted(maps.Keys(entries)) {
		listed = append(listed, fs.FileInfoToDirEntry(info{entry: entries[child], name: child}))
	}
	return listed, err
}

type file struct {
	io.ReadCloser
	info info
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }

type info struct {
	entry object.TreeEntry
	name  string
	size  int64
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.size }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.entry.Mode == filemode.Dir }
func (i info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	mode, _ := i.entry.Mode.ToOSFileMode() // An unknown mode reads as a plain file.
	return mode
}
