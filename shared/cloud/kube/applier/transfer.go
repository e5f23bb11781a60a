package applier

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// transfer changes who owns an object's fields before it is applied. An apply removes exactly those fields
// that we alone own and that the file does not have, so we first take all that is to go.
type transfer struct {
	ref
	live *unstructured.Unstructured
	// file is the object as it was written, and body as it is sent.
	file, body map[string]any
	// rivals stand in the way of the file's fields, and go whoever owns them.
	rivals []fieldpath.Path
	// size is where the object has its replicas.
	size fieldpath.Path
	// serves reports whether the object's kind still has an API version.
	serves func(apiVersion string) bool
}

// transferred is the outcome of a transfer.
type transferred struct {
	// entries are the managed fields, or nil if they need no change.
	entries []metav1.ManagedFieldsEntry
	// removed are the fields that the apply then removes.
	removed []fieldpath.Path
	// keepsReplicas says that the apply would otherwise have reset them.
	keepsReplicas bool
}

func (t transfer) plan() (out transferred, _ error) {
	t.rivals = slices.Concat(t.rivals, t.staleAliases())
	entries := t.live.GetManagedFields()
	ours := metav1.ManagedFieldsEntry{Manager: FieldManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: t.live.GetAPIVersion()}
	// An object from before managed fields gets its first managers from our apply.
	tracked, changed, had := len(entries) > 0, false, fieldpath.NewSet()
	for i := range entries {
		// The server converts the object for each manager, and fails for a version that its definition has dropped.
		if !builtIn(t.Group) && !t.serves(entries[i].APIVersion) {
			entries[i].APIVersion, changed = t.live.GetAPIVersion(), true
		}
		if isOurs(entries[i]) {
			ours, had = entries[i], fieldsOf(entries[i])
		}
	}
	dropped := takeable(pathsOf(had, func(path fieldpath.Path) bool { return !holds(t.body, path) && !path.Equals(t.size) }), nil)
	owned, others := had.Union(fieldpath.NewSet(t.rivals...)), fieldpath.NewSet()
	for _, entry := range slices.DeleteFunc(entries, isOurs) {
		fields, fromTool := fieldsOf(entry), toolOf(entry) != ""
		taken := t.takeFrom(entry, fields, dropped)
		left := fields.Difference(taken)
		if owned, changed = owned.Union(taken), changed || fromTool || !taken.Empty(); fromTool || left.Empty() {
			continue
		}
		if err := setFields(&entry, left); err != nil {
			return out, fmt.Errorf("rewriting managed fields: %w", err)
		}
		// The server tells entries apart by these.
		if !slices.ContainsFunc(out.entries, func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == entry.Manager && e.Operation == entry.Operation && e.APIVersion == entry.APIVersion && e.Subresource == entry.Subresource
		}) {
			out.entries, others = append(out.entries, entry), others.Union(left)
		}
	}
	if holds(t.live.Object, lastAppliedPath) && tracked {
		owned.Insert(lastAppliedPath)
	}
	if out.keepsReplicas = owned.Has(t.size) && !holds(t.body, t.size); out.keepsReplicas {
		owned = owned.Difference(fieldpath.NewSet(t.size))
	}
	for path := range owned.All() {
		// A structure goes whole, with the defaults in it, once nobody owns a part of it.
		for i := range path {
			if whole := path[:i+1]; !holds(t.body, whole) && !others.Has(whole) && below(others, whole).Empty() {
				out.removed = append(out.removed, whole.Copy())
				break
			}
		}
	}
	if !changed && owned.Equals(had) {
		return transferred{removed: out.removed}, nil
	}
	err := setFields(&ours, owned)
	out.entries = append(out.entries, ours)
	return out, err
}

// takeFrom says which of a manager's fields become ours. Dropped are those that have left the file.
func (t transfer) takeFrom(entry metav1.ManagedFieldsEntry, fields, dropped *fieldpath.Set) *fieldpath.Set {
	if entry.Subresource != "" {
		return fieldpath.NewSet()
	}
	applied, declared := entry.Operation == metav1.ManagedFieldsOperationApply, t.declared()
	taken := fieldpath.NewSet()
	switch tool := toolOf(entry); {
	// The server credits its defaults to whoever makes a change. Removed, they would be worked out afresh, and a different imagePullPolicy restarts pods.
	case tool != "" && !applied && declared != nil && (tool == kubectlApply || fields.Has(lastAppliedPath)):
		taken = pathsOf(fields, func(path fieldpath.Path) bool { return holds(declared, path) })
	case tool != "":
		taken = takeable(fields, func(path fieldpath.Path) bool {
			return !within(path, metadataPath) && (t.isStorage() && !applied || isPlaceholder(t.ID, t.file))
		})
	case isEditor(entry) && undoesEdits(t.ID, t.file):
		taken = editsOf(entry)
	}
	taken = taken.Union(pathsOf(fields, func(path fieldpath.Path) bool {
		given, named := lookup(t.file, path)
		present, _ := lookup(t.live.Object, path)
		switch {
		case slices.ContainsFunc(t.rivals, func(rival fieldpath.Path) bool { return within(path, rival) }):
			return true
		// A null in place of a map or a list is mostly a template's block that came out empty.
		case named && given == nil && isScalar(present):
			return !t.isStorage() && !holds(t.body, path)
		case (byHand(entry) || entry.Manager == unknownManager) && declared != nil && holds(declared, path):
			return true
		// A controller that applies a field declares that it wants it.
		case applied:
			return false
		}
		for i := range path {
			if dropped.Has(path[:i+1]) && (i == len(path)-1 || path[i].Key != nil) {
				return true
			}
		}
		return false
	}))
	return takeable(taken, nil)
}

// declared reads the annotation of kubectl apply. It returns nil without one.
func (t transfer) declared() (declared map[string]any) {
	if json.Unmarshal([]byte(t.live.GetAnnotations()[lastApplied]), &declared) != nil {
		return nil
	}
	if t.groupKind() == secretKind {
		foldStringData(declared)
	}
	return declared
}

// isPlaceholder is for a Secret whose file leaves the values to others.
func isPlaceholder(id ID, file map[string]any) bool {
	data, _ := file["data"].(map[string]any)
	texts, _ := file["stringData"].(map[string]any)
	return id.groupKind() == secretKind && len(data)+len(texts) == 0
}

// undoesEdits is false where that could lose data, as with a volume's reclaim policy.
func undoesEdits(id ID, file map[string]any) bool {
	return !id.traits().precious && !isPlaceholder(id, file)
}
