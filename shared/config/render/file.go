package render

import (
	"fmt"
	"slices"
	"strings"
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
	sourceLines func() []int32
}

// span says that length bytes of the output were copied from the template.
type span struct{ output, template, length int }

// SourceLine returns the line of the template that produced a line of Text. Lines count from 1, and 0 stays 0.
// A file that no template produced is its own source.
func (f File) SourceLine(line int) int {
	if line <= 0 || f.sourceLines == nil {
		return max(line, 0)
	}
	lines := f.sourceLines()
	return int(lines[min(line, len(lines))-1])
}

// traceLines returns the line of the template for each line of its output, and for at least one.
func traceLines(output, template string, spans []span) []int32 {
	var breaks []int
	offset := 0
	for line := range strings.Lines(template) {
		if offset += len(line); strings.HasSuffix(line, "\n") {
			breaks = append(breaks, offset-1)
		}
	}
	lines, start, next := make([]int32, 0, strings.Count(output, "\n")+1), 0, 0
	for text := range strings.SplitSeq(output, "\n") {
		// Indentation may be left over from a line that holds only an action.
		offset := min(start+len(text)-len(strings.TrimLeft(text, " \t")), len(output)-1)
		for next < len(spans) && spans[next].output <= offset {
			next++
		}
		above := 0
		if next > 0 {
			copied := spans[next-1]
			above, _ = slices.BinarySearch(breaks, copied.template+min(offset-copied.output, copied.length))
		}
		lines, start = append(lines, int32(above+1)), start+len(text)+1
	}
	return lines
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
