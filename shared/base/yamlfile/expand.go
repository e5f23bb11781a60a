package yamlfile

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

// ExpandsPast reports whether aliases make content take more than limit bytes of memory, or never end.
// It is for text that another library will read, so a syntax error is left for that library to report.
func ExpandsPast(content []byte, limit int) bool {
	if !bytes.Contains(content, []byte("&")) || !bytes.Contains(content, []byte("*")) {
		return false
	}
	const perValue = 32
	anchored := map[*yaml.Node]int{}
	var size func(node *yaml.Node, aliasesOnly bool) int
	size = func(node *yaml.Node, aliasesOnly bool) (total int) {
		if node.Kind == yaml.AliasNode {
			if _, known := anchored[node.Alias]; !known {
				anchored[node.Alias] = limit + 1 // What an alias inside its own anchor finds.
				anchored[node.Alias] = size(node.Alias, false)
			}
			return anchored[node.Alias]
		}
		if !aliasesOnly {
			total = perValue + len(node.Value)
		}
		for _, part := range node.Content {
			total = min(total+size(part, aliasesOnly), limit+1)
		}
		return total
	}
	total := 0
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); total <= limit; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			break
		}
		total += size(&document, true)
	}
	return total > limit
}
