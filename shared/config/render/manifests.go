package render

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/config/source"
)

func everyFile(location) bool { return true }

func (p *pass) manifests(wanted func(location) bool) []Component {
	found := slices.DeleteFunc(p.find(isManifest), func(at location) bool { return !wanted(at) })
	s := p.clusterScope()
	files, rendered := make([]File, len(found)), make([]bool, len(found))
	inParallel(len(found), func(i int) { files[i], rendered[i] = p.render(found[i], s) })

	var components []Component
	for i, at := range found {
		if !rendered[i] {
			continue
		}
		name := p.qualify(at.source, path.Base(path.Dir(at.path)))
		if len(components) == 0 || components[len(components)-1].Name != name {
			components = append(components, Component{Name: name})
		}
		last := &components[len(components)-1]
		last.Files = append(last.Files, files[i])
	}
	return components
}

func (p *pass) deletions() []File { return p.renderAll(named(deletionsFile), p.baseScope(nil)) }

const lifecycleController = "cluster-lifecycle-controller"

// DeploysLifecycleController reports whether this cluster's manifests run the Cluster Lifecycle Controller:
// a workload with that name, or with an image of that name. The main stack need not exist yet.
func (r *Renderer) DeploysLifecycleController(ctx context.Context) (bool, error) {
	p := r.newPass(ctx)
	p.checking = true
	p.standInForNetwork()
	p.standInForMainStack(nil)
	// The name may reach a template through a config item.
	inItems := false
	for _, value := range r.resolved.ConfigItems {
		inItems = inItems || strings.Contains(value, lifecycleController)
	}
	components := p.manifests(func(at location) bool {
		text, _ := p.text(at)
		return inItems || strings.Contains(at.path, lifecycleController) || strings.Contains(text, lifecycleController)
	})
	found := false
	for _, component := range components {
		for _, file := range component.Files {
			if strings.Contains(file.Text, lifecycleController) {
				found = found || slices.ContainsFunc(p.objects(component.Name, file), isLifecycleController)
			}
		}
	}
	return finish(p, found)
}

func isLifecycleController(object source.Object) bool {
	if !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, object.Kind) {
		return false
	}
	for _, rest := range bytes.Split(object.JSON, []byte(`"image":"`))[1:] {
		image, _, _ := strings.Cut(string(rest), `"`)
		if strings.HasPrefix(path.Base(image), lifecycleController) {
			return true
		}
	}
	return object.Name == lifecycleController
}

// objects parses a rendered manifest. Their positions are lines of the template.
func (p *pass) objects(component string, file File) []source.Object {
	objects, err := source.Parse(component, file.Name, []byte(file.Text))
	p.failIn(file, err)
	source.Locate(objects, file.Text, file.SourceLine)
	return objects
}
