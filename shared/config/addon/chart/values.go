package chart

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
)

const valuesFile = "values.yaml"

// instance is the chart or one of its subcharts, as the values have switched on and named it.
type instance struct {
	*helmchart.Chart
	templates []*common.File
	// scope is the dot of its templates, which they may change.
	scope common.Values
}

// file is the path from the root chart's folder.
func (i instance) file(name string) string { return fromRoot(path.Join(i.ChartFullPath(), name)) }

func fromRoot(helmPath string) string {
	_, rest, _ := strings.Cut(helmPath, "/")
	return rest
}

// instantiate has Helm resolve dependencies and merge values. The root chart comes first.
func (c *Chart) instantiate(ctx context.Context, in Input) ([]instance, error) {
	capabilities, err := c.capabilities(in)
	if err != nil {
		return nil, err
	}
	values, err := viaJSON(in.Values)
	if err != nil {
		return nil, problem(valuesFile, 0, "the values cannot be written as JSON")
	}
	root := clone(c.helm)
	if err := chartutil.ProcessDependencies(root, values); err != nil {
		return nil, mergeProblem(err)
	}
	release := common.ReleaseOptions{Name: in.Release, Namespace: in.Namespace, Revision: cmp.Or(in.Revision, 1), IsUpgrade: in.Upgrade, IsInstall: !in.Upgrade}
	top, err := commonutil.ToRenderValuesWithSchemaValidation(root, values, release, capabilities, true)
	if err != nil {
		return nil, mergeProblem(err)
	}
	instances := flatten(root)
	for _, i := range instances {
		if err := checkDependencies(i.Chart, i.file(metadataFile)); err != nil {
			return nil, err
		}
	}
	return instances, fillScopes(ctx, instances, top)
}

// fillScopes gets each chart's .Values, .Files, .Chart and so on from Helm's engine, by way of a template that hands over its dot.
func fillScopes(ctx context.Context, instances []instance, top common.Values) error {
	for _, i := range instances {
		i.Templates = []*common.File{{Name: "templates/scope", Data: []byte("{{ keep . }}")}}
	}
	scopes := map[string]common.Values{}
	keep := func(scope common.Values) string {
		scopes[scope["Template"].(common.Values)["BasePath"].(string)] = scope
		return ""
	}
	_, err := engine.Engine{CustomTemplateFuncs: template.FuncMap{"keep": keep}}.RenderWithContext(ctx, instances[0].Chart, top)
	for n, i := range instances {
		instances[n].scope = scopes[i.ChartFullPath()+"/templates"]
	}
	return err
}

func mergeProblem(err error) error {
	// Helm's message goes on to print the value.
	if rest, mismatch := strings.CutPrefix(err.Error(), "type mismatch on "); mismatch {
		subchart, _, _ := strings.Cut(rest, ":")
		return problem(valuesFile, 0, "the value %s must be a map, since it is for the subchart of that name", subchart)
	}
	return problem(valuesFile, 0, "%v", err)
}

func (c *Chart) capabilities(in Input) (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	if in.APIVersions != nil {
		capabilities.APIVersions = in.APIVersions
	}
	if in.KubeVersion == "" {
		return capabilities, nil
	}
	version, err := common.ParseKubeVersion(in.KubeVersion)
	if err != nil {
		return nil, problem(metadataFile, 0, "%q is not a version of Kubernetes", in.KubeVersion)
	}
	if wanted := c.helm.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, version.String()) {
		return nil, problem(metadataFile, 0, "the chart needs Kubernetes %s, and the cluster has %s: use another version of the chart", wanted, version.Version)
	}
	capabilities.KubeVersion = *version
	return capabilities, nil
}

// clone copies the parts that Helm changes while it resolves dependencies.
func clone(original *helmchart.Chart) *helmchart.Chart {
	copied, metadata := *original, *original.Metadata
	copied.Metadata, metadata.Dependencies = &metadata, nil
	for _, wanted := range original.Metadata.Dependencies {
		metadata.Dependencies = append(metadata.Dependencies, new(*wanted))
	}
	copied.SetDependencies()
	for _, subchart := range original.Dependencies() {
		copied.AddDependency(clone(subchart))
	}
	return &copied
}

func flatten(c *helmchart.Chart) []instance {
	instances := []instance{{Chart: c, templates: c.Templates}}
	// Two aliases of one chart share its subcharts, which then know only one of their parents.
	subcharts := c.Dependencies()
	c.SetDependencies()
	for _, shared := range subcharts {
		subchart := new(*shared)
		c.AddDependency(subchart)
		instances = append(instances, flatten(subchart)...)
	}
	return instances
}

func viaJSON(values map[string]any) (map[string]any, error) {
	copied := map[string]any{}
	if len(values) == 0 {
		return copied, nil
	}
	text, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	return copied, json.Unmarshal(text, &copied)
}
