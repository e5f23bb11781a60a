package source

import (
	"cmp"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

// Deletions are the two lists of deletions.yaml.
type Deletions struct {
	PreApply, PostApply []Deletion
}

// Append adds the lists of a later source.
func (d *Deletions) Append(later Deletions) {
	d.PreApply = append(d.PreApply, later.PreApply...)
	d.PostApply = append(d.PostApply, later.PostApply...)
}

// Deletion names objects that must not exist.
type Deletion struct {
	Position
	// Kind is a kind or a resource, in any case, optionally followed by .group or .version.group.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	// Exactly one of Name and Selector is set.
	Name     string `json:"name"`
	Selector string `json:"selector"`

	HasOwner           *bool  `json:"has_owner"`
	PropagationPolicy  string `json:"propagation_policy"`
	GracePeriodSeconds *int64 `json:"grace_period_seconds"`
}

// entry is a Deletion as it is written. Its labels become the selector.
type entry struct {
	Deletion
	Labels map[string]string `json:"labels"`
}

var resourceForm = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*(\.[-A-Za-z0-9]+)*$`)

// ParseDeletions reads a rendered deletions.yaml. It is strict, since a dropped key widens what is deleted.
func ParseDeletions(file string, text []byte) (Deletions, error) {
	parsed, err := yamlfile.Parse(file, text)
	if err != nil {
		return Deletions{}, err
	}
	var lists struct {
		PreApply  []yaml.Node `json:"pre_apply"`
		PostApply []yaml.Node `json:"post_apply"`
	}
	problems := parsed.Decode(&lists)
	read := func(nodes []yaml.Node) (deletions []Deletion) {
		for i := range nodes {
			var written entry
			if found := parsed.DecodeNode(&nodes[i], &written); len(found) > 0 {
				problems = append(problems, found...)
				continue
			}
			if key, message := written.fault(&nodes[i]); message != "" {
				problems = append(problems, Position{File: file, Line: yamlfile.Line(&nodes[i], key)}.problem("%s", message))
				continue
			}
			written.Position = Position{File: file, Line: nodes[i].Line}
			written.Selector = cmp.Or(written.Selector, labels.Set(written.Labels).String())
			deletions = append(deletions, written.Deletion)
		}
		return deletions
	}
	deletions := Deletions{PreApply: read(lists.PreApply), PostApply: read(lists.PostApply)}
	if len(problems) > 0 {
		return Deletions{}, problems.Err()
	}
	return deletions, nil
}

// fault returns the first key that is wrong, and why.
func (e entry) fault(node *yaml.Node) (key, message string) {
	ways := 0
	for _, given := range []bool{e.Name != "", len(e.Labels) > 0, e.Selector != ""} {
		if given {
			ways++
		}
	}
	selector, selectorErr := labels.Parse(e.Selector)
	_, labelsErr := labels.ValidatedSelectorFromSet(e.Labels)
	switch {
	case !resourceForm.MatchString(e.Kind) || len(e.Kind) > longestName:
		return "kind", "an entry needs a kind such as Deployment, or a resource such as deployments.apps"
	case ways != 1:
		return "", "an entry needs exactly one of name, labels and selector, and it must not be empty"
	case e.Name == "" && e.Namespace == "" && yamlfile.Child(node, "namespace") != nil:
		return "namespace", "namespace is empty: name one, or leave the key out to delete in every namespace"
	case e.Name == "" && e.HasOwner == nil && yamlfile.Child(node, "has_owner") != nil:
		return "has_owner", "has_owner is empty: write true or false, or leave the key out to delete both"
	case e.Namespace != "" && !namespaceForm.MatchString(e.Namespace):
		return "namespace", "namespace must " + namespaceRule
	case !validName(e.Name) || len(e.Name) > longestName:
		return "name", "name must " + nameForm
	case selectorErr != nil || (e.Selector != "" && selector.Empty()):
		return "selector", "selector must be a label selector such as app=web,tier!=db"
	case labelsErr != nil:
		return "labels", "labels must hold valid Kubernetes label keys and values"
	case e.HasOwner != nil && e.Name != "":
		return "has_owner", "has_owner goes with labels or selector, not with name"
	case !slices.Contains([]string{"", "Orphan", "Background", "Foreground"}, e.PropagationPolicy):
		return "propagation_policy", "propagation_policy must be Orphan, Background or Foreground"
	case e.GracePeriodSeconds != nil && *e.GracePeriodSeconds < 0:
		return "grace_period_seconds", "grace_period_seconds must be 0 or more"
	}
	return "", ""
}
