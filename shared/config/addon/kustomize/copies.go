package kustomize

import (
	"path"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// copied is a field that a replacement has written, and how many copies it may hold by now.
type copied struct {
	field  string
	copies int
}

// countCopies refuses replacements that copy a map with earlier copies in it, again and again. Each could double an object's size.
func (l *layer) countCopies(fields []types.ReplacementField) error {
	for _, field := range fields {
		for _, replacement := range l.replacementsOf(field) {
			if replacement.Source == nil {
				continue
			}
			copies := 1
			for _, earlier := range l.copies {
				if strings.HasPrefix(earlier.field, plainPath(replacement.Source.FieldPath)+".") {
					copies += earlier.copies
				}
			}
			if copies > maxCopies || len(l.copies) > maxCopies {
				return problem(l.at("replacements"), "the replacements make more than %d copies", maxCopies)
			}
			for _, target := range replacement.Targets {
				for i := 0; target != nil && i < len(target.FieldPaths); i++ {
					l.copies = append(l.copies, copied{plainPath(target.FieldPaths[i]), copies})
				}
			}
		}
	}
	return nil
}

func plainPath(field string) string {
	return strings.Trim(strings.NewReplacer("[", "", "]", "").Replace(field), ".")
}

// replacementsOf leaves it to Kustomize to report a file that cannot be read.
func (l *layer) replacementsOf(field types.ReplacementField) []types.Replacement {
	if field.Path == "" {
		return []types.Replacement{field.Replacement}
	}
	content, _ := l.files.ReadFile(path.Join(l.folder, field.Path))
	several := []types.Replacement{}
	if yaml.Unmarshal(content, &several) != nil {
		several = make([]types.Replacement, 1)
		_ = yaml.Unmarshal(content, &several[0])
	}
	return several
}
