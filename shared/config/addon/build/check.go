package build

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/shared/base/parallel"
	"github.com/slipway-dev/slipway/shared/config/addon"
	"github.com/slipway-dev/slipway/shared/config/addon/chart"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// Checked is what a cluster's add-ons come to without the cluster: no chart finds anything in it, and generated values are stand-ins.
type Checked struct {
	Problems, Warnings render.Problems
	// Outputs are by add-on.
	Outputs map[string]*chart.Output
	Claims  Claims
	// shown are the add-ons whose objects are known here, which those of EKS are not.
	shown []string
}

// Check builds each enabled add-on of a report. Kubernetes is the cluster's version, if that is known.
// An error means that the check could not be made.
func (b *Builder) Check(ctx context.Context, report *render.Report, kubernetes string) (*Checked, error) {
	enabled := slices.DeleteFunc(slices.Clone(report.Addons), func(a render.Addon) bool { return !a.Enabled })
	outputs, errs := make([]*chart.Output, len(enabled)), make([]error, len(enabled))
	_ = parallel.Each(runtime.GOMAXPROCS(0), enabled, func(i int, a render.Addon) error {
		outputs[i], errs[i] = b.Offline(ctx, a, kubernetes)
		return nil
	})
	checked := &Checked{Outputs: map[string]*chart.Output{}}
	for i, a := range enabled {
		switch err := errs[i]; {
		case err == nil:
			if checked.Outputs[a.Name] = outputs[i]; a.EKS == nil {
				checked.shown = append(checked.shown, a.Name)
			}
		case isOutside(err):
			return nil, err
		case NeedsCluster(err):
			checked.Warnings = append(checked.Warnings, a.Problem("the chart can only be checked in a run or a plan, as it stops without its cluster: "+err.Error()))
		default:
			checked.Problems = append(checked.Problems, problemsOf(a, "", err)...)
		}
	}
	checked.Claims = claimsOf(report.Objects, checked.Outputs)
	strays, err := b.strays(ctx)
	checked.Problems = slices.Concat(checked.Problems, checked.Claims.conflicts(), strays)
	return checked, err
}

// strays are files that look meant for Slipway and are not read. A misspelt one would else remove its add-on, or reset its values.
func (b *Builder) strays(ctx context.Context) (problems render.Problems, _ error) {
	for i := range b.Snapshot.Sources {
		tree, err := b.Snapshot.Addons(ctx, i)
		if err != nil {
			return nil, err
		}
		folders, err := fs.ReadDir(tree, ".")
		if err != nil {
			return nil, err
		}
		prefix := "cluster/addons/"
		if len(b.Snapshot.Sources) > 1 {
			prefix = b.Snapshot.Sources[i].Name + "/" + prefix
		}
		for _, folder := range folders {
			if name, message := stray(tree, folder); message != "" {
				problems = append(problems, render.Problem{File: prefix + name, Message: message})
			}
		}
	}
	return problems, nil
}

func stray(tree fs.FS, entry fs.DirEntry) (name, message string) {
	name = entry.Name()
	switch {
	case addon.IsShared(name) || !entry.IsDir() && !source.IsManifestName(name):
		return name, ""
	case !entry.IsDir():
		return name, "is not read: an add-on is a folder, so move the file to cluster/addons/<name>/addon.yaml or, if other add-ons use it, start its name with _"
	}
	files, _ := fs.ReadDir(tree, name) // The tree is in memory.
	for _, file := range files {
		if meant := strings.Replace(strings.ToLower(file.Name()), ".yml", ".yaml", 1); meant != file.Name() && (meant == "addon.yaml" || meant == "values.yaml") {
			return name + "/" + file.Name(), "is not read: name it " + meant
		}
	}
	if _, err := fs.Stat(tree, name+"/addon.yaml"); err != nil {
		return name, "has no addon.yaml: add one or, if the folder only holds files for other add-ons, start its name with _"
	}
	return name, ""
}

// Objects are all that the add-ons apply, hooks included.
func (c *Checked) Objects() (objects []source.Object) {
	for _, name := range slices.Sorted(maps.Keys(c.Outputs)) {
		objects = append(objects, All(c.Outputs[name])...)
	}
	return objects
}

// All lists an output's objects, hooks included.
func All(out *chart.Output) []source.Object {
	objects := slices.Concat(out.CRDs, out.Objects)
	for _, hook := range out.Hooks {
		objects = append(objects, hook.Object)
	}
	return objects
}

// Files has an objects.yaml for each add-on, for people to read. It shows what `helm template` or `kustomize build` would.
func (c *Checked) Files() (files []render.File, _ error) {
	for _, name := range c.shown {
		var text bytes.Buffer
		for _, object := range append(All(c.Outputs[name]), c.Outputs[name].Tests...) {
			document, err := yaml.JSONToYAML(object.JSON)
			if err != nil {
				return nil, fmt.Errorf("writing %s as YAML: %w", object, err)
			}
			fmt.Fprintf(&text, "---\n# Source: %s\n%s", strings.Join(strings.Fields(object.File), " "), document)
		}
		files = append(files, render.File{Path: "addons/" + name + "/objects.yaml", Text: text.String()})
	}
	return files, nil
}
