package applier

import "bytes"

const freeForm = "x-kubernetes-preserve-unknown-fields"

func (it *item) hasNulls() bool { return bytes.Contains(it.object.JSON, []byte(`":null`)) }

func (it *item) mayStoreNulls() bool { return it.traits().stage == stageCustom && it.hasNulls() }

// dropNulls reads a key without a value as absent, unless the schema has a place for a null. The server would store an empty text, or refuse it.
func dropNulls(value any, schema map[string]any) {
	switch value := value.(type) {
	case map[string]any:
		properties, _ := schema["properties"].(map[string]any)
		for key, child := range value {
			own, specified := properties[key].(map[string]any)
			if !specified {
				own, specified = schema["additionalProperties"].(map[string]any)
			}
			if !specified && schema[freeForm] == true {
				continue
			}
			if dropNulls(child, own); child == nil && own["nullable"] != true {
				delete(value, key)
			}
		}
	case []any:
		items, specified := schema["items"].(map[string]any)
		if !specified && schema[freeForm] == true {
			return
		}
		for _, item := range value {
			dropNulls(item, items)
		}
	}
}
