package kustomize

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// layer is a kustomization that is being rewritten.
type layer struct {
	*build
	folder, file string
	text         []byte
	// parents are the folders that lead to it, and its own.
	parents []string
}

// prepare rewrites the kustomization in a folder, and all that it includes. It returns the file's path.
func (b *build) prepare(folder string, from source.Position, parents []string) (string, error) {
	if err := b.ctx.Err(); err != nil {
		return "", err
	}
	switch b.kustomizations++; {
	case slices.Contains(parents, folder):
		return "", problem(from, "%s includes itself", b.files.shown(folder))
	case len(parents) >= maxDepth:
		return "", problem(from, "kustomizations are nested more than %d deep", maxDepth)
	case b.kustomizations > maxKustomizations:
		return "", problem(from, "the build includes more than %d kustomizations", maxKustomizations)
	}
	l := layer{build: b, folder: folder, parents: append(slices.Clone(parents), folder)}
	k, err := l.read(from)
	if err != nil {
		return "", err
	}
	if err := l.rewrite(k); err != nil {
		return "", err
	}
	if err := l.modernize(k); err != nil {
		return "", err
	}
	if k.MetaData == nil { // Empty lists are left out, and Kustomize refuses a file with nothing left.
		k.MetaData = &types.ObjectMeta{}
	}
	b.files.written[l.file], err = yaml.Marshal(k)
	return l.file, err
}

func (l *layer) read(from source.Position) (*types.Kustomization, error) {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		file := path.Join(l.folder, name)
		text, err := l.files.original(file)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, problem(source.Position{File: l.files.shown(file)}, "%v", err)
		case l.file != "":
			return nil, problem(l.at(""), "%s is beside it: keep one of the two", name)
		}
		l.file, l.text = file, text
	}
	if l.file == "" {
		return nil, problem(from, "there is no kustomization.yaml in %s", l.files.shown(l.folder))
	}
	var k types.Kustomization
	if err := k.Unmarshal(l.text); err != nil {
		if _, err := yamlfile.Parse(l.at("").File, l.text); err != nil {
			return nil, err
		}
		_, field, _ := strings.Cut(err.Error(), "unknown field ")
		return nil, problem(l.at(strings.Trim(field, `"`)), "%s", strings.Replace(err.Error(), "json: ", "", 1))
	}
	k.FixKustomization()
	if err := k.CheckEmpty(); err != nil {
		return nil, problem(l.at(""), "%v", err)
	}
	return &k, nil
}

// at is the first line that has the text.
func (l *layer) at(text string) source.Position {
	at := source.Position{File: l.files.shown(l.file)}
	if before, _, found := bytes.Cut(l.text, []byte(text)); found && text != "" {
		at.Line = 1 + bytes.Count(before, []byte("\n"))
	}
	return at
}

// rewrite goes through every field that Kustomize loads something by, in the order in which it does.
func (l *layer) rewrite(k *types.Kustomization) error {
	if len(k.HelmCharts) > 0 {
		return problem(l.at("helmChart"), "Kustomize may not run Helm: make the chart an add-on of its own")
	}
	l.customSchema = l.customSchema || len(k.OpenAPI) > 0
	l.noteLabelFields(k.Configurations)
	var err error
	each := func(change func(string) (string, error), refs ...*string) {
		for _, ref := range refs {
			if err == nil {
				*ref, err = change(*ref)
			}
		}
	}
	each(l.resource, addresses(k.Resources, k.Components)...)
	each(l.plugins, addresses(k.Generators, k.Transformers, k.Validators)...)
	each(l.localFile, addresses(k.Crds, k.Configurations)...)
	if schema, given := k.OpenAPI["path"]; given {
		each(l.localFile, &schema)
		k.OpenAPI["path"] = schema
	}
	merges, jsonPatches := k.PatchesStrategicMerge, k.PatchesJson6902 //nolint:staticcheck // Kustomize still reads the files that these name.
	for i := range merges {
		each(l.patchFile, (*string)(&merges[i]))
	}
	for _, patches := range [][]types.Patch{k.Patches, jsonPatches} {
		for i := range patches {
			each(l.patchFile, &patches[i].Path)
			each(l.inline, &patches[i].Patch)
		}
	}
	for i := range k.Replacements {
		each(l.localFile, &k.Replacements[i].Path)
	}
	for _, generator := range k.ConfigMapGenerator {
		each(l.keyedFile, addresses(generator.FileSources)...)
		each(l.localFile, addresses(generator.EnvSources)...)
	}
	for _, generator := range k.SecretGenerator {
		each(l.keyedFile, addresses(generator.FileSources)...)
		each(l.localFile, addresses(generator.EnvSources)...)
	}
	if err != nil {
		return err
	}
	return l.countCopies(k.Replacements)
}

func addresses(lists ...[]string) (all []*string) {
	for _, list := range lists {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// gitAddress takes in all that Kustomize would hand to git.
var gitAddress = regexp.MustCompile(`(?i)^(git::|[a-z+]+://|[a-z][a-z0-9-]*@|github\.com[/:])`)

func isURL(ref string) bool {
	parsed, err := url.Parse(ref)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

// resolve returns the path of a file or folder, which may be remote.
func (l *layer) resolve(ref string) (target string, isFolder bool, err error) {
	target = path.Join(l.folder, ref)
	info, err := l.files.stat(target)
	own, _ := l.files.split(l.folder)
	switch mount, _ := l.files.split(target); {
	case isURL(ref) || err != nil && gitAddress.MatchString(ref):
		if target, err = l.fetch(ref); err != nil {
			return "", false, err
		}
		info, err = l.files.stat(target)
	case mount != own || path.IsAbs(ref):
		return "", false, problem(l.at(ref), "%s is outside the channel or repository that this file is in", ref)
	}
	if err != nil {
		return "", false, problem(l.at(ref), "%s: %v", withoutPassword(ref), err)
	}
	return target, info.IsDir(), nil
}

func (l *layer) fetch(ref string) (string, error) {
	if target, known := l.fetched[ref]; known {
		return target, nil
	}
	if l.remote == nil {
		return "", problem(l.at(ref), "%s is remote, and has not been fetched: push the channel, or put a copy into it", withoutPassword(ref))
	}
	tree, inner, err := l.remote(ref)
	if err != nil {
		return "", fmt.Errorf("%s: %w", l.at(ref), err)
	}
	if inner = path.Clean(inner); !fs.ValidPath(inner) {
		return "", problem(l.at(ref), "%s leads out of its repository", withoutPassword(ref))
	}
	l.fetched[ref] = path.Join(l.files.mount(tree, withoutPassword(ref)+": "), inner)
	return l.fetched[ref], nil
}

var credentials = regexp.MustCompile(`://[^/]*@`)

func withoutPassword(ref string) string { return credentials.ReplaceAllString(ref, "://") }

// resource rewrites an entry of resources or components.
func (l *layer) resource(ref string) (string, error) {
	target, isFolder, err := l.resolve(ref)
	if err != nil {
		return "", err
	}
	relative, err := filepath.Rel(l.folder, target)
	if err != nil {
		return "", err
	}
	if isFolder {
		_, err := l.prepare(target, l.at(ref), l.parents)
		return "./" + relative, err
	}
	content, err := l.content(ref, target)
	if err != nil {
		return "", err
	}
	if err := l.survey(target, content); err != nil {
		return "", err
	}
	if _, isRemote := l.fetched[ref]; isRemote {
		return l.files.add(l.folder, path.Base(target), content), nil
	}
	return "./" + relative, nil
}

func (l *layer) content(ref, target string) ([]byte, error) {
	content, err := l.files.original(target)
	if err != nil {
		return nil, problem(l.at(ref), "%s: %v", withoutPassword(ref), err)
	}
	return content, nil
}

// survey counts a file's objects and notes where they are.
func (l *layer) survey(file string, content []byte) error {
	objects, err := source.Parse("", l.files.shown(file), content)
	if l.suspect == nil {
		l.suspect = err
	}
	if l.resources += len(objects); l.resources > maxObjects {
		return problem(l.at(""), "the build has more than %d objects: split it into several add-ons", maxObjects)
	}
	if mount, _ := l.files.split(file); mount == 0 {
		for _, object := range objects {
			l.origins[object.Kind] = append(l.origins[object.Kind], source.Object{Position: object.Position, Name: object.Name})
		}
	}
	return nil
}

// localFile rewrites a field that names a file, or may hold a patch itself.
func (l *layer) localFile(ref string) (string, error) {
	if !isURL(ref) {
		return l.inline(ref)
	}
	target, _, err := l.resolve(ref)
	if err != nil {
		return "", err
	}
	content, err := l.content(ref, target)
	return l.files.add(l.folder, "remote", content), err
}

// patchFile is localFile, and notes a syntax error, for which Kustomize would name no line.
func (l *layer) patchFile(ref string) (string, error) {
	file := path.Join(l.folder, ref)
	if content, err := l.files.original(file); err == nil && l.suspect == nil {
		_, l.suspect = yamlfile.Parse(l.files.shown(file), content)
	}
	return l.localFile(ref)
}

// keyedFile rewrites an entry of a generator's files, which is a file or key=file.
func (l *layer) keyedFile(entry string) (string, error) {
	key, ref, keyed := strings.Cut(entry, "=")
	if !keyed {
		key, ref = path.Base(entry), entry
	}
	if !isURL(ref) {
		return entry, nil
	}
	file, err := l.localFile(ref)
	return key + "=" + file, err
}

func (l *layer) inline(text string) (string, error) {
	if yamlfile.ExpandsPast([]byte(text), maxSize) {
		return "", problem(l.at(""), "%v", errAliases)
	}
	return text, nil
}
