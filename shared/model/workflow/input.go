package workflow

import (
	"bytes"
	"encoding/json"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/yamlfile"
)

// ReadInput is strict, because an option that was misspelt and ignored would mean a different run.
func ReadInput(text json.RawMessage) (Input, error) {
	const usage = `start the workflow with {"cluster": "<id or alias>"}`
	var input Input
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return input, fault.Invalid("BadInput", "the input is no JSON object: %s", usage)
	}
	if err := yamlfile.Decode("input", text, &input); err != nil {
		return input, err
	}
	switch {
	case input.Format > Format:
		return input, fault.Invalid("NewerFormat", "the input has format %d, and this release reads up to %d", input.Format, Format)
	case input.Channel != "":
		return input, fault.Invalid("BadInput", "only the rollout workflow takes a channel: a cluster's is in its record")
	case input.Cluster == "":
		return input, fault.Invalid("BadInput", "the input names no cluster: %s", usage)
	}
	return input, nil
}
