package chart

import (
	"regexp"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

// This file tells what a chart would ask a cluster, for callers that have none.

var (
	apiLiteral = regexp.MustCompile(`"([a-z0-9.-]+/v\d\w*(?:/\w+)?)"`)
	lookupCall = regexp.MustCompile(`[({|=]-?\s*lookup\s`)
)

func eachTemplate(c *helmchart.Chart, visit func(file string, text []byte)) {
	for _, template := range c.Templates {
		visit(fromRoot(c.ChartFullPath()+"/"+template.Name), template.Data)
	}
	for _, subchart := range c.Dependencies() {
		eachTemplate(subchart, visit)
	}
}

// EveryAPI is an Input.APIVersions with Helm's defaults, and all that the templates name.
func (c *Chart) EveryAPI() []string {
	versions := slices.Clone(common.DefaultCapabilities.APIVersions)
	eachTemplate(c.helm, func(_ string, text []byte) {
		for _, match := range apiLiteral.FindAllSubmatch(text, -1) {
			versions = append(versions, string(match[1]))
		}
	})
	return versions
}

// LooksUp lists the templates that call lookup.
func (c *Chart) LooksUp() (files []string) {
	eachTemplate(c.helm, func(file string, text []byte) {
		if lookupCall.Match(text) {
			files = append(files, file)
		}
	})
	return files
}
