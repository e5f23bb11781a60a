// Package schema describes the DynamoDB table. The CDK app and the sandbox both
// build theirs from it, so the two cannot differ. The table has no indexes.
package schema

import "encoding/json"

// The key attributes. Both are strings.
const (
	PartitionKey = "kind"
	SortKey      = "key"
)

// StreamView keeps records, and the secrets in them, out of the stream. Its readers look the item up.
const StreamView = "KEYS_ONLY"

// StreamFilter is the Lambda event filter that passes changes to items of the given kinds.
func StreamFilter(kinds ...string) string {
	list, _ := json.Marshal(kinds) // Strings always encode.
	return `{"dynamodb":{"Keys":{"` + PartitionKey + `":{"S":` + string(list) + `}}}}`
}
