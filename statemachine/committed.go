package statemachine

import (
	"embed"

	"github.com/slipway-dev/slipway/shared/model/workflow"
)

//go:embed *.asl.json
var committed embed.FS

// File is the name of a workflow's committed definition, in this folder.
func File(workflow workflow.Workflow) string { return string(workflow) + ".asl.json" }

// Committed returns the JSON that is deployed. A test holds it equal to Definitions.
func Committed(workflow workflow.Workflow) ([]byte, error) { return committed.ReadFile(File(workflow)) }
