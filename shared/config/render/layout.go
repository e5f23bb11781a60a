package render

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/config/channel"
)

// Paths under cluster/.
const (
	defaultsFile    = "config-defaults.yaml"
	mainStackFile   = "cluster.yaml"
	etcdFilesFile   = "etcd/files.yaml"
	etcdStackFile   = "etcd/stack.yaml"
	poolsFolder     = "node-pools"
	manifestsFolder = "manifests"
	deletionsFile   = "manifests/deletions.yaml"
	cfFolder        = "cf-manifests"
	cfDeletionsFile = "cf-manifests/cf-deletions.yaml"
)

// location names a template: the index of its source, and its path under cluster/.
type location struct {
	source int
	path   string
}

func (r *Renderer) text(at location) (string, bool) {
	if at.source >= len(r.in.Channel.Sources) {
		return "", false
	}
	text, ok := r.in.Channel.Sources[at.source].Files[at.path]
	return text, ok
}

func (r *Renderer) has(at location) bool {
	_, ok := r.text(at)
	return ok
}

// qualify puts the source's name before name, if there is more than one source.
func (r *Renderer) qualify(source int, name string) string {
	if sources := r.in.Channel.Sources; len(sources) > 1 {
		return sources[source].Name + "/" + name
	}
	return name
}

func (r *Renderer) name(at location) string { return r.qualify(at.source, "cluster/"+at.path) }

func (r *Renderer) outputPath(at location, pool string) string {
	switch {
	case pool != "":
		return poolsFolder + "/" + pool + "/" + path.Base(at.path)
	case at.source > 0:
		return "sources/" + r.qualify(at.source, at.path)
	}
	return at.path
}

// find lists the templates that match, by source, then folder, then name.
func (r *Renderer) find(match func(path string) bool) []location {
	var found []location
	for i, source := range r.in.Channel.Sources {
		paths := slices.DeleteFunc(slices.Collect(maps.Keys(source.Files)), func(path string) bool { return !match(path) })
		// Plain string order would put "a-b/x" before "a/x".
		slices.SortFunc(paths, func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })
		for _, path := range paths {
			found = append(found, location{i, path})
		}
	}
	return found
}

func named(name string) func(string) bool { return func(path string) bool { return path == name } }

func isManifest(name string) bool {
	return path.Dir(path.Dir(name)) == manifestsFolder && isYAML(name)
}

func isCFManifest(name string) bool {
	return path.Dir(name) == cfFolder && name != cfDeletionsFile && isYAML(name)
}

func isYAML(name string) bool { return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml" }

// Mentions reports whether any file of a channel holds one of the words.
func Mentions(snapshot *channel.Snapshot, words ...string) bool {
	for _, source := range snapshot.Sources {
		for _, text := range source.Files {
			if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) }) {
				return true
			}
		}
	}
	return false
}

// isStack reports whether a file is a CloudFormation template.
func isStack(name string) bool {
	ofPool := path.Dir(path.Dir(name)) == poolsFolder && path.Base(name) == "stack.yaml"
	return ofPool || isCFManifest(name) || slices.Contains([]string{mainStackFile, etcdStackFile, networkFile, securityFile}, name)
}
