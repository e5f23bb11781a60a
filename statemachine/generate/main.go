// Command generate writes the committed *.asl.json files, and the diagrams in docs/architecture.md.
// Run it through `go generate ./statemachine`.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"

	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine"
	"github.com/slipway-dev/slipway/statemachine/diagram"
)

func main() {
	files, err := generate(".")
	if err != nil {
		log.Fatal(err)
	}
	for path, content := range files {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns what each generated file should hold. dir is the statemachine folder.
func generate(dir string) (map[string][]byte, error) {
	docPath := filepath.Join(dir, "..", "docs", "architecture.md")
	doc, err := os.ReadFile(docPath)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for machine, definition := range statemachine.Definitions() {
		text, err := definition.JSON()
		if err != nil {
			return nil, fmt.Errorf("workflow %s: %w", machine, err)
		}
		files[filepath.Join(dir, statemachine.File(machine))] = append(bytes.TrimSpace(text), '\n')
		if machine != workflow.Provision && machine != workflow.Decommission {
			continue // The others are one loop each.
		}

		opening := fmt.Sprintf("<!-- generated: %s -->\n```mermaid\n", machine)
		block := regexp.MustCompile(`(?s)` + regexp.QuoteMeta(opening) + ".*?```")
		if !block.Match(doc) {
			return nil, fmt.Errorf("%s has no place for the diagram of %s: add %q", docPath, machine, opening+"```")
		}
		doc = block.ReplaceAllLiteral(doc, []byte(opening+diagram.Outline(definition, "Tidy up")+"```"))
	}
	files[docPath] = doc
	return files, nil
}
