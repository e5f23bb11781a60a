package cluster

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

const mostLabels = 100

func (v *validator) labels(labels map[string]string) {
	if len(labels) > mostLabels {
		v.add("labels", "has %d entries: keep at most %d", len(labels), mostLabels)
		return
	}
	const form = "up to 63 letters, digits, -, _ and ., starting and ending with a letter or digit"
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		var message string
		switch {
		case len(content.IsLabelKey(key)) > 0:
			message = fmt.Sprintf("%.64q is not a label's key: use %s, after an optional prefix such as example.org/", key, form)
		case len(content.IsLabelValue(labels[key])) > 0:
			message = fmt.Sprintf("%.64q is not a label's value: use %s, or leave it empty", labels[key], form)
		default:
			continue
		}
		v.findings = append(v.findings, Finding{Path: []any{"labels", key}, Message: message})
	}
}
