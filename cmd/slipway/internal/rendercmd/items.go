package rendercmd

import (
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/config/render"
	"github.com/slipway-dev/slipway/shared/fleet/api/client"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// itemLocator returns a function that gives the warnings about a record's items their lines in a clusters.yaml.
func itemLocator(location string) func(*cluster.Cluster, render.Problems) {
	name := strings.TrimPrefix(location, "file://")
	records := sync.OnceValue(func() map[string]*yaml.Node {
		byID := map[string]*yaml.Node{}
		content, _ := yamlfile.Read(name)
		if file, err := yamlfile.Parse(name, content); err == nil && len(file.Documents) > 0 && yamlfile.Child(file.Documents[0], "clusters") != nil {
			for _, record := range yamlfile.Child(file.Documents[0], "clusters").Content {
				if id := yamlfile.Child(record, "id"); id != nil {
					byID[id.Value] = record
				}
			}
		}
		return byID
	})
	return func(record *cluster.Cluster, warnings render.Problems) {
		for i, warning := range warnings {
			if warning.InRecord != nil && !client.IsURL(location) && records()[record.ID] != nil {
				warnings[i].File, warnings[i].Line = name, yamlfile.Line(records()[record.ID], warning.InRecord...)
			}
		}
	}
}
