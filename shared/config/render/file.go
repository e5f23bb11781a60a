package render

import (
	"fmt"
	"sort"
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
	spans    []span
}

// span says that length bytes of the output were copied from the template.
type span struct{ output, template, length int }

// SourceLine returns the line of the template that produced a line of Text. Lines count from 1, and 0 stays 0.
func (f File) SourceLine(line int) int {
	if line <= 0 {
		return 0
	}
	rest := f.Text
	for ; line > 1 && rest != ""; line-- {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	// Indentation may be left over from a line that holds only an action.
	offset := min(len(f.Text)-len(strings.TrimLeft(rest, " \t")), len(f.Text)-1)
	i := sort.Search(len(f.spans), func(i int) bool { return f.spans[i].output > offset }) - 1
	if i < 0 {
		return 1
	}
	copied := f.spans[i]
	return lineAt(f.template, copied.template+min(offset-copied.output, copied.length))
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
