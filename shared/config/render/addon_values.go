package render

import (
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

// addonValues reads the add-on's values.yaml, and reports whether that is sound or absent.
func (p *pass) addonValues(a *Addon, s *scope) bool {
	at := location{a.Source, path.Join(addonsFolder, a.Name, valuesFile)}
	if !p.has(at) || !a.Enabled {
		return true
	}
	if a.Chart == nil && a.EKS == nil {
		p.failFile(at, "only a chart or an EKS add-on takes values: delete the file, or move it into the folder that %s names", addonFile)
		return false
	}
	file, ok := p.render(at, s)
	if !ok {
		return false
	}
	parsed, err := yamlfile.Parse(file.Name, []byte(file.Text))
	if p.failIn(file, err) {
		return false
	}
	// The last of two equal keys wins, as in Helm: values in use rely on it.
	parsed.Repeated, a.ValuesFile, a.valueRoots = nil, file, parsed.Documents
	if a.Chart == nil {
		return !p.failIn(file, parsed.Decode(&a.Values).Err())
	}
	for _, root := range parsed.Documents {
		if p.failIn(file, parsed.DecodeNode(root, new(map[string]any)).Err()) {
			return false
		}
	}
	if a.Values, err = helmValues(file.Text); err != nil {
		// The library's error quotes values.
		p.fail(file.problem(0, "Helm cannot read these values: look for a key that is null, or an escape that only JSON has"))
	}
	return err == nil
}

// helmValues uses the parser that reads the chart's own values, so that both mean the same by a key such as on or 010.
// Helm's function for it would bring all of Helm into each program that renders.
func helmValues(text string) (map[string]any, error) {
	values := map[string]any{}
	for documents := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(strings.TrimSuffix(text, "\n") + "\n")); ; {
		var document map[string]any
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		mergeValues(values, document)
	}
}

func mergeValues(into, from map[string]any) {
	for key, value := range from {
		earlier, wasMap := into[key].(map[string]any)
		if later, isMap := value.(map[string]any); wasMap && isMap {
			mergeValues(earlier, later)
		} else {
			into[key] = value
		}
	}
}

// ValueLine is the line of values.yaml that gives a value, whose keys and indexes are joined by dots. It is 0 if none does.
func (a Addon) ValueLine(keys string) int {
	for _, root := range slices.Backward(a.valueRoots) {
		if line := lineOfValue(root, keys); line > 0 {
			return a.ValuesFile.SourceLine(line)
		}
	}
	return 0
}

// lineOfValue tries each key, since keys may hold dots themselves.
func lineOfValue(node *yaml.Node, keys string) int {
	for i, child := range node.Content {
		label, key := child, strconv.Itoa(i)
		if node.Kind == yaml.MappingNode {
			if i%2 == 0 {
				continue
			}
			label, key = node.Content[i-1], node.Content[i-1].Value
		}
		if key == keys {
			return label.Line
		}
		if rest, below := strings.CutPrefix(keys, key+"."); below {
			if line := lineOfValue(child, rest); line > 0 {
				return line
			}
		}
	}
	return 0
}
