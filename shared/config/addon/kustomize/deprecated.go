package kustomize

import (
	"bytes"
	"fmt"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// modernize respells deprecated fields wherever that gives the same objects. Kustomize warns of each on
// standard error, at every build and without the file's name, and has no switch for that.
//
//nolint:staticcheck // Deprecated fields are what it reads.
func (l *layer) modernize(k *types.Kustomization) error {
	var patches []types.Patch
	for _, entry := range k.PatchesStrategicMerge {
		file := string(entry)
		if _, err := parseResources([]byte(entry)); err == nil {
			file = l.files.add(l.folder, "patch", []byte(entry))
		}
		patches = append(patches, types.Patch{Path: file})
	}
	k.Patches, k.PatchesStrategicMerge = append(patches, k.Patches...), nil

	if len(k.CommonLabels) > 0 && !l.customLabels {
		k.Labels, k.CommonLabels = append(k.Labels, types.Label{Pairs: k.CommonLabels, IncludeSelectors: true}), nil
	}

	// Only these come between patchesJson6902 and the first of the transformers.
	if len(k.PatchesJson6902) == 0 || len(k.Replicas)+len(k.Images)+len(k.Replacements) > 0 {
		return nil
	}
	var plugins bytes.Buffer
	for i, patch := range k.PatchesJson6902 {
		text, err := yaml.Marshal(map[string]any{
			"apiVersion": konfig.BuiltinPluginApiVersion, "kind": "PatchJson6902Transformer", "metadata": map[string]string{"name": fmt.Sprint("patches-json6902-", i)},
			"target": patch.Target, "path": patch.Path, "jsonOp": patch.Patch,
		})
		if err != nil {
			return err
		}
		fmt.Fprintf(&plugins, "---\n%s", text)
	}
	k.Transformers, k.PatchesJson6902 = slices.Insert(k.Transformers, 0, plugins.String()), nil
	return nil
}

// noteLabelFields looks for a configuration that gives labels more fields than commonLabels has.
func (l *layer) noteLabelFields(configurations []string) {
	for _, file := range configurations {
		var fields struct{ Labels []any }
		content, err := l.files.original(path.Join(l.folder, file))
		l.customLabels = l.customLabels || err != nil || yaml.Unmarshal(content, &fields) != nil || len(fields.Labels) > 0
	}
}
