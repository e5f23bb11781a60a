package kustomize

import (
	"bytes"
	"embed"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// plugins rewrites an entry of generators, transformers or validators. It is the configuration of some, a file
// of that, or a kustomization that makes it. The last is built here, since only its result shows what it loads.
func (l *layer) plugins(entry string) (string, error) {
	if _, err := l.inline(entry); err != nil {
		return "", err
	}
	configurations, err := parseResources([]byte(entry))
	isInline := err == nil
	if !isInline {
		if configurations, err = l.loadPlugins(entry); err != nil {
			return "", err
		}
	}
	var rewritten bytes.Buffer
	for _, configuration := range configurations {
		if kind := configuration.GetKind(); configuration.GetApiVersion() != konfig.BuiltinPluginApiVersion || kind == "HelmChartInflationGenerator" {
			return "", problem(l.at(strings.Split(entry, "\n")[0]), "%s would run a program: only Kustomize's built-in generators and transformers may be used", kind)
		}
		text, err := l.rewritePlugin(configuration)
		if err != nil {
			return "", err
		}
		rewritten.WriteString("---\n")
		rewritten.Write(text)
	}
	if isInline && len(configurations) > 0 { // Those that are inline run first.
		return rewritten.String(), nil
	}
	return l.files.add(l.folder, "plugins", rewritten.Bytes()), nil
}

func parseResources(text []byte) ([]*resource.Resource, error) {
	return provider.NewDefaultDepProvider().GetResourceFactory().SliceFromBytes(text)
}

func (l *layer) loadPlugins(ref string) ([]*resource.Resource, error) {
	target, isFolder, err := l.resolve(ref)
	if err != nil {
		return nil, err
	}
	if !isFolder {
		content, err := l.content(ref, target)
		if err != nil {
			return nil, err
		}
		configurations, err := parseResources(content)
		if err != nil {
			return nil, l.explain(l.at(ref), err)
		}
		return configurations, nil
	}
	if _, err := l.prepare(target, l.at(ref), l.parents); err != nil {
		return nil, err
	}
	// A folder of its own keeps them in the order in which they were written, as Kustomize does.
	wrapper, err := yaml.Marshal(types.Kustomization{Resources: []string{".." + target}, SortOptions: &types.SortOptions{Order: types.FIFOSortOrder}})
	if err != nil {
		return nil, err
	}
	folder := l.files.mount(embed.FS{}, "")
	l.files.written[path.Join(folder, konfig.DefaultKustomizationFileName())] = wrapper
	built, err := l.run(keepingLocal{l.files}, folder, l.at(ref))
	if err != nil {
		return nil, err
	}
	return built.Resources(), nil
}

func (l *layer) rewritePlugin(configuration *resource.Resource) ([]byte, error) {
	text, err := configuration.MarshalJSON()
	var fields map[string]any
	if err != nil || json.Unmarshal(text, &fields) != nil {
		return nil, problem(l.at(""), "the configuration of %s cannot be written as JSON", configuration.GetKind())
	}
	var listed struct{ Replacements []types.ReplacementField }
	if json.Unmarshal(text, &listed) == nil {
		if err := l.countCopies(listed.Replacements); err != nil {
			return nil, err
		}
	}
	if _, err := l.pluginValue("", fields); err != nil {
		return nil, err
	}
	return yaml.Marshal(fields)
}

// pluginValue rewrites the texts at the top of a configuration and of its replacements.
func (l *layer) pluginValue(key string, value any) (_ any, err error) {
	switch value := value.(type) {
	case string:
		return l.pluginField(key, value)
	case []any:
		for i := 0; i < len(value) && err == nil; i++ {
			value[i], err = l.pluginValue(key, value[i])
		}
	case map[string]any:
		if key != "" && !strings.EqualFold(key, "replacements") {
			break
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if value[name], err = l.pluginValue(name, value[name]); err != nil {
				break
			}
		}
	}
	return value, err
}

// pluginField knows the fields by which built-in plugins load files. They read them whatever their case.
func (l *layer) pluginField(key, value string) (string, error) {
	if strings.EqualFold(key, "files") {
		return l.keyedFile(value)
	}
	for _, loading := range []string{"path", "paths", "env", "envs", "targetFilePath"} {
		if strings.EqualFold(key, loading) {
			return l.localFile(value)
		}
	}
	return l.inline(value)
}
