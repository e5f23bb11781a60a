package render

import (
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/templatetree"
)

// File is a rendered template.
type File struct {
	// Name is the template's, for messages: cluster/..., after the source's name if there are several.
	Name string
	// Source is the name of the source that holds the template.
	Source string
	// Path is the file's place in the output of "slipway render".
	Path string
	Text string

	pool     string
	template string
	// sourceLines are traced when the first is asked for.
	sourceLines func() templatetree.Lines
}

// SourceLine returns the line of the template that produced a line of Text. Lines count from 1, and 0 stays 0.
// A file that no template produced is its own source.
func (f File) SourceLine(line int) int {
	if line <= 0 || f.sourceLines == nil {
		return max(line, 0)
	}
	return f.sourceLines().Of(line)
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// problem is about a line of the rendered text.
func (f File) problem(line int, format string, args ...any) Problem {
	return Problem{File: f.Name, Line: f.SourceLine(line), Message: fmt.Sprintf(format, args...), Pools: only(f.pool)}
}

func only(pool string) []string {
	if pool == "" {
		return nil
	}
	return []string{pool}
}
