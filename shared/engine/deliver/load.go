package deliver

import (
	"context"
	"errors"

	"github.com/slipway-dev/slipway/shared/cloud/kube/applier"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/config/source"
)

// SetName is the set that a channel's manifests make up.
const SetName = "channel"

// Load renders a cluster's manifests and deletions. Their positions are lines of the templates.
func Load(ctx context.Context, renderer *render.Renderer, order []string) (applier.Set, error) {
	components, err := renderer.Manifests(ctx)
	if err != nil {
		return applier.Set{}, err
	}
	deletionFiles, err := renderer.Deletions(ctx)
	if err != nil {
		return applier.Set{}, err
	}
	set := applier.Set{Name: SetName}
	var names []string
	var problems []error
	for _, component := range components {
		names = append(names, component.Name)
		for _, file := range component.Files {
			objects, err := source.Parse(component.Name, file.Name, []byte(file.Text))
			for i := range objects {
				objects[i].Line = file.SourceLine(objects[i].Line)
			}
			set.Objects, problems = append(set.Objects, objects...), append(problems, err)
		}
	}
	for _, file := range deletionFiles {
		deletions, err := source.ParseDeletions(file.Name, []byte(file.Text))
		for _, list := range [][]source.Deletion{deletions.PreApply, deletions.PostApply} {
			for i := range list {
				list[i].Line = file.SourceLine(list[i].Line)
			}
		}
		set.Deletions.Append(deletions)
		problems = append(problems, err)
	}
	if err := errors.Join(append(problems, source.CheckOrder(order, names))...); err != nil {
		return applier.Set{}, err
	}
	return set, nil
}
