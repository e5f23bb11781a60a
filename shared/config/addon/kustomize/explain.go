package kustomize

import (
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/shared/config/secret"
	"github.com/slipway-dev/slipway/shared/config/source"
)

var (
	// detours tell how Kustomize got to the error, such as by first trying a folder as a file.
	detours = regexp.MustCompile(`accumulation err='accumulating resources from '[^']*': '[^']*' must resolve to a file': |` +
		`accumulation err='accumulating resources from '[^']*': |: must build at directory.*|accumulating (resources|components): |accumulateDirectory: |recursed (accumulation of|merging from) path '[^']*': `)
	// Kustomize prints a plugin's whole configuration before the cause.
	configuration = regexp.MustCompile("(?s) with config: `.*`")
	// contents are where a message goes on to quote an object, a patch or a value.
	contents = regexp.MustCompile(`(?s)(in object|literal sources?|env source files: \S+|\[patch:|Patch=|Too many possible|for value|unmarshal errors|cannot unmarshal|` +
		`invalid map key|unsupported value|node contents|with value|Value:|invalid utf8 bytes|map\[|\{).*`)
)

// explain shortens an error of Kustomize, and takes out what might be a secret.
func (b *build) explain(at source.Position, err error) error {
	if b.suspect != nil {
		return b.suspect
	}
	message := configuration.ReplaceAllString(detours.ReplaceAllString(err.Error(), ""), "")
	message = contents.ReplaceAllString(message, "$1 "+secret.Hidden)
	return problem(at, "%s", strings.Join(strings.Fields(b.files.shown(message)), " "))
}
