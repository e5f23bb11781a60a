package render

import (
	"cmp"
	"context"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/shared/base/suggest"
	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/config/addon"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

const (
	addonsFolder = "addons"
	addonFile    = "addon.yaml"
	valuesFile   = "values.yaml"
)

// Addon is one folder of cluster/addons/, with its two templates rendered.
type Addon struct {
	addon.Spec
	Name string
	// Source is the index of the channel's source that holds it, and File names its addon.yaml for messages.
	Source int
	File   string
	// Values are read from ValuesFile, and nil without one.
	Values     map[string]any
	ValuesFile File

	rendered File
	root     *yaml.Node
	// valueRoots are the documents of ValuesFile.
	valueRoots []*yaml.Node
}

// Problem is at a key of the addon.yaml, or about the whole file.
func (a Addon) Problem(message string, keys ...any) Problem {
	line := 0
	if len(keys) > 0 {
		line = yamlfile.Line(a.root, keys...)
	}
	return a.rendered.problem(line, "%s", message)
}

func (a Addon) isSame(b Addon) bool {
	return a.EKS != nil && b.EKS != nil && a.EKS.Name == b.EKS.Name || a.Chart != nil && b.Chart != nil && a.Release == b.Release && a.Namespace == b.Namespace
}

// Addons renders every add-on, also those that are not enabled, in the order of their names.
func (r *Renderer) Addons(ctx context.Context) ([]Addon, error) { return step(ctx, r, (*pass).addons) }

// HasAddons reports whether the channel has any, without rendering.
func (r *Renderer) HasAddons() bool { return len(r.find(isAddon)) > 0 }

// AddonSpecs renders each addon.yaml with stand-ins, to learn what must be fetched.
// Without a Cluster it returns those whose source is the same for any record.
func AddonSpecs(ctx context.Context, in Input) ([]Addon, error) {
	if in.Cluster != nil {
		found, p := addonSpecs(ctx, in)
		return found, p.err()
	}
	var found [2][]Addon
	for i, word := range []string{"one", "other"} {
		in.Cluster = &cluster.Cluster{
			ID: word, Alias: word, LocalID: word, InfrastructureAccount: "aws:" + word, Region: word, Provider: word, Channel: word, Environment: word,
			ConfigItems: map[string]string{},
		}
		found[i], _ = addonSpecs(ctx, in)
	}
	return slices.DeleteFunc(found[0], func(a Addon) bool {
		return !slices.ContainsFunc(found[1], func(b Addon) bool {
			return a.Name == b.Name && reflect.DeepEqual(a.Chart, b.Chart) && reflect.DeepEqual(a.Kustomize, b.Kustomize)
		})
	}), ctx.Err()
}

func addonSpecs(ctx context.Context, in Input) ([]Addon, *pass) {
	in.Offline = true
	_, p := resolve(ctx, in)
	p.checking = true
	p.standInForNetwork()
	p.standInForMainStack(nil)
	return p.addonSpecs(p.clusterScope()), p
}

func isAddon(name string) bool {
	folder := path.Dir(name)
	return path.Base(name) == addonFile && path.Dir(folder) == addonsFolder && !addon.IsShared(path.Base(folder))
}

func (p *pass) addons() []Addon {
	if !p.HasAddons() {
		return nil
	}
	s := p.clusterScope()
	found := p.addonSpecs(s)
	// A broken file may be hiding an add-on that others need.
	if len(found) == len(p.find(isAddon)) {
		p.checkNeeds(found)
	}
	// Without its values, a chart would only add errors that mislead.
	var sound []Addon
	for _, a := range found {
		if p.addonValues(&a, s) {
			sound = append(sound, a)
		}
	}
	return sound
}

func (p *pass) addonSpecs(s *scope) (found []Addon) {
	for _, at := range p.find(isAddon) {
		file, ok := p.render(at, s)
		if !ok {
			continue
		}
		name := path.Base(path.Dir(at.path))
		a := Addon{Spec: addon.New(name), Name: name, Source: at.source, File: file.Name, rendered: file}
		if a.root = p.decode(file, &a.Spec); a.root == nil {
			// To take a file that came out empty for a removal would turn a slip into an outage.
			if parsed, err := yamlfile.Parse(file.Name, []byte(file.Text)); err == nil && len(parsed.Documents) == 0 {
				p.fail(a.Problem("is empty: to leave the add-on out of a cluster, write enabled: false"))
			}
			continue
		}
		faults := append(a.Check(name), blanks(a.root)...)
		if a.EKS != nil && a.Enabled && !p.resolved.IsEKS() {
			faults = append(faults, addon.Fault{Keys: []any{"eks"}, Message: "this is no EKS cluster: make enabled depend on .Cluster.Provider"})
		}
		if twin := slices.IndexFunc(found, func(b Addon) bool { return b.Name == name }); twin >= 0 {
			faults = append(faults, addon.Fault{Message: "an add-on of this name is also at " + found[twin].File + ": rename one of the two"})
		}
		if twin := slices.IndexFunc(found, func(b Addon) bool { return a.Enabled && b.Enabled && a.isSame(b) }); twin >= 0 {
			faults = append(faults, addon.Fault{Keys: []any{a.Kind()}, Message: found[twin].File + " has the same EKS add-on, or the same release in the same namespace: keep one"})
		}
		for _, fault := range faults {
			p.fail(a.Problem(fault.Message, fault.Keys...))
		}
		if len(faults) == 0 {
			found = append(found, a)
		}
	}
	slices.SortFunc(found, func(a, b Addon) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// blanks are keys whose template has come out empty. Their defaults would install the add-on unasked, or move it.
func blanks(root *yaml.Node) (faults []addon.Fault) {
	for _, key := range []string{"namespace", "release", "enabled"} {
		if value := yamlfile.Child(root, key); value != nil && value.Tag == "!!null" {
			faults = append(faults, addon.Fault{Keys: []any{key}, Message: key + " is empty: give it a value, or leave the key out"})
		}
	}
	return faults
}

func (p *pass) checkNeeds(all []Addon) {
	byName, needs := map[string]Addon{}, map[string][]string{}
	for _, a := range all {
		if byName[a.Name] = a; a.Enabled {
			needs[a.Name] = a.Needs
		}
	}
	for name := range needs {
		a := byName[name]
		for i, need := range a.Needs {
			switch other, known := byName[need]; {
			case !known:
				p.fail(a.Problem("it needs the unknown add-on "+need+": "+suggest.Hint(need, slices.Sorted(maps.Keys(byName))), "needs", i))
			case !other.Enabled:
				p.fail(a.Problem("it needs "+need+", which is not enabled for this cluster: enable that, or take it out of needs", "needs", i))
			case a.BeforeNodes && !other.BeforeNodes:
				p.fail(a.Problem("it comes before the nodes, and needs "+need+", which comes after them: give that before_nodes too", "needs", i))
			}
		}
	}
	if _, cycle := addon.Levels(needs); cycle != nil {
		p.fail(byName[cycle[0]].Problem("the add-ons need each other in a cycle, "+strings.Join(cycle, " → ")+": take one of these needs out", "needs"))
	}
}
