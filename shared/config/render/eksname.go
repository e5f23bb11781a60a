package render

import (
	"cmp"
	"context"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

// DeclaredEKSName is the name that cluster.yaml gives its one EKS cluster, or "" if that cannot be told.
// It needs nothing to exist, and leaves the file's problems to Check.
func (r *Renderer) DeclaredEKSName(ctx context.Context) (string, error) {
	p := r.newPass(ctx)
	p.checking = true
	p.checkFoundation()
	main := p.mainStack()
	if main == nil {
		return "", p.failure
	}
	names := main.properties("AWS::EKS::Cluster", "Name")
	if len(names) != 1 || names[0] == nil {
		return "", p.failure
	}
	name, ref := names[0], yamlfile.Child(names[0], "Ref")
	if name.Tag == "!Ref" {
		ref = name
	}
	if ref != nil {
		if ref.Value == "AWS::StackName" {
			return r.resolved.LocalID, p.failure
		}
		name = cmp.Or(yamlfile.Child(main.root, "Parameters", ref.Value, "Default"), name)
	}
	return name.Value, p.failure
}
