package chart

import (
	"regexp"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

// This file tells what a chart would ask a cluster, for callers that have none.

var apiLiteral = regexp.MustCompile(`"([a-z0-9.-]+/v\d\w*(?:/\w+)?)"`)

// OtherAPIs is an Input.APIVersions with Helm's defaults and all that the templates name, or nil if they name no other.
func (c *Chart) OtherAPIs() []string {
	defaults := common.DefaultCapabilities.APIVersions
	if others := slices.DeleteFunc(namedAPIs(c.helm), defaults.Has); len(others) > 0 {
		return append(others, defaults...)
	}
	return nil
}

func namedAPIs(c *helmchart.Chart) (versions []string) {
	for _, template := range c.Templates {
		for _, match := range apiLiteral.FindAllSubmatch(template.Data, -1) {
			versions = append(versions, string(match[1]))
		}
	}
	for _, subchart := range c.Dependencies() {
		versions = append(versions, namedAPIs(subchart)...)
	}
	return versions
}

// Doubtful marks an error that the chart may not have in its cluster: the file had called lookup, or a made-up value breaks the schema.
type Doubtful struct{ Err error }

func (d Doubtful) Error() string { return d.Err.Error() }
func (d Doubtful) Unwrap() error { return d.Err }

func doubtfulIf(doubt bool, err error) error {
	if doubt && err != nil {
		return Doubtful{err}
	}
	return err
}
