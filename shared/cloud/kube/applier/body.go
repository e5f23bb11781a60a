package applier

import (
	"bytes"
	"encoding/base64"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// fields decodes the object afresh, so the caller may change them.
func (it *item) fields() map[string]any {
	var fields map[string]any
	_ = utiljson.Unmarshal(it.object.JSON, &fields) // The source package wrote it.
	return fields
}

// body is the object as it is sent.
func (it *item) body(set string, omitReplicas bool) map[string]any {
	fields := it.fields()
	dropNulls(fields["metadata"], nil)
	dropNulls(fields["status"], nil)
	dropNulls(fields, it.schema)
	metadata := childMap(fields, "metadata")
	if delete(metadata, "namespace"); it.Namespace != "" {
		metadata["namespace"] = it.Namespace
	}
	annotations := childMap(metadata, "annotations")
	delete(annotations, lastApplied)
	annotations[markAnnotation], annotations[checksumAnnotation] = markOf(set, it.ID), it.checksum
	if omitReplicas {
		without(fields, it.sizePath())
	}
	switch kind := it.groupKind(); {
	case kind == secretKind:
		foldStringData(fields)
	// A controller fills in these rules. An empty list from the file would revoke them for a moment.
	case kind == clusterRoleKind && fields["aggregationRule"] != nil:
		delete(fields, "rules")
	case kind == definitionKind:
		dropPlaceholderCAs(childMap(fields, "spec")["conversion"])
	case it.traits().stage == stageExtension:
		dropPlaceholderCAs(fields)
	}
	return fields
}

const caBundle = "caBundle"

var pemHeader = []byte("-----BEGIN")

// dropPlaceholderCAs leaves a bundle without a certificate to the controller that injects the real one.
func dropPlaceholderCAs(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			text, isText := child.(string)
			if bundle, err := base64.StdEncoding.DecodeString(text); key == caBundle && isText && err == nil && !bytes.Contains(bundle, pemHeader) {
				delete(value, key)
			} else if key != "metadata" {
				dropPlaceholderCAs(child)
			}
		}
	case []any:
		for _, item := range value {
			dropPlaceholderCAs(item)
		}
	}
}

// withoutInjected leaves to a controller the certificates and keys that it has put in the blank values of a Secret or ConfigMap.
func withoutInjected(body map[string]any, live *unstructured.Unstructured) map[string]any {
	kind := live.GroupVersionKind().GroupKind()
	data, _ := body["data"].(map[string]any)
	if kind != secretKind && kind != configMapKind {
		return body
	}
	text := func(value any) []byte {
		plain, _ := value.(string)
		if decoded, err := base64.StdEncoding.DecodeString(plain); kind == secretKind && err == nil {
			return decoded
		}
		return []byte(plain)
	}
	maps.DeleteFunc(data, func(key string, given any) bool {
		path := fieldpath.MakePathOrDie("data", key)
		present, _ := lookup(live.Object, path)
		return len(bytes.TrimSpace(text(given))) == 0 && bytes.Contains(text(present), pemHeader) &&
			slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
				return !isOurs(entry) && !byHand(entry) && toolOf(entry) == "" && fieldsOf(entry).Has(path)
			})
	})
	return body
}

// foldStringData does what the server would. It never stores stringData, so owning that would show no edits and remove no keys.
func foldStringData(secret map[string]any) {
	texts, _ := secret["stringData"].(map[string]any)
	for key, value := range texts {
		if text, ok := value.(string); ok {
			childMap(secret, "data")[key] = base64.StdEncoding.EncodeToString([]byte(text))
			delete(texts, key)
		}
	}
	if texts != nil && len(texts) == 0 {
		delete(secret, "stringData")
	}
}

// childMap returns the map under key, which it adds if need be.
func childMap(parent map[string]any, key string) map[string]any {
	child, ok := parent[key].(map[string]any)
	if !ok {
		child = map[string]any{}
	}
	// A value of the wrong type stays, for the server to refuse.
	if parent[key] == nil {
		parent[key] = child
	}
	return child
}
