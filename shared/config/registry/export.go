package registry

import (
	"bytes"
	"encoding/json"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// FileOf is the content of a clusters.yaml, ready for JSON. Of each status it keeps the versions.
func FileOf(clusters []*cluster.Cluster) map[string][]*cluster.Cluster {
	records := make([]*cluster.Cluster, len(clusters))
	for i, c := range clusters {
		records[i] = c.Clone()
		if status := records[i].Status; status != nil {
			*status = cluster.Status{CurrentVersion: status.CurrentVersion, NextVersion: status.NextVersion, LastVersion: status.LastVersion}
		}
	}
	return map[string][]*cluster.Cluster{"clusters": records}
}

// EncodeFile writes FileOf as YAML.
func EncodeFile(clusters []*cluster.Cluster) ([]byte, error) {
	// Going through JSON keeps the fields' names and order.
	encoded, err := json.Marshal(FileOf(clusters))
	if err != nil {
		return nil, err
	}
	file, err := yamlfile.Parse("export", encoded)
	if err != nil {
		return nil, err
	}
	restyle(file.Documents[0])
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(file.Documents[0]); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return text.Bytes(), err
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z/][A-Za-z0-9_./:@-]*[A-Za-z0-9_/]$`)
	keyword   = regexp.MustCompile(`^(?i:yes|no|on|off|true|false|null)$`)
)

// restyle drops the braces and brackets, and the quotes from strings that every version of YAML reads as text.
func restyle(node *yaml.Node) {
	if node.Kind != yaml.ScalarNode || plainText.MatchString(node.Value) && !keyword.MatchString(node.Value) {
		node.Style = 0
	}
	for _, part := range node.Content {
		restyle(part)
	}
}
