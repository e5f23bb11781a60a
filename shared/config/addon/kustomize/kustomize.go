// Package kustomize builds a kustomization in process, from files that it is given.
//
// Kustomize's library calls git and HTTP servers for any reference that looks remote, and has no switch for that.
// So each kustomization is first rewritten to name only local files, and the library gets to read no other.
package kustomize

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	_ "github.com/slipway-dev/slipway/shared/config/addon/quiet" // The library logs values.
	"github.com/slipway-dev/slipway/shared/config/source"
)

// The limits on one build. What is included twice counts twice.
const (
	// maxSize bounds a file, what its aliases expand to, and all the objects together.
	maxSize           = 32 << 20
	maxRead           = 128 << 20
	maxKustomizations = 1000
	maxDepth          = 50
	maxObjects        = 10_000
	maxCopies         = 10_000
	maxDuration       = time.Minute
)

func init() { jsonpatch.AccumulatedCopySizeLimit = maxSize }

// Remote returns the files of a remote base or file, and the path among them that the reference names.
type Remote = func(ref string) (fs.FS, string, error)

// Build returns what `kustomize build` prints for a folder of the tree. Positions and errors name files from the tree's root.
// It calls remote, which may be nil, once for each remote reference, including those in what remote has returned.
// It is safe for concurrent use, though builds take turns.
func Build(ctx context.Context, tree fs.FS, path string, remote Remote) ([]source.Object, error) {
	if !fs.ValidPath(path) {
		return nil, problem(source.Position{File: path}, "is outside the channel: keep the kustomization inside it")
	}
	b := &build{ctx: ctx, remote: remote, files: newFiles(tree), fetched: map[string]string{}, origins: map[string][]source.Object{}}
	folder := b.files.inTree(path)
	file, err := b.prepare(folder, source.Position{File: path}, nil)
	if err != nil {
		return nil, err
	}
	at := source.Position{File: b.files.shown(file)}
	resources, err := b.run(b.files, folder, at)
	if err != nil {
		return nil, err
	}
	return b.objects(resources, at)
}

type build struct {
	ctx    context.Context
	remote Remote
	files  *files
	// fetched holds the path in files of each remote reference.
	fetched map[string]string

	kustomizations, resources  int
	copies                     []copied
	customSchema, customLabels bool

	// origins are the objects of the tree's files, by kind.
	origins map[string][]source.Object
	// suspect is the first problem in a file of objects. It is the likely cause if Kustomize fails, and says more.
	suspect error
}

// turn is held while Kustomize runs, because it keeps its OpenAPI schema in global variables.
var turn = make(chan struct{}, 1)

// run leaves Kustomize behind if it takes too long, since it cannot be interrupted.
func (b *build) run(system filesys.FileSystem, folder string, at source.Position) (resmap.ResMap, error) {
	select {
	case turn <- struct{}{}:
	case <-b.ctx.Done():
		return nil, b.ctx.Err()
	case <-time.After(2 * maxDuration):
		return nil, fault.Transient("Busy", "%s: another kustomization is still being built", at)
	}
	var resources resmap.ResMap
	done := make(chan error, 1)
	go func() {
		defer func() { <-turn }()
		if b.customSchema {
			openapi.ResetOpenAPI()
			defer openapi.ResetOpenAPI()
		}
		defer func() {
			if failure := recover(); failure != nil {
				done <- fmt.Errorf("Kustomize crashed: %v", failure) //nolint:staticcheck // It is a name.
			}
		}()
		options := krusty.MakeDefaultOptions()
		options.Reorder = krusty.ReorderOptionUnspecified // As on the command line.
		var err error
		resources, err = krusty.MakeKustomizer(options).Run(system, folder)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, b.explain(at, err)
		}
		return resources, nil
	case <-b.ctx.Done():
		return nil, b.ctx.Err()
	case <-time.After(maxDuration):
		return nil, problem(at, "takes more than %s to build: split it into several add-ons", maxDuration)
	}
}

func (b *build) objects(resources resmap.ResMap, kustomization source.Position) ([]source.Object, error) {
	var objects []source.Object
	var problems yamlfile.Problems
	size := 0
	for _, resource := range resources.Resources() {
		at := b.origin(resource.GetKind(), resource.GetName(), kustomization)
		text, err := resource.MarshalJSON()
		if size += len(text); size > maxSize {
			return nil, problem(kustomization, "its objects take more than %d MiB", maxSize>>20)
		}
		var fields map[string]any
		var object source.Object
		if err != nil || utiljson.Unmarshal(text, &fields) != nil {
			err = errors.New(resource.GetKind() + " " + resource.GetName() + " cannot be written as JSON: put its keys and odd numbers in quotes")
		} else {
			object, err = source.FromFields(at, fields)
		}
		if err != nil {
			problems = append(problems, yamlfile.Problem{File: at.File, Line: at.Line, Message: err.Error()})
		}
		objects = append(objects, object)
	}
	if len(problems) > 0 {
		return nil, problems.Err()
	}
	return objects, nil
}

// origin is where an object was written, going by the longest name that a prefix and a suffix could have made into its own.
func (b *build) origin(kind, name string, otherwise source.Position) source.Position {
	at, longest := otherwise, 0
	for _, object := range b.origins[kind] {
		if len(object.Name) > longest && strings.Contains(name, object.Name) {
			at, longest = object.Position, len(object.Name)
		}
	}
	return at
}

func problem(at source.Position, format string, args ...any) error {
	return yamlfile.Problems{{File: at.File, Line: at.Line, Message: fmt.Sprintf(format, args...)}}.Err()
}
